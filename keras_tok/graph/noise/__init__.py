"""Masking and span corruption."""
