"""Learns vocabularies. Each trainer takes a `Job`, and a Spec for the rules and first tokens."""

from keras_tok.training.corpus import Corpus, Job
from keras_tok.training.from_counts import byte_pairs, word_pieces, words
from keras_tok.training.from_sample import SENTENCEPIECE_OPTIONS, sentence_pieces
from keras_tok.training.retraining import retrained

__all__ = [
    "SENTENCEPIECE_OPTIONS",
    "Corpus",
    "Job",
    "byte_pairs",
    "retrained",
    "sentence_pieces",
    "word_pieces",
    "words",
]
