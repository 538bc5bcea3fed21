"""Compiles a Jinja chat template into ops that render a batch of conversations.

The compiler walks the tree that jinja2's parser gives. What is known when the layer is made stays
a Python value, and jinja2 computes with it. What depends on the messages is a tensor with an entry
for each conversation: `if` is a mask, and `for` is one `tf.while_loop`.

    syntax -> statements -> expressions -> filters, methods, operators -> lists, string_methods
    all of them on: flow, loops (control), values (run time), static_values (compile time)
    for JSON: json_values on json_tables, and recursion
"""
