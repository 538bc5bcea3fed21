"""Corpus files, read as a stream of texts. Nothing here imports TensorFlow."""
