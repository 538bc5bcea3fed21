"""Pieces of the caller's text: chunks, entities and answers."""
