"""Rare work is skipped for a whole batch, so a text's result must not depend on its neighbours."""

import random

import pytest
import tensorflow as tf
from tokenizers import Tokenizer, models
from tokenizers import pre_tokenizers as pre

import keras_tok as kt
from keras_tok.graph.tensors.parts import Parts
from keras_tok.graph.tensors.texts import Spans, Texts, contains
from tests.layers.small import untraced

PLAIN = ["", " ", "a", "ab  b\ta", "a?b"]
RARE = ["a▁b", "▁a ▁▁b▁", "a\0b \0", "<s>a <s>", "b" * 10_000]


@pytest.fixture(params=[True, False], ids=["split", "unsplit"])
def like_t5(request, tmp_path):
    pieces = [("<unk>", 0), ("▁", -2), ("a", -3), ("b", -3), ("▁a", -1), ("a▁", -1), ("\0b", -1)]
    reference = Tokenizer(models.Unigram(pieces, 0))
    reference.add_special_tokens(["<s>"])
    metaspace = pre.Metaspace(split=request.param)
    reference.pre_tokenizer = pre.Sequence([pre.WhitespaceSplit(), metaspace])
    reference.save(str(tmp_path / "tokenizer.json"))
    return kt.Tokenizer.from_file(tmp_path / "tokenizer.json"), reference


def test_plain_texts_are_alike_with_and_without_a_rare_one(like_t5):
    tokenizer, reference = like_t5
    with untraced():
        alone = [column.to_list() for column in tokenizer.tokenize_with_offsets(PLAIN)]
        assert alone[0] == [each.ids for each in reference.encode_batch(PLAIN)]
        for text in RARE:
            expected = [*alone[0], reference.encode(text).ids]
            assert tokenizer([*PLAIN, text]).to_list() == expected
            together = tokenizer.tokenize_with_offsets([*PLAIN, text])
            assert [column[:-1].to_list() for column in together] == alone


def test_high_scores_are_searched_alike_beside_a_nul(tmp_path):
    rng = random.Random(1)
    pieces = ["a", "b", "ab", "ba", "aa", "aba", "bb"]
    scored = [(piece, 100 * len(piece) * (1 + rng.random() * 1e-4)) for piece in pieces]
    Tokenizer(models.Unigram([("<unk>", 0), *scored], 0)).save(str(tmp_path / "tokenizer.json"))
    tokenizer = kt.Tokenizer.from_file(tmp_path / "tokenizer.json")
    text = "".join(rng.choices("ab", k=8000))
    assert tokenizer([text]).to_list()[0] == tokenizer([text, "\0"]).to_list()[0]


def test_branches_stay_whole_and_the_callers_executor_is_left_alone():
    tokenizer, v1 = kt.ByteTokenizer(), tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        texts, ran = v1.placeholder(tf.string, [None]), v1.RunMetadata()
        ids = tokenizer(texts).values
        theirs = tf.cond(tf.size(ids) > 1, lambda: ids + 1, lambda: ids - 1, name="theirs")
        session.run(theirs, {texts: ["a"]}, v1.RunOptions(output_partition_graphs=True), ran)
    nodes = [node for graph in ran.partition_graphs for node in graph.node]
    assert {node.name.split("/")[0] for node in nodes if node.op == "Switch"} == {"theirs"}
    assert any(node.op in ("If", "StatelessIf") for node in nodes)


def test_contains_reads_past_nul_and_newlines():
    strings = tf.constant(["", "é", "a\0\né", "e\u0301"])
    assert contains(strings, "é|x").numpy().tolist() == [False, True, True, False]


def test_parts_are_the_same_from_an_expression_and_from_spans():
    strings = tf.constant(["a<s>", "", "<s><s>b"])
    spans = Spans(tf.constant([1, 4, 7]), tf.constant([4, 7, 10]))
    for parts in Parts.matching(strings, "<s>"), Parts.cut_at(strings, spans):
        assert b"|".join(parts.strings.numpy()) == b"a|<s>||||<s>||<s>|b"
        assert parts.rows.numpy().tolist() == [0, 0, 0, 1, 2, 2, 2, 2, 2]
        assert parts.places.numpy().tolist() == [1, 5, 7]
        assert tf.stack(parts.spans()).numpy().tolist() == [[1, 4, 7], [4, 7, 10]]


def test_a_changed_part_comes_from_its_whole_match():
    source = Texts.tracked(tf.constant(["abbc", "bb"]))
    parts = Parts.matching(source.strings, "bb")
    results = tf.constant(["x", "bb"])
    texts = parts.rejoined(source, source._replace(strings=parts.strings), results)
    assert texts.strings.numpy().tolist() == [b"axc", b"bb"]
    assert texts.alignments.numpy().tolist() == [[0, 1], [1, 3], [3, 4], [0, 1], [1, 2]]
