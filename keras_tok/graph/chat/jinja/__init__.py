"""Compiles a Jinja chat template into ops that render a batch of conversations.

The compiler is a partial evaluator with masked execution. It walks jinja2's syntax tree, and
whatever is known at that time is static: a Python value, with which jinja2 itself computes. What
depends on the messages is dynamic: tensors with an entry for each lane. A lane is a conversation,
or inside a loop one step of it. Both sides of an `if` are compiled, each under a mask of the lanes
that take it.

    template -> statements -> expressions -> filters
    values/   the kinds of dynamic value, each with its operations
    control/  branches, loops and recursion
    sandbox   static values; budget: every limit on time and size
"""
