"""Reads from a vocabulary where words begin, for rows that have only ids."""

import re

import numpy as np
import tensorflow as tf

from keras_tok import spec as s
from keras_tok.graph.tensors.indexing import constant
from keras_tok.graph.tensors.rows import left_neighbours
from keras_tok.unicode.byte_level import unspell_all

# The first bytes of the scripts that have no spaces, in which each token counts as a word.
_UNSPACED = re.compile(
    rb"\xe0[\xb8-\xbf]"  # Thai, Lao, Tibetan
    rb"|\xe1[\x80\x81\x9e\x9f]"  # Myanmar, Khmer
    rb"|[\xe3-\xe9]|\xef[\xa4-\xab\xbc-\xbe]|\xf0[\xa0-\xb2]"  # Han, kana and their punctuation
)
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class WordStarts:
    """With `by_spaces` False it finds only the words that no pre-tokenizer does."""

    def __init__(self, spec: s.Spec, *, by_spaces: bool) -> None:
        texts = _texts(spec)
        begins = ends = np.array([bool(_UNSPACED.search(text)) for text in texts])
        if by_spaces or isinstance(spec.model, s.Bytes | s.Codepoints):
            spaced = np.array(_at_spaces(spec, texts))
            begins, ends = begins | spaced[:, 0], ends | spaced[:, 1]
        self._begins, self._ends = constant(begins, tf.bool), constant(ends, tf.bool)
        self._is_inside = constant([b"\x80" <= text < b"\xc0" for text in texts], tf.bool)

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        """Which tokens begin a word: `▁a b ▁ c 天 气` gives `T F T F T T`."""
        starts = tf.gather(self._begins, ids) | left_neighbours(tf.gather(self._ends, ids), True)
        return starts & self.of_characters(ids)

    def of_characters(self, ids: tf.Tensor) -> tf.Tensor:
        return ~tf.gather(self._is_inside, ids)


def _texts(spec: s.Spec) -> list[bytes]:
    """The bytes that each id stands for."""
    tokens = [token or "" for token in spec.vocabulary]
    if s.ByteLevel() in spec.splitters:
        return unspell_all(tokens)
    marks = (step.replacement for step in spec.splitters if isinstance(step, s.Metaspace))
    mark = next(marks, s.SPACE_MARK)
    return [
        bytes.fromhex(byte[1])
        if (byte := _BYTE_TOKEN.fullmatch(token))
        else token.replace(mark, " ").encode()
        for token in tokens
    ]


def _at_spaces(spec: s.Spec, texts: list[bytes]) -> list[tuple[bool, bool]]:
    """Whether each id begins a word, and whether it ends one."""
    model, tokens = spec.model, [token or "" for token in spec.vocabulary]
    if prefix := getattr(model, "continuing_prefix", ""):
        return [(not token.startswith(prefix), False) for token in tokens]
    if suffix := getattr(model, "end_of_word_suffix", ""):
        return [(False, token.endswith(suffix)) for token in tokens]
    if isinstance(model, s.SentencePiece) and model.message.trainer_spec.treat_whitespace_as_suffix:
        return [(False, text[-1:].isspace()) for text in texts]
    if isinstance(model, s.WordLevel) or not any(text[:1].isspace() for text in texts):
        return [(True, True)] * len(texts)  # the vocabulary does not say
    return [(text[:1].isspace(), text[-1:] in b"\t\n\r") for text in texts]
