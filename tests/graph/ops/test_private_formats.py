import pytest
import tensorflow as tf

import keras_tok as kt
from keras_tok.graph.ops import character_table, probe, sentencepiece_protos, text_ops


def with_a_trailer(tensor, serialize=tf.io.serialize_tensor):
    return serialize(tensor) + "\x08"


CHANGES = {
    "serialised tensor": (tf.io, "serialize_tensor", with_a_trailer),
    "FastBertNormalize": (character_table, "_CHANGED", 0),
    "FastWordpieceTokenize": (text_ops, "wordpiece_ops", None),
    "fast SentencePiece": (sentencepiece_protos, "leave_text_alone", lambda *_: int("moved")),
    "the SentencePiece op": (text_ops.sentencepiece_ops, "sentencepiece_tokenize_op", None),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_format_is_named_before_any_id_is_made(name, monkeypatch):
    monkeypatch.setattr(*CHANGES[name])
    probe._probe.cache_clear()
    with pytest.raises(RuntimeError, match=f"{name}.* has changed. Upgrade keras_tok"):
        kt.ByteTokenizer()
