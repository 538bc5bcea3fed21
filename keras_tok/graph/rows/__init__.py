"""Ids to the rows that a model takes."""
