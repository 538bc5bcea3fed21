import random
import re
from itertools import groupby

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf
import tokenizers
from tokenizers import Regex, decoders

import keras_tok as kt
from keras_tok import spec as s
from references.data import HARD_TEXTS, shared_path
from tests.layers import small
from tests.layers.small import bert, plain

BYTES = [f"<0x{byte:02X}>" for byte in b"A \xc3\xa9\xe4\xbd\xa0\xf0\x9f\x99\x82\xed\xe0\x80\xff"]
PIECES = (
    "<unk> a b ab aa ##a ## ####b . ? ' n't 'm 's do not ▁ ▁▁ ▁a a▁b _ __a__ \\ é 你 \ufffd "
    "a</w> </w> a</w>b < /w> </ w> Ġ Ġa Ã © ä½ ł ðŁ ĻĤ Ġ你 <0x+A> <0xc3> <0xZZ>"
)
TOKENS = [*PIECES.split(), " ", "do not", "' s", "a . b", "\0", *BYTES]
LLAMA = [
    decoders.Replace("▁", " "),
    decoders.ByteFallback(),
    decoders.Fuse(),
    decoders.Strip(" ", 1, 0),
]
CHAINS = {
    "none": None,
    "empty": [],
    "wordpiece": [decoders.WordPiece()],
    "wordpiece_untidy": [decoders.WordPiece("_", cleanup=False)],
    "metaspace": [decoders.Metaspace()],
    "metaspace_never": [decoders.Metaspace(prepend_scheme="never")],
    "suffix": [decoders.BPEDecoder()],
    "byte_level": [decoders.ByteLevel()],
    "llama": LLAMA,
    "bytes_then_metaspace": [decoders.ByteFallback(), decoders.Metaspace()],
    "bytes_then_wordpiece": [decoders.ByteFallback(), decoders.WordPiece()],
    "bytes_then_suffix": [decoders.ByteFallback(), decoders.BPEDecoder()],
    "first_and_last": [decoders.Metaspace(), decoders.BPEDecoder(), decoders.ByteLevel()],
    "strip": [decoders.Strip("b", 0, 1), decoders.Strip("_", 2, 0)],
    "fused_phrase": [decoders.ByteLevel(), decoders.Replace("</w>", " ")],
    "fused_regex": [decoders.Fuse(), decoders.Replace(Regex("a+"), "\\1")],
    "fused_byte_level": [decoders.Fuse(), decoders.ByteLevel()],
}


def chain(name, folder):
    model = tokenizers.models.WordLevel({token: i for i, token in enumerate(TOKENS)}, "<unk>")
    reference = tokenizers.Tokenizer(model)
    reference.add_special_tokens(["<s>"])
    reference.add_tokens(["a b"])
    if CHAINS[name] is not None:
        reference.decoder = decoders.Sequence(CHAINS[name])
    reference.save(str(folder / "tokenizer.json"))
    return kt.Tokenizer.from_file(folder / "tokenizer.json"), reference


def random_rows(ids, count=600, longest=12, seed=0):
    rng = random.Random(seed)
    return [rng.choices(ids, k=rng.randrange(longest)) for _ in range(count)]


def mended(tokens):
    """Spells out each invalid byte as U+FFFD, so that `tokenizers` keeps its valid neighbours."""
    for is_byte, run in groupby(tokens, lambda t: bool(re.fullmatch("<0x[+0-9A-Fa-f]{2}>", t))):
        run = list(run)
        if not is_byte:
            yield from run
            continue
        for character in bytes(int(t[3:5], 16) for t in run).decode(errors="surrogateescape"):
            invalid = "\udc80" <= character <= "\udcff"
            yield from ["\ufffd"] if invalid else [f"<0x{b:02X}>" for b in character.encode()]


@pytest.mark.parametrize("name", CHAINS)
def test_random_ids_decode_as_tokenizers_decodes_them(name, tmp_path):
    tokenizer, reference = chain(name, tmp_path)
    rows = random_rows(range(reference.get_vocab_size()))
    if any(isinstance(step, decoders.ByteFallback) for step in CHAINS[name] or ()):
        rows += random_rows([0, *(TOKENS.index(token) for token in BYTES)], 2000)
        spelled = [list(mended(map(reference.id_to_token, row))) for row in rows]
        pairs = [(row, tokens) for row, tokens in zip(rows, spelled, strict=True) if tokens]
        expected = [reference.decoder.decode(tokens) for _, tokens in pairs]
        assert plain(tokenizer.detokenize([row for row, _ in pairs])) == expected
        return
    for skip in (False, True):
        expected = reference.decode_batch(rows, skip_special_tokens=skip)
        assert plain(tokenizer.detokenize(rows, skip_special_tokens=skip)) == expected


def streamed(stream, ids):
    return [*map(stream.step, ids), stream.flush()]


@pytest.mark.parametrize("name", CHAINS)
def test_a_stream_adds_up_to_the_whole(name, tmp_path):
    tokenizer, reference = chain(name, tmp_path)
    rows = random_rows(range(-1, reference.get_vocab_size()), 8, 90)
    for few in (BYTES, ["▁", " ", "a"], ["<", "/w>", "</", "w>", "a</w>b", "ðŁ", "ĻĤ"]):
        rows += random_rows([TOKENS.index(token) for token in few], 4, 90)
    stream = kt.DecodeStream(tokenizer)
    assert ["".join(streamed(stream, row)) for row in rows] == plain(tokenizer.detokenize(rows))


PROTOS = {
    "usual": {},
    "bytes": {"model_type": "bpe", "byte_fallback": True},
    "keeps_spaces": {"remove_extra_whitespaces": False, "byte_fallback": True},
    "no_prefix": {"add_dummy_prefix": False},
    "neither": {"add_dummy_prefix": False, "remove_extra_whitespaces": False},
    "suffix": {"treat_whitespace_as_suffix": True},
    "symbols": {"user_defined_symbols": "▁▁,<0x41>,a▁b"},
}


def check_against_sentencepiece(proto):
    reference = sentencepiece.SentencePieceProcessor(model_proto=proto)
    tokenizer = kt.SentencePieceTokenizer(proto)
    ids = [i for i in range(len(reference)) if not reference.is_control(i)]
    ids.remove(reference.unk_id())
    spaces = [i for i in ids if reference.id_to_piece(i).strip("▁") in ("", "a", "<0x20>")]
    rows = random_rows(ids) + random_rows(spaces + ids[:2], 200)
    rows += [[i for i in row if i != reference.unk_id()] for row in reference.encode(HARD_TEXTS)]
    expected = [reference.decode(row) for row in rows]
    assert plain(tokenizer.detokenize(rows)) == expected
    with_controls = [[reference.bos_id(), *row, reference.eos_id()] for row in rows]
    assert plain(tokenizer.detokenize(with_controls, skip_special_tokens=True)) == expected

    stream = kt.DecodeStream(tokenizer)
    for row in [*random_rows(ids, 3, 90), [spaces[0]] * 40 + ids[:9] + [spaces[0]] * 40 + ids[-3:]]:
        assert "".join(streamed(stream, row)) == reference.decode(row)


@pytest.mark.parametrize("name", PROTOS)
def test_random_ids_decode_as_sentencepiece_decodes_them(name):
    check_against_sentencepiece(small.proto(**PROTOS[name]))


def test_mistral_decodes_as_sentencepiece_does():
    check_against_sentencepiece(shared_path("public/vocab/mistral/tokenizer.model").read_bytes())


def test_a_denormalizer_rewrites_the_decoded_text(tmp_path):
    (tmp_path / "rules.tsv").write_text("61\t41\n74 68 65\t54 48 45 21\n65 20\t45\n")
    check_against_sentencepiece(small.proto(denormalization_rule_tsv=str(tmp_path / "rules.tsv")))


def test_sentencepiece_prints_special_and_unknown_tokens_by_name():
    tokenizer = kt.SentencePieceTokenizer(small.proto())
    ids = [1, *plain(tokenizer("the cat")), 0, 2]
    assert plain(tokenizer.detokenize(ids)) == "<s> the cat<unk></s>"


@pytest.mark.network
@pytest.mark.parametrize(
    ("name", "repository"),
    [
        ("bert_base_en_uncased", "google-bert/bert-base-uncased"),
        ("roberta_base_en", "FacebookAI/roberta-base"),
    ],
)
def test_presets_decode_as_tokenizers_does(name, repository):
    tokenizer, reference = small.preset(name), small.reference(repository)
    rows = [encoding.ids for encoding in reference.encode_batch(HARD_TEXTS)]
    every_id = list(range(reference.get_vocab_size()))
    rows += [every_id, *random_rows(every_id)]
    expected = reference.decode_batch(rows, skip_special_tokens=False)
    assert plain(tokenizer.detokenize(rows)) == expected


def test_bytes_decode_as_python_does():
    rows = random_rows(list(b"A\0\xc3\xa9\xe4\xbd\xa0\xf0\x9f\x99\x82\xed\xff"))
    expected = [bytes(row).decode(errors="replace") for row in rows]
    assert plain(kt.ByteTokenizer().detokenize(rows)) == expected


def test_every_code_point_decodes_to_itself_and_a_surrogate_to_the_replacement():
    tokenizer = kt.UnicodeCodepointTokenizer(special_tokens=["<s>"])
    expected = re.sub("[\ud800-\udfff]", "\ufffd", "".join(map(chr, range(0x110000)))) + "<s>"
    assert plain(tokenizer.detokenize(np.arange(0x110001))) == expected


@pytest.mark.parametrize(
    ("ids", "text"),
    [
        (6, "cat"),
        ([], ""),
        ([[], []], ["", ""]),
        (np.zeros((0, 3), np.int32), []),
        ([-100, 6, -1, 10], "cats"),
        (np.array([[6, 10]], np.uint16), ["cats"]),
        (tf.constant([[[6], [7]]], tf.int64), [["cat", "sat"]]),
        ([[[6, 10], [7]], []], [["cats", "sat"], []]),
        (tf.ragged.constant([[6, 10], []]), ["cats", ""]),
    ],
)
def test_decoding_takes_one_axis_away(ids, text):
    assert plain(bert().detokenize(ids)) == text


@pytest.mark.parametrize("ids", [[6, 20], [2**32 + 6], [2**70], tf.constant([2**63], tf.uint64)])
def test_an_id_beyond_the_vocabulary_raises(ids):
    with pytest.raises(ValueError, match="out of range"):
        bert().detokenize(ids)


@pytest.mark.parametrize("ids", [[1.5], "cat", [None], [True], tf.constant([1.0])])
def test_what_is_not_an_id_is_refused(ids):
    with pytest.raises(TypeError, match="integer"):
        bert().detokenize(ids)


def test_the_range_check_also_runs_in_a_graph():
    decode = tf.function(bert().detokenize, input_signature=[tf.TensorSpec([None, None], tf.int32)])
    assert plain(decode([[6, 10]])) == ["cats"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="The id 99 is out of range"):
        decode([[6, 99]])


def test_a_strip_that_re2_cannot_count_is_refused_at_load():
    spec = s.Spec(s.WordLevel(("<unk>",)), decoders=(s.DecodeStrip(" ", 5000, 0),))
    with pytest.raises(kt.UnsupportedTokenizerError, match="Strip"):
        kt.Tokenizer(spec)
