"""Texts to texts, before they are split into words."""
