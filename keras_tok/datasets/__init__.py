"""Functions on datasets and on rows."""
