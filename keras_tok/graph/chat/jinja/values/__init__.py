"""The kinds of value that depend on the messages, and what a template can do with each."""
