import pickle

import pytest
import sentencepiece
import tiktoken
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import keras_tok as kt
from keras_tok.formats.sentencepiece_model import read_proto
from tests.formats import samples
from tests.formats.samples import TEXTS, file_with


def changed(change):
    message = ModelProto.FromString(samples.proto())
    change(message)
    return message.SerializeToString()


def cut_charsmap(message):
    message.normalizer_spec.precompiled_charsmap = message.normalizer_spec.precompiled_charsmap[
        :-9000
    ]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: samples.proto()[:-1000], "cut off"),
        (lambda: changed(lambda message: message.ClearField("normalizer_spec")), "cut off"),
        (lambda: b"[PAD]\n[UNK]\n", "not a SentencePiece model"),
        (lambda: changed(lambda message: message.pieces.pop(0)), "unk is not defined"),
        (lambda: changed(lambda message: message.pieces.add(piece="a")), "already defined"),
        (lambda: changed(lambda m: m.pieces.add(piece="zz", score=float("nan"))), "is damaged"),
        (lambda: changed(cut_charsmap), "character map is cut off or damaged"),
    ],
)
def test_a_damaged_model_is_refused_before_an_op_sees_it(damage, cause, tmp_path):
    with pytest.raises(ValueError, match=f"spiece.model: .*{cause}"):
        read_proto(file_with(tmp_path, "spiece.model", damage()))


def test_a_model_file_gives_the_ids_of_sentencepiece_and_its_ends_on_request(tmp_path):
    path = file_with(tmp_path, "any.model", samples.proto())
    tokenizer = kt.Tokenizer.from_file(path, add_bos=True, add_eos=True)
    texts = [*TEXTS, "<s> a </s> <unk>"]
    reference = sentencepiece.SentencePieceProcessor(model_file=str(path))
    assert type(tokenizer) is kt.SentencePieceTokenizer
    assert tokenizer(texts).to_list() == reference.encode(texts, add_bos=True, add_eos=True)


def test_asking_for_a_start_token_that_the_model_lacks_is_an_error():
    with pytest.raises(ValueError, match="`add_bos` is True, but this model has no start token"):
        kt.SentencePieceTokenizer(samples.proto(bos_id=-1), add_bos=True)


def test_a_tiktoken_file_gives_the_ids_of_tiktoken_whatever_its_name(tmp_path):
    pattern, special = r" ?\p{L}+|\p{N}{1,2}|\s", {"<|endoftext|>": 300}
    path = file_with(tmp_path, "tokenizer.model", samples.tiktoken_file())
    tokenizer = kt.Tokenizer.from_file(path, pattern=pattern, special_tokens=special)
    reference = tiktoken.Encoding(
        "small", pat_str=pattern, mergeable_ranks=samples.ranks(), special_tokens=special
    )
    assert tokenizer(TEXTS).to_list() == reference.encode_batch(TEXTS, allowed_special="all")
    assert tokenizer.vocabulary_size() == 301


@pytest.mark.parametrize(
    ("edit", "pattern", "cause"),
    [
        (str, None, "do not say how text is split"),
        (str, "cl100k_base", "'cl100k_base' is no known pattern"),
        (str, r"(?<=a)b", "pattern: .*cannot run exactly"),
        (lambda text: text[:-5], "gpt2", "line 262: .*cut off"),
        (lambda text: text[: text.index("QQ== 65")], "gpt2", "byte 0x41 has no rank"),
    ],
)
def test_a_tiktoken_file_that_cannot_be_followed_says_why(edit, pattern, cause, tmp_path):
    path = file_with(tmp_path, "small.tiktoken", edit(samples.tiktoken_file()))
    with pytest.raises(ValueError, match=cause):
        kt.Tokenizer.from_file(path, pattern=pattern)


def test_a_tiktoken_file_cut_inside_its_last_rank_names_the_line(tmp_path):
    (tmp_path / "a.tiktoken").write_text("YQ== 1\nYg== 2\nYw== 1")
    with pytest.raises(ValueError, match="line 3: .*a new rank.*cut off"):
        kt.Tokenizer.from_file(tmp_path / "a.tiktoken", pattern="gpt2")


def test_a_tiktoken_file_may_end_with_an_empty_token_as_whispers_does(tmp_path):
    path = file_with(tmp_path, "a.tiktoken", samples.tiktoken_file() + "= 262\n")
    tokenizer = kt.Tokenizer.from_file(path, pattern="gpt2", end_token="<|endoftext|>")
    assert tokenizer("the<|endoftext|>").numpy().tolist() == [257, 263]
    assert tokenizer.decode([257, 262]) == "the"


def test_two_special_tokens_may_share_an_id_as_in_o200k_harmony(tmp_path):
    path = file_with(tmp_path, "a.tiktoken", samples.tiktoken_file())
    special = {"<|a|>": 300, "<|b|>": 300, "<|c|>": 301}
    tokenizer = kt.Tokenizer.from_file(path, pattern="gpt2", special_tokens=special)
    for made in (tokenizer, pickle.loads(pickle.dumps(tokenizer))):
        assert made("<|b|><|a|><|c|>").numpy().tolist() == [300, 300, 301]
        assert made.decode([300]) == "<|a|>"
    with pytest.warns(UserWarning, match="shares its id"):
        tokenizer.export_to_transformers(tmp_path)
    assert kt.Tokenizer.from_preset(tmp_path).token_to_id("<|c|>") == 301
