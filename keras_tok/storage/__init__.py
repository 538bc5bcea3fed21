"""Paths, URLs, the model hub, and publishing files whole."""
