"""Tries each private format on a known case, so that a changed one never gives other ids."""

from collections.abc import Callable
from functools import cache

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops import text_ops
from keras_tok.graph.ops.character_table import CharacterMap
from keras_tok.graph.ops.internals import flat_caller, from_bytes
from keras_tok.graph.ops.sentencepiece_protos import bare_proto
from keras_tok.graph.ops.text_ops import SentencePieceOp, unsupported_release
from keras_tok.unicode.double_array import code_point_trie
from keras_tok.unicode.tables import CODE_POINTS


def check_private_formats() -> None:
    """Raises unless all are as expected. The ops run once in a process."""
    with tf.init_scope():
        if tf.executing_eagerly():  # a TensorFlow 1 graph has no values to compare
            _probe()


@cache
def _probe() -> None:
    for name, holds in _PROBES.items():
        message = unsupported_release(f"{name} has changed")
        try:
            as_expected = holds()
        except (tf.errors.OpError, AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise RuntimeError(message) from error
        if not as_expected:
            raise RuntimeError(message)


def _lists(*tensors: tf.Tensor) -> list[list]:
    return [tensor.numpy().tolist() for tensor in tensors]


def _serializes() -> bool:
    samples = [b"", b"\0", bytes(range(256))]
    return all(from_bytes(np.frombuffer(raw, np.uint8)).numpy() == raw for raw in samples)


def _maps_characters() -> bool:
    model = CharacterMap({0: "0", ord("a"): "bc", ord("é"): "", ord("😀"): "!"}).model
    strings, origins, _ = text_ops.map_characters(["\0aéz😀"], model, offsets=True)
    return _lists(strings, origins) == [[b"0bcz!"], [0, 1, 1, 4, 5, 9]]


def _finds_longest_pieces() -> bool:
    model = text_ops.longest_first_model([b"?", b"a", b"a.", b"\xffb"], b"\xff", b"?")
    found = text_ops.longest_first(["a.b", "a b"], model)
    return _lists(*found) == [[2, 3, 0], [0, 2, 3], [0, 2, 0], [2, 3, 3]]


def _finds_best_paths() -> bool:
    """Of equal paths, the one with the longer last piece."""
    pieces = [b"a", b"aa", b" ", b"\xff"]
    # The map would turn "a" into a space, if the model still had it.
    trie = code_point_trie((np.arange(CODE_POINTS) == ord("a")).astype(np.int32)).tobytes()
    charsmap = len(trie).to_bytes(4, "little") + trie + b"\0 \0"
    model = text_ops.viterbi_model(bare_proto(pieces, [-2, -3, -1, -1], charsmap=charsmap))
    ids, splits = _lists(*text_ops.viterbi([b"aaa  \xff", b""], model))
    return (ids, splits) == ([0, 1, 2, 2, 3], [0, 5, 5])


def _merges() -> bool:
    op = SentencePieceOp(bare_proto([b"a", b"b", b"aa", b"ab"], [0, 0, -2, -1], merging=True))
    return _lists(*op.tokenize(["aaaab"])) == [[2, 0, 3], [0, 3]]


def _calls_flat() -> bool:
    ones = tf.ones([2], tf.int32)
    function = tf.function(lambda x: (x + ones, x), autograph=False)
    return _lists(*flat_caller(function.get_concrete_function(ones))(ones)) == [[2, 2], [1, 1]]


_PROBES: dict[str, Callable[[], bool]] = {
    "the layout of a serialised tensor": _serializes,
    "the model of the FastBertNormalize op": _maps_characters,
    "the FastWordpieceTokenize op": _finds_longest_pieces,
    "the fast SentencePiece op": _finds_best_paths,
    "the SentencePiece op": _merges,
    "the flat call of a function": _calls_flat,
}
