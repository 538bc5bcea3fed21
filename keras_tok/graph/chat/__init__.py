"""From conversations to text and ids. `jinja/` compiles the template and knows no tokens."""
