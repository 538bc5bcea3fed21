"""The algorithms that turn words into ids."""
