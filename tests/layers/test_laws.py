"""The laws that every layer keeps. A new layer joins by a line in `CASES`.

1. A row's result depends neither on the other rows of its batch nor on its padding.
2. A direct call, `tf.data`, a Keras model and an export agree, and refuse the same input.
3. Labels made into targets and read back from perfect logits are the labels.
4. What a user passes is used, or refused by name.
"""

import dataclasses
import json
import random
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from references.data import shared_path
from tests.layers import small
from tests.layers.small import plain
from tests.random_text import SEED_FACTOR

PRESETS = {
    "bert": "bert_base_multi",
    "roberta": "roberta_base_en",
    "xlm_r": "xlm_roberta_base_multi",
    "albert": "albert_base_en_uncased",
}
FAMILIES = [*(pytest.param(name, marks=pytest.mark.network) for name in PRESETS), "xlnet"]
SIDES = ["right", "left"]
SCRIPTS = [
    (" ", "Anna met Paris unbelievable naïve 2009 don't U.S. (Rome) “Oslo”, well-known it."),
    (" ", "Привет мир Москва, Γειά σου κόσμε مرحبا بالعالم नमस्ते दुनिया வணக்கம் 🙂 안녕하세요"),
    ("", "我们 在 北京 见到 了 安娜 ， 東京 タワー です 。 สวัสดี กรุงเทพ"),
]
PLACES = ["token_ids", "padding_mask", "offsets", "word_ids", "sequence_ids", "sample_index"]
LABELS = ["O", "B-X", "I-X", "B-Y", "I-Y"]
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ sep_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)


@cache
def tokenizer_of(family):
    if family == "xlnet":
        return kt.models.XLNetTokenizer(shared_path("public/vocab/xlnet/spiece.model"))
    return small.preset(PRESETS[family])


def seeded_texts(seed, count=10):
    rng, texts = random.Random(seed), ["", " Paris "]
    while len(texts) < count * SEED_FACTOR:
        gap, words = rng.choice(SCRIPTS)
        texts.append(gap.join(rng.choices(words.split(), k=rng.randint(1, 7))))
    return texts


def logits_of(ids, count):
    """Stands in for a model that looks at one token at a time."""
    return keras.ops.sin(
        keras.ops.cast(ids, "float32")[..., None] * np.arange(1, count + 1, 1, "f")
    )


def entities(tokenizer, group, **rows):
    preprocess, find = (
        kt.Preprocessor(tokenizer, outputs=PLACES, **rows),
        kt.EntitySpans(LABELS, group=group),
    )
    return lambda a, b: find(a, features := preprocess(a), logits_of(features["token_ids"], 5))


def answers(tokenizer, **rows):
    preprocess = kt.Preprocessor(tokenizer, outputs=PLACES, **rows)
    find = kt.AnswerSpans(allow_empty=True, top_k=2)

    def run(a, b):
        logits = logits_of((features := preprocess(a, b))["token_ids"], 2)
        return find(b, features, logits[..., 0], logits[..., 1])

    return run


def pooled(embed, encode):
    return lambda a, b: keras.layers.GlobalAveragePooling1D()(embed(encode(a)))


@cache
def embedding(tokenizer):
    return kt.TokenEmbedding(tokenizer.vocabulary_size(), 2)


def with_length(tokenizer, sequence_length, **_):
    return tokenizer.from_config(
        tokenizer.get_config() | {"sequence_length": sequence_length, "name": None}
    )


def decoded(tokenizer, **rows):
    preprocess, decode = kt.Preprocessor(tokenizer, **rows), kt.Detokenizer(tokenizer)
    return lambda a, b: decode(preprocess(a)["token_ids"])


def chat(tokenizer, **rows):
    layer = kt.ChatPreprocessor(tokenizer, chat_template=TEMPLATE, **rows)
    as_json = keras.layers.Lambda(
        lambda pair: tf.strings.join(
            [
                '[{"role": "user", "content": "',
                pair[0],
                '"}, {"role": "assistant", "content": "',
                pair[1],
                '"}]',
            ]
        ),
        output_shape=(),
        dtype="string",
    )
    return lambda a, b: layer(as_json([a, b]))


def replies(tokenizer, **rows):
    """A text as a model's reply, which ends with the separator and then padding."""
    parse = kt.ChatPostprocessor(kt.ChatPreprocessor(tokenizer, chat_template=TEMPLATE))
    template = ["$A", tokenizer.sep_token]
    ids = kt.Preprocessor(tokenizer, rows["sequence_length"], template=template)
    return lambda a, b: parse(ids(a)["token_ids"])


def seq2seq(tokenizer, sequence_length, **rows):
    start = tokenizer.pad_token
    return kt.Seq2SeqPreprocessor(
        tokenizer, *[sequence_length] * 2, decoder_start_token=start, **rows
    )


def seeded(layer):
    return lambda a, b: layer(a, seed=[1, 2])


def on_one(layer):
    return lambda a, b: layer(a)


def unmasked(layer):
    """Its noise is random by row, so law 1 holds for the rows with their targets put back."""

    def run(a, b):
        x, y, weights = plain(layer(a, b))
        for ids, *targets in zip(x["token_ids"], x.pop("mask_positions"), y, weights, strict=True):
            for position, target, weight in zip(*targets, strict=True):
                ids[position] = target if weight else ids[position]
        return x

    return run


class Case(NamedTuple):
    make: Callable  # (tokenizer, sequence_length=, padding_side=) to a function of two text vectors
    laws: tuple = (1, 2)


CASES = {
    "Tokenizer": Case(lambda t, **rows: on_one(t)),
    "TokenEmbedding": Case(lambda t, **rows: pooled(embedding(t), kt.Preprocessor(t, **rows))),
    "TokenEmbedding of ids": Case(lambda t, **rows: pooled(embedding(t), with_length(t, **rows))),
    "Detokenizer": Case(decoded),
    "Preprocessor": Case(
        lambda t, **rows: kt.Preprocessor(
            t, outputs=[*PLACES[:-1], "segment_ids", "position_ids"], **rows
        )
    ),
    "CausalLMPreprocessor": Case(lambda t, **rows: kt.CausalLMPreprocessor(t, **rows)),
    "MaskedLMPreprocessor": Case(
        lambda t, **rows: seeded(kt.MaskedLMPreprocessor(t, max_ngram=2, **rows)), (2,)
    ),
    "MaskedLMPreprocessor undone": Case(
        lambda t, **rows: unmasked(kt.MaskedLMPreprocessor(t, whole_word=True, **rows)), (1,)
    ),
    "SpanCorruptionPreprocessor": Case(
        lambda t, sequence_length, **rows: seeded(
            kt.SpanCorruptionPreprocessor(t, *[sequence_length] * 2, **rows)
        ),
        (2,),
    ),
    "Seq2SeqPreprocessor": Case(seq2seq),
    "ChatPreprocessor": Case(chat),
    "ChatPostprocessor": Case(replies),
    "Chunker": Case(lambda t, **rows: on_one(kt.Chunker(t, 12))),
    "EntitySpans": Case(lambda t, **rows: entities(t, "word", **rows)),
    "EntitySpans by token": Case(lambda t, **rows: entities(t, "token", **rows)),
    "AnswerSpans": Case(answers),
}


def test_every_layer_has_a_case():
    layers = [getattr(kt, name) for name in kt.__all__]
    layers = [cls for cls in layers if isinstance(cls, type) and issubclass(cls, keras.Layer)]
    assert {cls.__name__ for cls in layers if kt.Tokenizer not in cls.__bases__} <= set(CASES)


def cases_of(law):
    return [name for name, case in CASES.items() if law in case.laws]


def rounded(value):
    return tf.nest.map_structure(lambda x: round(x, 4) if isinstance(x, float) else x, plain(value))


def by_text(result, count):
    """Each text's part of a result, without padding."""
    result = rounded(result)
    if isinstance(result, list) and isinstance(result[0], dict):  # x, y and sample_weight
        x, y, weights = result
        targets = [np.compress(*row).tolist() for row in zip(weights, y, strict=True)]
        # A causal row that is padded on the right also holds its end token, which predicts nothing.
        result = x if "padding_mask" not in x else {**x, "padding_mask": weights}
        result = {key: value for key, value in result.items() if "decoder" not in key}
        return list(zip(by_text(result, count), targets, strict=True))
    if not isinstance(result, dict):
        return result
    samples = result.pop("sample_index", range(count))
    masks = next((value for key, value in result.items() if key.endswith("padding_mask")), None)
    parts = [[] for _ in range(count)]
    for row, sample in enumerate(samples):
        parts[sample].append(
            {
                key: value[row]
                if masks is None
                else np.compress(masks[row], value[row], 0).tolist()
                for key, value in result.items()
            }
        )
    return parts


@pytest.mark.laws
@pytest.mark.parametrize("name", cases_of(1))
@pytest.mark.parametrize("family", FAMILIES)
def test_a_row_depends_neither_on_other_rows_nor_on_padding(family, name):
    first, second = seeded_texts(name), seeded_texts(family)
    second = [*second[1:], second[0]]
    first, second = [*first, ""], [*second, ""]
    right, left = (
        CASES[name].make(tokenizer_of(family), sequence_length=length, padding_side=side)
        for side, length in zip(SIDES, (256, 301), strict=True)
    )
    with small.untraced():  # tracing takes longer than the calls, and law 2 covers it
        together = by_text(right(tf.constant(first), tf.constant(second)), len(first))
        alone = [
            by_text(left(tf.constant([a]), tf.constant([b])), 1)[0]
            for a, b in zip(first, second, strict=True)
        ]
    assert together == alone
    assert "nan" not in json.dumps(together).lower().replace("anna", "")


def ways_of_calling(nested, folder):
    """Each takes two vectors of texts."""
    function = tf.autograph.experimental.do_not_convert(lambda a, b: tf.nest.flatten(nested(a, b)))
    inputs = [keras.Input((), dtype="string", name=name) for name in "ab"]
    model = keras.Model(inputs, function(*inputs))
    model.export(folder, verbose=False)
    served = tf.saved_model.load(folder)
    return [
        function,
        lambda *texts: tf.data.Dataset.from_tensors(texts).map(function).get_single_element(),
        lambda *texts: model(list(texts)),
        lambda *texts: served.serve(list(texts)),
    ]


@pytest.mark.laws
@pytest.mark.parametrize("family", FAMILIES)
def test_every_way_of_calling_gives_the_same_result(family, tmp_path):
    """All layers in one model, since an export takes seconds. The sides take turns."""
    first = [*PRESETS, "xlnet"].index(family)
    functions = {
        name: CASES[name].make(tokenizer_of(family), sequence_length=256, padding_side=SIDES[n % 2])
        for n, name in enumerate(cases_of(2), first)
    }

    def every(a, b):
        return [function(a, b) for function in functions.values()]

    texts = [tf.constant(seeded_texts(seed)) for seed in (family, first)]
    direct, *others = (rounded(way(*texts)) for way in ways_of_calling(every, tmp_path))
    assert others == [direct] * 3


@pytest.mark.laws
@pytest.mark.parametrize("name", cases_of(2))
def test_every_way_of_calling_refuses_the_same_input(name, tmp_path):
    strict = small.new_bert(errors="strict", max_text_bytes=200)
    function = CASES[name].make(strict, sequence_length=64, padding_side="right")
    for way in ways_of_calling(function, tmp_path):
        for text, cause in ((b"\xff", "UTF-8"), (b"a " * 101, "max_text_bytes")):
            with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
                way(tf.constant([b"a", text]), tf.constant(["a", "a"]))


def edges_of_tokens(tokenizer, text):
    """The stretches of visible text that no token's edge crosses, and no token lies within."""
    _, starts, ends = plain(tokenizer.tokenize_with_offsets(text, unit="char"))
    units = []
    for start, end in zip(starts, ends, strict=True):
        start = end - len(text[start:end].lstrip())
        if units and start < units[-1][1]:
            units[-1][1] = max(end, units[-1][1])
        elif start < end:
            units.append([start, end])
    return units


def random_spans(rng, units):
    spans, index = [], rng.randint(0, 2)
    while index < len(units):
        last = min(index + rng.randint(0, 2), len(units) - 1)
        spans.append([units[index][0], units[last][1]])
        index = last + rng.randint(1, 3)
    return spans


def words_in(units, text):
    """Joins the units that letters and digits of a script with spaces connect."""
    words = []
    for start, end in units:
        pair = text[start - 1 : start + 1]
        is_spaced = not any(character in SCRIPTS[2][1] + ".,'()“”-" for character in pair)
        if words and words[-1][1] == start and is_spaced:
            words[-1][1] = end
        else:
            words.append([start, end])
    return words


@pytest.mark.parametrize("group", ["word", "token"])
@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("family", FAMILIES)
def test_entities_come_back_from_their_targets(family, side, group):
    tokenizer, rng, texts = tokenizer_of(family), random.Random(side), seeded_texts(family, 40)
    units = [edges_of_tokens(tokenizer, text) for text in texts]
    units = units if group == "token" else map(words_in, units, texts)
    spans = [random_spans(rng, each) for each in units]
    names = [rng.choices("XY", k=len(each)) for each in spans]
    features = windows(family, side)(texts)
    logits = tf.one_hot(kt.align_spans(features, spans, names, LABELS), len(LABELS))
    found = plain(finder(group)(texts, features, logits))
    assert (found["offsets"], found["label"]) == (spans, names)


@cache
def windows(family, side, length=24, **options):
    options = {"stride": 8, "outputs": PLACES} | options
    return kt.Preprocessor(tokenizer_of(family), length, padding_side=side, **options)


@cache
def finder(group):
    return (
        kt.EntitySpans(LABELS, group=group)
        if group
        else kt.AnswerSpans(allow_empty=True, max_answer_tokens=99)
    )


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("family", FAMILIES)
def test_answers_come_back_from_their_targets(family, side):
    tokenizer, rng, texts = tokenizer_of(family), random.Random(side), seeded_texts(family, 40)
    spans = [rng.choice([*edges_of_tokens(tokenizer, text), [0, 0]]) for text in texts]
    questions = ["", *rng.choices(["Who?", ""], k=len(texts) - 1)]
    features = windows(family, side, 32, truncation="only_second")(questions, texts)
    starts, ends = kt.align_answers(features, spans)
    has_none = [spans[sample] == [0, 0] for sample in plain(features["sample_index"])]
    at_targets = tf.gather(features["token_ids"], starts, batch_dims=1)
    assert set(plain(at_targets[np.array(has_none)])) == {tokenizer.cls_token_id}
    found = finder(None)(texts, features, tf.one_hot(starts, 32), tf.one_hot(ends, 32))
    assert plain(found["offsets"][:, 0]) == spans

    # Features that were stored show the same by their mask, in any row that has a text.
    stored = {key: value.numpy() for key, value in features.items()}
    rows = (stored["sequence_ids"] >= 0).any(1) & has_none
    assert plain(kt.align_answers(stored, spans)[0][rows]) == plain(starts[rows])


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_labels_of_words_come_back_from_their_targets(family, side):
    words = [text.split() for text in seeded_texts(side)]
    labels = [list(range(len(each))) for each in words]
    layer = windows(family, side, None, stride=None, is_split_into_words=True)
    targets = plain(kt.align_labels(layer(words)["word_ids"], labels))
    assert [[label for label in row if label != -100] for row in targets] == labels


# For each option, a value that changes the result of the calls below.
OTHER_VALUES = {
    **dict.fromkeys(["sequence_length", "encoder_sequence_length", "decoder_sequence_length"], 9),
    **dict.fromkeys(["add_special_tokens", "add_end_token", "skip_special_tokens"], False),
    **dict.fromkeys(["whole_word", "allow_empty", "is_split_into_words"], True),
    **dict.fromkeys(["padding_side", "truncation_side"], "left"),
    **dict.fromkeys(["template", "target_template"], "b $A"),
    **dict.fromkeys(["mask_selection_rate", "noise_density"], 0.7),
    **dict.fromkeys(["top_k", "stride", "overlap", "seed", "mean_span_length"], 2),
    **dict.fromkeys(["mask_selection_length", "max_answer_tokens"], 1),
    "add_start_token": False,
    "decoder_start_token": "c",
    "group": "token",
    "labels": LABELS[::-1],
    "max_ngram": 3,
    "max_tokens": 9,
    "names": "transformers",
    "offset_unit": "byte",
    "out_of_range": "skip",
    "outputs": ["token_ids"],
    "pad_to_multiple_of": 7,
    "padding": "none",
    "pair_template": "$B $A",
    "prefix": "b ",
    "separators": [","],
    "stop": ["sat"],
    "truncation": "only_second",
}
TEXTS = ["é the cats sat, playing. on the mat playing cats hello world " * 2, "é cats"]


def calls_of(cls):
    """The options that a layer needs, and calls that show the others."""
    tokenizer = small.new_bert(start_token="[CLS]", end_token="[SEP]")
    rows = kt.Preprocessor(tokenizer, outputs=PLACES)
    single, pairs = rows(TEXTS), rows(TEXTS, TEXTS)
    scores = np.float32(np.arange(pairs["token_ids"].shape[1]) % 5 + [[0], [0]])
    scores[:, 0] = 9
    one, two = (TEXTS,), (TEXTS, TEXTS[::-1])
    lengths = {
        "encoder_sequence_length": 16,
        "decoder_sequence_length": 16,
        "decoder_start_token": "a",
    }
    needed, calls = {
        kt.Preprocessor: ({"sequence_length": 16, "outputs": ["token_ids", "offsets"]}, [one, two]),
        kt.CausalLMPreprocessor: ({"sequence_length": 16}, [one]),
        kt.MaskedLMPreprocessor: ({"sequence_length": 16, "seed": 1}, [(TEXTS * 9,)]),
        kt.Seq2SeqPreprocessor: (lengths, [two]),
        kt.SpanCorruptionPreprocessor: (lengths | {"seed": 1}, [(TEXTS * 9,)]),
        kt.Chunker: ({"max_tokens": 8}, [one]),
        kt.Detokenizer: ({}, [([[2, 6, 7, 8]],), ([[99]],)]),
        kt.EntitySpans: ({"labels": LABELS}, [(TEXTS, single, logits_of(single["token_ids"], 5))]),
        kt.AnswerSpans: ({}, [(TEXTS, pairs, -scores * (scores < 9) + 9, scores)]),
    }[cls]
    return (
        {"tokenizer": tokenizer} if "tokenizer" in cls.option_defaults() else {}
    ) | needed, calls


def outcomes(layer, calls):
    for arguments in calls:
        try:
            with small.untraced():
                yield plain(layer(*arguments))
        except ValueError as error:
            yield str(error)


# The chat layers' options are tested on conversations, in tests/layers/chat.
RECORDS = [getattr(kt, name) for name in CASES if " " not in name and "Chat" not in name]


@pytest.mark.parametrize("cls", [*filter(dataclasses.is_dataclass, RECORDS)])
def test_each_option_is_used_or_refused_by_name(cls):
    needed, calls = calls_of(cls)
    usual = list(outcomes(cls(**needed), calls))
    assert not isinstance(usual[0], str)
    for option in cls.option_defaults().keys() - {"tokenizer"}:
        assert list(outcomes(cls(**needed | {option: OTHER_VALUES[option]}), calls)) != usual, (
            option
        )
        with pytest.raises((TypeError, ValueError), match=option):
            list(outcomes(cls(**needed | {option: object()}), calls)) and cls(
                **needed | {option: object()}
            )(*calls[-1])
    with pytest.raises(TypeError, match="lenght"):
        cls(**needed, lenght=3)
    with pytest.raises(TypeError, match="mask_zero"):
        cls(**needed)(*calls[0], mask_zero=True)
