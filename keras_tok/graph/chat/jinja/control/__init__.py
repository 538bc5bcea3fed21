"""Branches, loops and macro calls, for all conversations of a batch at once."""
