"""Vocabularies on which the guess is often wrong, so that the check has to find every fault."""

import base64
import itertools
import random
from unittest import mock

import pytest
import sentencepiece
import tiktoken
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

import keras_tok as kt
from keras_tok.graph.encode.algorithms.bpe import algorithm
from keras_tok.spec import sentencepiece_messages as pb
from tests.layers.small import untraced
from tests.random_text import SEED_FACTOR, first_difference

SEEDS = range(12 * SEED_FACTOR)


def words(rng, letters):
    short = ["".join(each) for n in range(6) for each in itertools.product(letters, repeat=n)]
    return short + ["".join(rng.choices(letters, k=rng.randint(6, 30))) for _ in range(500)]


def random_merges(rng, symbols, join=str.__add__, fits=lambda left, right: True):
    """Merges of earlier tokens. Half the time, some rank before the merges that they build on."""
    tokens, merges = list(symbols), []
    while len(merges) < 40:
        left, right = (min(rng.choices(tokens, k=3), key=len) for _ in range(2))
        if fits(left, right) and (left, right) not in merges:
            merges.append((left, right))
            tokens.append(join(left, right))
    if rng.random() < 0.5:
        rng.shuffle(merges)
    return list(dict.fromkeys(tokens)), merges


def assert_alike(tokenizer, texts, expected):
    with untraced():
        assert first_difference(texts, tokenizer(texts).to_list(), expected) is None
        ids, starts, ends = tokenizer.tokenize_with_offsets(texts, unit="char")
        with mock.patch.object(algorithm, "FEW_BYTES", 10**9):  # the way of a short text
            at_once = tokenizer.tokenize_with_offsets(texts, unit="char")
    assert ids.to_list() == expected
    assert [each.to_list() for each in at_once] == [expected, starts.to_list(), ends.to_list()]
    return starts.to_list(), ends.to_list()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_merges_give_the_ids_and_spans_of_tokenizers(seed, tmp_path):
    rng = random.Random(seed)
    prefix, suffix = [("", ""), ("##", ""), ("", "</w>"), ("##", "</w>")][seed % 4]
    symbols = {a + letter + b for a in ("", prefix) for letter in "aé\0" for b in ("", suffix)}
    tokens, merges = random_merges(
        rng,
        sorted(symbols - {"\0"} if seed % 3 else symbols),
        join=lambda left, right: left + right.removeprefix(prefix),
        fits=lambda left, right: right.startswith(prefix) and not left.endswith("</w>"),
    )
    affixes = {"continuing_subword_prefix": prefix, "end_of_word_suffix": suffix}
    vocabulary = {token: index for index, token in enumerate(["<unk>", *tokens])}
    affixes = {name: affix for name, affix in affixes.items() if affix}
    reference = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", **affixes))
    reference.save(str(tmp_path / "tokenizer.json"))
    texts = words(rng, "aé") + words(rng, "aé\0中")
    expected = reference.encode_batch(texts)
    tokenizer = kt.Tokenizer.from_file(tmp_path / "tokenizer.json")
    starts, ends = assert_alike(tokenizer, texts, [each.ids for each in expected])
    spans = [list(zip(*row, strict=True)) for row in zip(starts, ends, strict=True)]
    assert first_difference(texts, spans, [each.offsets for each in expected]) is None


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_random_ranks_give_the_ids_of_tiktoken(seed, tmp_path):
    rng = random.Random(seed)
    tokens, _ = random_merges(rng, [b"a", b"b", b"\xc3", b"\xa9"], join=bytes.__add__)
    longer = rng.sample(tokens[4:], len(tokens) - 4)
    ranks = {raw: rank for rank, raw in enumerate([*(bytes([b]) for b in range(256)), *longer])}
    lines = [b"%s %d\n" % (base64.b64encode(raw), rank) for raw, rank in ranks.items()]
    (tmp_path / "ranks.tiktoken").write_bytes(b"".join(lines))
    reference = tiktoken.Encoding("", pat_str=r"\S+", mergeable_ranks=ranks, special_tokens={})
    texts = words(rng, "abé")
    tokenizer = kt.Tokenizer.from_file(tmp_path / "ranks.tiktoken", pattern=r"\S+")
    assert_alike(tokenizer, texts, list(map(reference.encode_ordinary, texts)))


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_pieces_of_equal_score_merge_as_in_sentencepiece(seed):
    rng = random.Random(seed)
    message = pb.ModelProto()
    message.trainer_spec.model_type, message.normalizer_spec.name = pb.TrainerSpec.BPE, "identity"
    message.pieces.add(piece="<unk>", type=pb.Piece.UNKNOWN)
    for token in random_merges(rng, "ab▁")[0]:
        message.pieces.add(piece=token, score=-rng.randrange(4))
    proto, texts = message.SerializeToString(), words(rng, "ab ?")
    expected = sentencepiece.SentencePieceProcessor(model_proto=proto).encode(texts)
    assert_alike(kt.SentencePieceTokenizer(proto), texts, expected)


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize("unknown", ["<unk>", None])
@pytest.mark.filterwarnings("ignore:The BPE vocabulary has no unknown token")
def test_bytes_that_a_byte_level_vocabulary_lacks(unknown, fuse, tmp_path):
    tokens, merges = random_merges(random.Random(0), "aÃ¸")  # of "é" and "中", one byte each
    vocabulary = {token: index for index, token in enumerate(["<unk>", *tokens])}
    reference = Tokenizer(models.BPE(vocabulary, merges, unk_token=unknown, fuse_unk=fuse))
    reference.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    reference.save(str(tmp_path / "tokenizer.json"))
    texts = words(random.Random(0), "aé中ø")
    expected = [each.ids for each in reference.encode_batch(texts)]
    assert_alike(kt.Tokenizer.from_file(tmp_path / "tokenizer.json"), texts, expected)


@pytest.mark.parametrize("way", ["replace", "prepend and replace", "always", "first", "never"])
@pytest.mark.parametrize("fallback", [False, True])
def test_each_way_to_write_space_marks_gives_the_references_ids(way, fallback, tmp_path):
    rng = random.Random(0)
    tokens, merges = random_merges(
        rng, "ab▁", fits=lambda left, right: "▁" not in (left + right).lstrip("▁")
    )
    # No text yields a token with a real space, since each space has become a mark.
    tokens += [" ", " a", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocabulary = {token: index for index, token in enumerate(["<unk>", *tokens])}
    model = models.BPE(vocabulary, [(" ", "a"), *merges], unk_token="<unk>", byte_fallback=fallback)
    reference = Tokenizer(model)
    reference.add_special_tokens(["<s>"])
    if "replace" in way:
        prepend = [normalizers.Prepend("▁")] * ("prepend" in way)
        reference.normalizer = normalizers.Sequence([*prepend, normalizers.Replace(" ", "▁")])
    else:
        reference.pre_tokenizer = pre_tokenizers.Metaspace("▁", way, split=False)
    reference.save(str(tmp_path / "tokenizer.json"))
    texts = words(rng, ["a", "b", " ", "▁"]) + words(rng, ["é", " ", "<s>"])
    tokenizer = kt.Tokenizer.from_file(tmp_path / "tokenizer.json")
    assert_alike(tokenizer, texts, [each.ids for each in reference.encode_batch(texts)])


@pytest.mark.parametrize("model", [pb.TrainerSpec.BPE, pb.TrainerSpec.UNIGRAM])
@pytest.mark.parametrize("is_control", [False, True])
def test_a_mark_that_is_no_piece_falls_back_to_its_own_bytes(model, is_control):
    rng = random.Random(0)
    message, piece = pb.ModelProto(), pb.Piece
    message.trainer_spec.model_type, message.normalizer_spec.name = model, "identity"
    message.trainer_spec.byte_fallback = True
    message.pieces.add(piece="<unk>", type=piece.UNKNOWN)
    for byte in range(256):
        message.pieces.add(piece=f"<0x{byte:02X}>", type=piece.BYTE)
    if is_control:
        message.pieces.add(piece="▁", type=piece.CONTROL)
    for rank, token in enumerate(random_merges(rng, "ab")[0]):
        message.pieces.add(piece=token, score=-rank)
    proto, texts = message.SerializeToString(), words(rng, "ab ▁")
    expected = sentencepiece.SentencePieceProcessor(model_proto=proto).encode(texts)
    assert_alike(kt.SentencePieceTokenizer(proto), texts, expected)
