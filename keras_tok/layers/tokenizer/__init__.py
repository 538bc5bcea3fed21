"""The base of every tokenizer."""

from keras_tok.layers.tokenizer.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
