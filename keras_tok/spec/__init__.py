"""The immutable description of a tokenizer, and the changes that make one from another."""

from keras_tok.spec.description import *  # noqa: F403
