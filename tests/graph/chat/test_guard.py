"""A special token counts only if none of its bytes is untrusted."""

import pytest
import tensorflow as tf

from keras_tok import spec
from keras_tok.graph.encode.pipeline import Encoder

TOKENS = ("?", "<", ">", "s", "x", "▁", "<s", "<s>")
START, LONGER, PLAIN = 7, 8, 9


def encode(rows, *, normalized=False, normalizers=(), offsets=None):
    """Each row is a list of parts, of which every second one is untrusted."""
    added = [
        spec.Added(START, spec.AddedToken("<s>", normalized=normalized)),
        spec.Added(LONGER, spec.AddedToken("<s>x", normalized=normalized)),
        spec.Added(PLAIN, spec.AddedToken("xx", special=False)),
    ]
    model = spec.BytePair(TOKENS, (1, 3, 6, 2), unknown_token="?")
    encoder = Encoder(spec.Spec(model, normalizers, added=tuple(added)), guarded=True)
    flags = [i % 2 == 1 for row in rows for i, part in enumerate(row) for _ in part.encode()]

    @tf.function(autograph=False)
    def run(texts, untrusted):
        encoding = encoder.encode(texts, untrusted=untrusted, offsets=offsets)
        return tf.RaggedTensor.from_row_splits(encoding.ids, encoding.row_splits)

    return run(tf.constant(["".join(row) for row in rows]), tf.constant(flags)).to_list()


@pytest.mark.parametrize("normalized, offsets", [(False, "byte"), (True, None)])
def test_untrusted_bytes_make_no_special_token(normalized, offsets):
    rows = [["<s>", "<s>", "<s>"], ["<", "s>"], ["", "<s", ">"], ["<s>", "x"], ["<s>x", "sxx"]]
    assert encode(rows, normalized=normalized, offsets=offsets) == [
        [START, 6, 2, START],  # the merge of "<s" and ">" would give it too
        [6, 2],
        [6, 2],
        [START, 4],  # the forged longer token does not hide the true one
        [LONGER, 3, PLAIN],
    ]


def test_a_token_that_only_normalising_spells_is_guarded():
    rows = [["xx<S>", "<S>"], ["", "<S>", "<S>"]]
    ids = encode(rows, normalized=True, normalizers=(spec.Lowercase(),))
    assert ids == [[PLAIN, START, 6, 2], [6, 2, START]]


def test_the_space_before_a_normalized_token_may_be_untrusted():
    steps = (spec.Prepend("▁"), spec.Replace(spec.Pattern(" "), "▁"))
    assert encode([["s", " ", "<s>"]], normalized=True, normalizers=steps) == [[5, 3, START]]
