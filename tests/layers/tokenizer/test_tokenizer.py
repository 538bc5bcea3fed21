from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_tok as kt
from references.data import HARD_TEXTS
from tests.layers import small
from tests.layers.small import bert, new_bert, plain, untraced

TEXTS = ["The cats", "", "hello"]
ROWS = [[5, 6, 10], [], [13]]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        np.array,
        lambda texts: np.array(texts, object),
        lambda texts: np.array(texts, "S"),
        lambda texts: [text.encode() for text in texts],
        lambda texts: [tf.constant(text) for text in texts],
        lambda texts: list(np.array(texts)),
        lambda texts: pd.Series(texts, index=[7, 8, 9]),
        lambda texts: pd.array(texts, "string"),
        tf.constant,
        tf.Variable,
    ],
)
def test_every_kind_of_batch_gives_ragged_int32_ids(convert):
    ids = bert()(convert(TEXTS))
    assert isinstance(ids, tf.RaggedTensor) and ids.dtype == tf.int32
    assert ids.to_list() == ROWS


@pytest.mark.parametrize(
    "text", ["The cats", b"The cats", np.str_("The cats"), np.array("The cats")]
)
def test_one_text_gives_a_vector(text):
    ids = bert().tokenize(text)
    assert isinstance(ids, tf.Tensor) and plain(ids) == [5, 6, 10]


NESTED = [
    ("cats", [6, 10], [6, 10, 0]),
    ([], [], []),
    ([[], []], [[], []], [[], []]),
    (
        [["a", "b c"], ["", "cats"]],
        [[[17], [18, 19]], [[], [6, 10]]],
        [[[17, 0, 0], [18, 19, 0]], [[0, 0, 0], [6, 10, 0]]],
    ),
    (
        [["a b c a"], [], ["b", "c"]],
        [[[17, 18, 19, 17]], [], [[18], [19]]],
        [[[17, 18, 19]], [], [[18, 0, 0], [19, 0, 0]]],
    ),
    ([[["a"], ["b"]]], [[[[17]], [[18]]]], [[[[17, 0, 0]], [[18, 0, 0]]]]),
]


@pytest.mark.parametrize(("text", "ragged", "dense"), NESTED)
def test_any_rank_gains_one_axis_with_the_same_type_in_a_graph(text, ragged, dense):
    tensor = tf.ragged.constant(text, tf.string)
    if isinstance(tensor, tf.RaggedTensor) and len(set(tensor.row_lengths().numpy())) == 1:
        tensor = tensor.to_tensor()
    for tokenizer, expected in ((bert(), ragged), (bert(sequence_length=3), dense)):
        eager, traced = tokenizer(text), tf.function(tokenizer.tokenize)(tensor)
        assert plain(eager) == plain(traced) == expected
        assert type(eager) is type(traced) and eager.shape == traced.shape


def test_ragged_text_keeps_its_uniform_inner_axis():
    text = tf.ragged.constant([[["a", "b"]], []], ragged_rank=1, row_splits_dtype=tf.int32)
    assert plain(bert()(text)) == [[[[17], [18]]], []]
    assert plain(bert().detokenize(bert(sequence_length=1)(text))) == [[["a", "b"]], []]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "`text` is None, not a string"),
        (3, "`text` is the int 3"),
        (["a", 1.5], r"`text\[1\]` is the float 1.5"),
        ([["a"], ["b", None]], r"`text\[1\]\[1\]` is None"),
        (pd.Series(["a", None]), r"`text\[1\]` is"),
        (np.arange(3), r"`text\[0\]` is the int 0"),
        (tf.constant([1.0]), "`text` holds float32, not strings"),
        ({"text": "a"}, "`text` is the dict"),
        (iter(["a"]), "`text` is the list_iterator"),
    ],
)
def test_what_is_not_text_is_refused_by_place(text, message):
    with pytest.raises(TypeError, match=message):
        bert()(text)


def test_a_dataset_with_labels_shows_the_right_map():
    with pytest.raises(TypeError, match="3 were given.*lambda x, label"):
        tf.data.Dataset.from_tensors(("a", 1)).map(bert())


def test_unevenly_nested_lists_are_refused():
    with pytest.raises(ValueError, match=r"`text\[1\]` is a list, but `text\[0\]` is not"):
        bert()(["a", ["b"]])


def test_text_of_unknown_rank_says_how_to_give_it_one():
    with pytest.raises(ValueError, match="ensure_shape"):
        tf.function(bert().tokenize).get_concrete_function(tf.TensorSpec(None, tf.string))


def test_invalid_utf8_and_lone_surrogates_are_replaced():
    tokenizer = small.gpt2()
    decoded = tokenizer.detokenize(tokenizer([b"a\xffb", "a\0b\0", "\ud800"]))
    assert plain(decoded) == ["a\ufffdb", "a\0b\0", "\ufffd" * 3]


def test_a_refusal_in_the_graph_is_one_sentence_under_either_error_type():
    tokenizer = new_bert(errors="strict", max_text_bytes=10)
    with pytest.raises(ValueError, match=r"(?is)row 1\b.*UTF-8|UTF-8.*row 1\b") as caught:
        tokenizer(["a", b"\xff"])
    assert "\n" not in str(caught.value)
    with pytest.raises(tf.errors.InvalidArgumentError, match="max_text_bytes"):
        tokenizer(["a" * 11])


def test_new_batch_sizes_and_ranks_do_not_retrace():
    tokenizer = new_bert()
    for text in ("a", ["a"], ["a", "b"], [["a"] * 5], []):
        tokenizer(text)
    assert len(tokenizer._engine._traces._functions) == 1


@untraced()
def test_padding_falls_back_to_the_end_id_and_then_to_zero():
    gpt2 = kt.models.GPT2Tokenizer(
        *small.byte_pair_files(), sequence_length=2, output_dtype=tf.int64
    )
    assert plain(gpt2([""])) == [[5, 5]] and gpt2("").dtype == tf.int64
    assert plain(kt.ByteTokenizer(sequence_length=3)("a")) == [97, 0, 0]


@untraced()
def test_added_start_and_end_ids_have_empty_spans_and_no_place_in_a_preprocessor():
    tokenizer = kt.SentencePieceTokenizer(small.proto(), add_bos=True, add_eos=True)
    bare = plain(kt.SentencePieceTokenizer(small.proto())("café"))
    ids, starts, ends = plain(tokenizer.tokenize_with_offsets(["café", ""], unit="char"))
    assert ids == plain(tokenizer(["café", ""])) == [[1, *bare, 2], [1, 2]]
    assert (starts[0][0], ends[0][0], starts[0][-1], ends[0][-1]) == (0, 0, 4, 4)
    assert plain(kt.Preprocessor(tokenizer)("café")["token_ids"]) == bare


@untraced()
def test_offsets_take_the_shape_of_the_ids():
    assert plain(bert().tokenize_with_offsets("é cats")) == [[1, 6, 10], [0, 3, 6], [2, 6, 7]]
    dense = bert(sequence_length=3).tokenize_with_offsets(["é a"], unit="char")
    assert plain(dense) == [[[1, 17, 0]], [[0, 2, 0]], [[1, 3, 0]]]


def test_vocabulary_members_are_python_values():
    tokenizer = bert()
    assert tokenizer.get_vocabulary() == small.WORDS.split()
    assert tokenizer.vocabulary_size() == 20
    assert tokenizer.token_to_id("##s") == 10
    assert tokenizer.id_to_token(np.int32(10)) == tokenizer.id_to_token(tf.constant(10)) == "##s"
    assert tokenizer.special_tokens == ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    assert tokenizer.special_token_ids == [0, 1, 2, 3, 4]
    roles = ("pad", "unknown", "cls", "sep", "mask", "start", "end")
    assert [getattr(tokenizer, f"{role}_token_id") for role in roles] == [0, 1, 2, 3, 4, 2, 3]
    assert (small.gpt2().mask_token, small.gpt2().mask_token_id) == (None, None)


def test_an_unknown_token_or_id_is_named():
    with pytest.raises(ValueError, match=r"'\[MASC\]'.*Did you mean '\[MASK\]'"):
        bert().token_to_id("[MASC]")
    for index in (-1, 20):
        with pytest.raises(ValueError, match=f"id {index} is out of range.*0 to 19"):
            bert().id_to_token(index)


@untraced()
def test_with_tokens_gives_a_new_tokenizer_with_the_same_options():
    tokenizer = bert(sequence_length=3)
    larger = tokenizer.with_tokens(["<new>", kt.AddedToken("<flag>"), "[SEP]"])
    assert type(larger) is type(tokenizer) and tokenizer.vocabulary_size() == 20
    assert plain(larger("a<new><flag>")) == [17, 20, 21]
    assert plain(larger.detokenize([20, 21, 3], skip_special_tokens=True)) == "<new>"


@pytest.mark.parametrize(
    "option",
    [
        {"sequence_length": 0},
        {"sequence_length": "8"},
        {"output_dtype": "float32"},
        {"errors": "ignore"},
        {"max_text_bytes": -1},
        {"special_tokens_in_strings": "no"},
        {"dtype": "int64"},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises((TypeError, ValueError), match=f"`{next(iter(option))}`"):
        new_bert(**option)


def test_the_base_class_points_to_its_loaders():
    with pytest.raises(TypeError, match="from_preset"):
        kt.Tokenizer("bert_base_en")


def test_repr_tells_what_the_tokenizer_is():
    assert repr(new_bert(name="words")) == (
        "<BertTokenizer name=words, model=WordPiece, vocabulary_size=20, special_tokens="
        "['[PAD]', '[UNK]', '[CLS]', '[SEP]', '[MASK]'], sequence_length=None>"
    )
    assert repr(kt.Preprocessor(bert(), 8, stride=2, name="windows")) == (
        "<Preprocessor name=windows, tokenizer=BertTokenizer, sequence_length=8, stride=2>"
    )


@pytest.mark.parametrize("kind", ["wordpiece", "byte_pair"])
def test_eight_threads_on_a_new_layer_get_what_one_thread_gets(kind):
    known = small.of_kind(kind)
    fresh = known.with_tokens([])

    def work(tokenizer, start):
        ids = tokenizer(HARD_TEXTS[start::7])
        return plain([ids, tokenizer.detokenize(ids)])

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda start: work(fresh, start), range(32)))
    assert results == [work(known, start) for start in range(32)]
