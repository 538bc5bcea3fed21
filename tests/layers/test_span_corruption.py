import math
import pickle
from collections import Counter
from functools import cache

import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers.small import bert, plain, untraced

END, PAD = 256, 257


@cache
def t5():
    """Bytes, and then the end, the padding and the sentinels."""
    special = ["</s>", "<pad>", *(f"<extra_id_{number}>" for number in range(40))]
    return kt.ByteTokenizer(special_tokens=special, end_token="</s>", pad_token="<pad>")


def sides(example):
    x, y, weights = (tf.nest.map_structure(np.asarray, part) for part in example)
    sources = zip(x["encoder_token_ids"], x["encoder_padding_mask"], y, weights, strict=True)
    return [(ids[mask].tolist(), labels[counts].tolist()) for ids, mask, labels, counts in sources]


def restored(source, target):
    spans, span = {}, None
    for token in target:
        if token > PAD:
            span = spans[token] = []
        else:
            span.append(token)
    assert (
        list(spans) == [token for token in source if token > PAD] == [*range(258, 258 + len(spans))]
    )
    return [each for token in source for each in spans.get(token, [token])], list(spans.values())


@pytest.mark.parametrize(("density", "mean"), [(0.15, 3.0), (0.5, 4.0), (0.9, 1.0)])
def test_the_spans_put_back_give_the_input_with_t5s_counts_at_every_length(density, mean):
    corrupter = kt.SpanCorruptionPreprocessor(
        t5(), 70, 70, noise_density=density, mean_span_length=mean
    )
    rng = np.random.default_rng(0)
    rows = [rng.integers(0, 256, size).tolist() for size in range(corrupter.input_length + 1)]
    example = corrupter({"token_ids": tf.ragged.constant(rows)}, seed=[1, 2])
    for row, (source, target) in zip(rows, sides(example), strict=True):
        whole, spans = restored(source, target)
        assert whole == row and all(spans)
        if len(row) > 1:
            noise = min(max(round(len(row) * density), 1), len(row) - 1)
            count = min(max(round(noise / mean), 1), len(row) - noise)
            assert (sum(map(len, spans)), len(spans)) == (noise, count)


def test_a_packed_row_of_the_input_length_fills_the_encoder_the_same_in_any_map():
    corrupter = kt.SpanCorruptionPreprocessor(t5(), 64, 32, names="transformers")
    texts = tf.data.Dataset.from_tensors("one two three").repeat(200)
    rows = kt.pack_documents(texts, t5(), corrupter.input_length).take(32).batch(16).enumerate()
    mapped = plain(list(rows.map(lambda n, x: corrupter(x, seed=[0, n]), tf.data.AUTOTUNE)))
    other = pickle.loads(pickle.dumps(corrupter))
    assert mapped == [plain(other(x, seed=[0, n])) for n, x in rows]
    assert all(np.all(x["attention_mask"]) for x, _, _ in mapped)
    x, y, _ = mapped[0]
    assert x["decoder_input_ids"][0] == [PAD, *y[0][:-1]] and len(set(map(tuple, y))) == 16


def test_infilling_draws_poisson_lengths_and_has_the_whole_text_as_its_target():
    tokenizer = kt.UnicodeCodepointTokenizer(mask_token="<mask>", end_token="</s>")
    corrupter = kt.SpanCorruptionPreprocessor(tokenizer, 1000, 1000, noise_density=0.3)
    row = list(range(1, corrupter.input_length + 1))
    lengths = Counter()
    for source, target in sides(corrupter({"token_ids": np.array([row] * 200)}, seed=[3, 4])):
        edged = [0, *source, len(row) + 1]
        masks = [place for place, token in enumerate(edged) if token == tokenizer.mask_token_id]
        gaps = [edged[place + 1] - edged[place - 1] - 1 for place in masks]
        assert target == row and sum(gaps) == 300 == len(row) - len(source) + len(masks)
        lengths.update(gaps)
    poisson = [math.exp(-3) * 3**n / math.factorial(n) for n in range(8)]
    assert [lengths[n] / lengths.total() for n in range(8)] == pytest.approx(poisson, abs=0.01)


@untraced()
def test_empty_spans_never_push_text_out_of_a_row_and_a_template_is_not_doubled():
    corrupter = kt.SpanCorruptionPreprocessor(
        bert(), 10, 10, mean_span_length=0.5, noise_density=0.25
    )
    texts = ["the cat sat on mat a b c", "a", ""] * 30
    example = corrupter(texts, seed=[0, 0])
    assert plain(example) == plain(corrupter(kt.Preprocessor(bert(), 10)(texts), seed=[0, 0]))
    assert all(len(set(source) - {2, 3, 4}) == 6 for source, _ in sides(example)[::3])
    assert plain(example[1][0]) == [2, 5, 6, 7, 8, 9, 17, 18, 19, 3]
    assert corrupter([], seed=[0, 0])[1].shape == (0, 10)


def test_it_is_exported_with_text_as_its_input(tmp_path):
    kt.export_saved_model(kt.SpanCorruptionPreprocessor(t5(), 4, 3), tmp_path)
    loaded = tf.saved_model.load(str(tmp_path))
    served = plain(loaded.serve(tf.constant(["abc"])))
    assert (served["encoder_token_ids"], served["labels"]) == (
        [[97, 98, 258, PAD]],
        [[258, 99, PAD]],
    )


@untraced()
def test_what_cannot_be_corrupted_is_refused():
    with pytest.raises(ValueError, match="spans, but the vocabulary has only 40 sentinels"):
        kt.SpanCorruptionPreprocessor(t5(), 1024, 256)
    with pytest.raises(ValueError, match="neither <extra_id_0> nor a mask token"):
        kt.SpanCorruptionPreprocessor(kt.ByteTokenizer(), 8, 8)
    corrupter = kt.SpanCorruptionPreprocessor(t5(), 4, 4)
    with pytest.raises(ValueError, match="Row 0 has 9 tokens, but only 4 fit"):
        corrupter({"token_ids": [[1] * 9]})
    with pytest.raises(ValueError, match="cannot keep `label`"):
        corrupter({"token_ids": [[1]], "label": [0]})
