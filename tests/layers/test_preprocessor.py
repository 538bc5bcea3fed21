import random
from functools import cache

import pytest
import tensorflow as tf
import tokenizers

import keras_tok as kt
from tests.layers import small
from tests.layers.small import bert, plain, untraced

EVERYTHING = [
    "token_ids",
    "padding_mask",
    "segment_ids",
    "position_ids",
    "special_tokens_mask",
    "offsets",
    "word_ids",
    "sequence_ids",
    "sample_index",
]
FAMILIES = {
    "bert_base_en_uncased": "google-bert/bert-base-uncased",
    "roberta_base_en": "FacebookAI/roberta-base",
}
WORDS = "a the Tokenization don't naïve 你好 🙂 1234567 , . [SEP] </s> unbelievably"


@cache
def reference_of(name, split):
    reference = small.reference(FAMILIES[name])
    if split and name == "roberta_base_en":
        reference.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    return reference


def random_case(rng):
    pair, split = rng.random() < 0.6, rng.random() < 0.3
    options = {
        "sequence_length": rng.choice([None, *range(8, 24)]),
        "add_special_tokens": rng.random() < 0.8,
        "truncation": rng.choice(["longest_first", "only_first", "only_second"][: 2 + pair]),
        "padding_side": rng.choice(["left", "right"]),
        "truncation_side": rng.choice(["left", "right"]),
        "pad_to_multiple_of": rng.choice([None, None, 5, 8]),
        "is_split_into_words": split,
    }
    can_slide = options["sequence_length"] and not (pair and options["truncation"][0] == "l")
    options["stride"] = rng.choice([None, 0, 1, 2]) if can_slide else None

    def texts(whole):
        """A text that is never cut has to leave room for the other."""
        if whole:
            rows = [rng.choices(["a", "the"], k=rng.randrange(2)) for _ in range(12)]
        else:
            rows = [rng.choices(WORDS.split(), k=rng.randrange(14)) for _ in range(12)]
        return rows if split else [" ".join(row) for row in rows]

    first = texts(options["truncation"] == "only_second")
    return options, first, texts(options["truncation"] == "only_first") if pair else None


def expected_rows(name, options, first, second):
    """`tokenizers` cuts, windows and fills the template. Padding its windows is plain to state."""
    split = options["is_split_into_words"]
    reference = reference_of(name, split)
    reference.no_truncation()
    if options["sequence_length"]:
        reference.enable_truncation(
            options["sequence_length"],
            stride=options["stride"] or 0,
            strategy=options["truncation"],
            direction=options["truncation_side"],
        )
    reference.enable_padding(
        direction=options["padding_side"],
        pad_id=small.preset(name).pad_token_id,
        length=options["sequence_length"],
        pad_to_multiple_of=options["pad_to_multiple_of"],
    )
    inputs = list(zip(first, second, strict=True)) if second else first
    encodings = reference.encode_batch(inputs, split, options["add_special_tokens"])
    return [
        (index, window)
        for index, encoding in enumerate(encodings)
        for window in [encoding, *(encoding.overflowing if options["stride"] is not None else ())]
    ]


@pytest.mark.network
@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("name", FAMILIES)
def test_random_options_give_the_rows_of_tokenizers(name, seed):
    options, first, second = random_case(random.Random(seed))
    layer = kt.Preprocessor(small.preset(name), **options, outputs=EVERYTHING, offset_unit="char")
    with untraced():
        got = plain(layer(first, second))
    rows = expected_rows(name, options, first, second)
    assert got["sample_index"] == [index for index, _ in rows]
    for row, (_, expected) in enumerate(rows):
        texts = [-1 if number is None else number for number in expected.sequence_ids]
        assert got["token_ids"][row] == expected.ids
        assert got["padding_mask"][row] == expected.attention_mask
        assert got["special_tokens_mask"][row] == expected.special_tokens_mask
        assert got["word_ids"][row] == [-1 if w is None else w for w in expected.word_ids]
        assert got["sequence_ids"][row] == texts
        positions = zip(got["position_ids"][row], expected.attention_mask, strict=True)
        assert [p for p, real in positions if real] == list(range(sum(expected.attention_mask)))
        if options["stride"] is None:
            assert got["segment_ids"][row] == expected.type_ids
        if not (options["is_split_into_words"] and name == "roberta_base_en"):
            assert got["offsets"][row] == [list(span) for span in expected.offsets]


def test_a_pair_gets_berts_three_inputs():
    got = kt.Preprocessor(bert(), 8)(["the cat"], ["cats"])
    assert plain(got) == {
        "token_ids": [[2, 5, 6, 3, 6, 10, 3, 0]],
        "padding_mask": [[True] * 7 + [False]],
        "segment_ids": [[0, 0, 0, 0, 1, 1, 1, 0]],
    }
    assert [value.dtype for value in got.values()] == [tf.int32, tf.bool, tf.int32]


@untraced()
def test_gpt2_adds_nothing_and_masks_by_length_though_it_pads_with_its_end_token():
    got = plain(kt.Preprocessor(small.gpt2(), 3)("<|endoftext|>"))
    assert got == {"token_ids": [5, 5, 5], "padding_mask": [True, False, False]}


@pytest.mark.parametrize("length", [None, 6])
@untraced()
def test_shapes_follow_the_text(length):
    layer = kt.Preprocessor(bert(sequence_length=1), length, outputs=["offsets", "sample_index"])
    assert layer("a b")["offsets"].shape == (length or 4, 2)
    assert layer([["a"] * 3] * 2)["offsets"].shape == (2, 3, length or 3, 2)
    assert layer([])["offsets"].shape == (0, length or 0, 2)
    assert layer([], [])["sample_index"].shape == (0,)


@untraced()
def test_every_window_has_the_segments_of_the_template():
    layer = kt.Preprocessor(bert(), 7, truncation="only_second", stride=1)
    got = plain(layer("the", "a b c the cat sat"))
    assert got["token_ids"] == [
        [2, 5, 3, 17, 18, 19, 3],
        [2, 5, 3, 19, 5, 6, 3],
        [2, 5, 3, 6, 7, 3, 0],
    ]
    assert got["segment_ids"] == [[0, 0, 0, 1, 1, 1, 1]] * 2 + [[0, 0, 0, 1, 1, 1, 0]]
    assert layer([], [])["token_ids"].shape == (0, 7)


@untraced()
def test_custom_templates_place_texts_tokens_and_segments():
    layer = kt.Preprocessor(bert(), template="$A:2 .", pair_template="$B:1 [SEP]:3 $A [CLS]")
    assert plain(layer("a"))["token_ids"] == [17, 15]
    assert plain(layer("a"))["segment_ids"] == [2, 0]
    assert plain(layer("a", "b c"))["token_ids"] == [18, 19, 3, 17, 2]
    assert plain(layer("a", "b c"))["segment_ids"] == [1, 1, 3, 0, 0]


@pytest.mark.network
@untraced()
def test_offsets_of_split_words_count_from_each_word_without_the_added_space():
    keys = ["token_ids", "offsets", "word_ids"]
    layer = kt.Preprocessor(small.preset("roberta_base_en"), is_split_into_words=True, outputs=keys)
    assert plain(layer(["Hello", "Tokenization"])) == {
        "token_ids": [0, 20920, 29464, 1938, 2],
        "offsets": [[0, 0], [0, 5], [0, 5], [5, 12], [0, 0]],
        "word_ids": [-1, 0, 1, 1, -1],
    }


@untraced()
def test_outputs_take_other_names():
    got = kt.Preprocessor(bert(output_dtype="int64"), 4, names="transformers")(["a"])
    dtypes = {"input_ids": tf.int64, "attention_mask": tf.int32, "token_type_ids": tf.int32}
    assert {name: value.dtype for name, value in got.items()} == dtypes
    layer = kt.Preprocessor(bert(), names={"token_ids": "ids"}, outputs=["ids", "position_ids"])
    assert plain(layer("a")) == {"ids": [2, 17, 3], "position_ids": [0, 1, 2]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequence_length": 2}, "`sequence_length` is 2, too short.*at least 3"),
        ({"sequence_length": 6, "stride": 4}, "`stride` is 4.*less than 4"),
        ({"stride": 1}, "`stride` needs a `sequence_length`"),
        ({"template": "[CLS] [SEP]"}, r"`template` has no text.*\$A once"),
        ({"pair_template": "$A $A"}, r"`pair_template` has \$A and \$A"),
        ({"template": "[CLS]$A"}, "Put spaces between"),
        ({"truncation": "longest"}, "`truncation` is 'longest'.*'longest_first'"),
        ({"outputs": ["offset"]}, "'offset'.*'offsets'"),
        ({"outputs": "offsets"}, "`outputs` is a list"),
        ({"names": {"ids": "token_ids"}}, "`names` has 'ids'"),
        ({"names": {"token_ids": "padding_mask"}}, "calls both"),
    ],
)
def test_options_that_cannot_work_say_what_to_change(options, message):
    with pytest.raises(ValueError, match=message):
        kt.Preprocessor(bert(), **options)


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ({"sequence_length": 3}, ("a", "b"), "too short for the pair template.*at least 4"),
        ({"sequence_length": 8, "stride": 1}, ("a", "b"), 'Pass truncation="only_second"'),
        (
            {"sequence_length": 6, "truncation": "only_second", "stride": 2},
            (["a", "a"], ["b", "a b c"]),
            "texts of row 1 have 3 places.*Raise `sequence_length`, or lower `stride`",
        ),
        ({"sequence_length": 3, "truncation": "only_second"}, ("a b",), "cuts only a `text_pair`"),
        ({}, (["a", "b"], ["c"]), "batch of 2, but `text_pair` has a batch of 1"),
        ({}, ([["a", "b"], ["c"]],), "is_split_into_words=True"),
        ({"is_split_into_words": True}, ("a b",), "a text is a list of words"),
    ],
)
@untraced()
def test_texts_that_cannot_fit_say_what_to_change(options, texts, message):
    with pytest.raises(ValueError, match=message):
        kt.Preprocessor(bert(), **options)(*texts)


@untraced()
def test_a_question_that_leaves_no_room_is_cut_and_no_other_is():
    def rows(*texts, **options):
        layer = kt.Preprocessor(bert(), 9, padding="none", truncation="only_second", **options)
        return [" ".join(bert().id_to_token(row)) for row in layer(*texts)["token_ids"]]

    assert rows(["a b c a b c", "a b c a b", "a b c a b c a"], ["on on on on", "on on", "on"]) == [
        "[CLS] a b c [SEP] on on on [SEP]",
        "[CLS] a b c a b [SEP] on [SEP]",
        "[CLS] a b c a b [SEP] on [SEP]",
    ]
    assert rows(["a b c a b"], ["the cat sat on"], stride=2) == [
        "[CLS] a b c [SEP] the cat sat [SEP]",
        "[CLS] a b c [SEP] cat sat on [SEP]",
    ]


@untraced()
def test_one_text_is_paired_with_each_of_a_batch():
    layer, many = kt.Preprocessor(bert()), ["b", "c c"]
    assert plain(layer("a", many)) == plain(layer(["a", "a"], many))
    assert plain(layer(many, "a")) == plain(layer(many, ["a", "a"]))


def test_pairs_of_unequal_count_are_refused_in_a_graph_too():
    layer, texts = kt.Preprocessor(bert()), tf.TensorSpec([None], tf.string)
    traced = tf.function(lambda a, b: layer(a, b), input_signature=[texts, texts])
    with pytest.raises(tf.errors.InvalidArgumentError, match="batch of 2 but.*batch of 1"):
        traced(["a", "b"], ["c"])


def test_a_label_in_the_place_of_the_pair_shows_the_right_map():
    dataset = tf.data.Dataset.from_tensor_slices((["a"], [1]))
    with pytest.raises(TypeError, match=r"`text_pair` holds int32.*label.*lambda text, label"):
        dataset.map(kt.Preprocessor(bert()))
