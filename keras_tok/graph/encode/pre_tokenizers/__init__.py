"""Texts to words."""
