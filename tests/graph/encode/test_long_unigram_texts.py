"""Far into a text, float32 hides the difference between a good path and the best one."""

import itertools
import random
from functools import cache

import pytest
import sentencepiece
import tensorflow as tf

import keras_tok as kt
from keras_tok.spec import sentencepiece_messages as pb
from tests.formats import samples

ROUNDING = 2**-7  # of a float32 near 100,000, where `sentencepiece` sets its score back


@cache
def proto():
    """Pieces whose scores are close to their letters' sum, so that many paths are nearly equal."""
    rng = random.Random(0)
    texts = ["".join(each) for n in (1, 2, 3) for each in itertools.product("ACG中▁", repeat=n)]
    scores = {text: -8 * len(text) + rng.random() for text in texts}
    scores |= {"-" * n: -9 - n / 7 for n in (1, 2, 3, 5, 7)} | {">": -14, "--->": -9.5}
    message = pb.ModelProto()
    message.normalizer_spec.name = "identity"
    message.pieces.add(piece="<unk>", type=pb.Piece.UNKNOWN)
    for text, score in scores.items():
        message.pieces.add(piece=text, score=score)
    return message.SerializeToString()


@cache
def tokenizer():
    return kt.SentencePieceTokenizer(proto())


def drawn(letters, count):
    return "".join(random.Random(count).choices(letters, k=count))


def losses(ids, expected, library):
    """For each stretch in which two paths differ, how much worse the first is for each token."""

    def scores_at_edges(path):
        pieces = library.id_to_piece(path)
        edges = itertools.accumulate(map(len, pieces), initial=0)
        totals = itertools.accumulate(map(library.get_score, path), initial=0)
        return dict(zip(edges, enumerate(totals), strict=True))

    ours, theirs = scores_at_edges(ids), scores_at_edges(expected)
    return [
        (theirs[b][1] - theirs[a][1] - ours[b][1] + ours[a][1]) / (ours[b][0] - ours[a][0])
        for a, b in itertools.pairwise(sorted(ours.keys() & theirs.keys()))
    ]


@pytest.mark.parametrize("letters", ["ACG", "中A", "ACG ", "AC?"])
def test_a_long_text_differs_from_sentencepiece_only_at_ties(letters):
    library = sentencepiece.SentencePieceProcessor(model_proto=proto())
    texts = [drawn(letters, 200_000), "", drawn(letters, 12_000), drawn(letters, 30_000)]
    rows, expected = tokenizer()(texts).to_list(), library.encode(texts)
    assert rows[1:3] == expected[1:3]  # these never reach the score
    for ids, right in zip(rows, expected, strict=True):
        assert library.decode(ids) == library.decode(right)
        assert max(losses(ids, right, library), default=0) <= ROUNDING
    assert tokenizer()(texts[3]).numpy().tolist() == rows[3]


@pytest.mark.parametrize("count", range(500_000, 500_004))
@pytest.mark.parametrize("end", ["", ">"])
def test_a_long_run_has_no_more_odd_pieces_than_it_needs(count, end):
    library = sentencepiece.SentencePieceProcessor(model_proto=proto())
    text = "-" * count + end
    assert sorted(tokenizer()(text).numpy().tolist()) == sorted(library.encode(text))


def test_offsets_do_not_change_the_ids_of_a_long_text():
    text = drawn("AC中", 40_000)
    ids, _, ends = tokenizer().tokenize_with_offsets(text, unit="char")
    assert ids.numpy().tolist() == tokenizer()(text).numpy().tolist()
    assert ends[-1] == len(text)


def test_a_long_text_is_sampled_in_parts_and_one_without_a_space_has_a_limit():
    sampler = kt.SentencePieceTokenizer(samples.proto()).with_sampling(alpha=0.1)
    texts = ["", " ".join(["the cat sat on the mat"] * 1000), "the", ""]
    ids, starts, ends = sampler.tokenize_with_offsets(texts, training=True)
    assert sampler.decode(ids) == texts
    assert ends[1][-1] == len(texts[1]) and starts[2][0] == 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot cut at a space.*1048576"):
        sampler("a" * 2**20, training=True)
