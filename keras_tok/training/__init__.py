"""Learns vocabularies. Each trainer takes a `Job`, and a Spec for the rules and first tokens."""
