"""The tokenizer within a GGUF model."""

import os

import fsspec
import gguf
import pytest
import sentencepiece
import tokenizers
import transformers

import keras_tok as kt
from keras_tok.formats.gguf.splitting import SPLITTINGS
from keras_tok.patterns.classes import check_pattern
from keras_tok.spec import Pattern
from keras_tok.spec.sentencepiece_messages import ModelProto
from references.data import llama_cpp_cases, shared_path
from tests.formats import samples
from tests.formats.kinds import check_survives
from tests.layers.small import plain, untraced

MODEL = samples.byte_level_json()["model"]
TOKENS = [*sorted(MODEL["vocab"], key=MODEL["vocab"].get), "<|eot_id|>", "<é>"]
BYTE_PAIRS = {
    "model": "gpt2",
    "pre": "gpt-2",
    "tokens": TOKENS,
    "token_type": [3, *[1] * (len(TOKENS) - 3), 3, 4],
    "merges": [" ".join(merge) for merge in MODEL["merges"]],
    "bos_token_id": 0,
    "eos_token_id": 0,
    "eot_token_id": len(TOKENS) - 2,
    "add_bos_token": True,
}


def written(path, keys, others=None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    prefixed = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    for key, value in (prefixed | (others or {})).items():
        if value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("name", ["bert-bge", "deepseek-coder", "gpt-2", "llama-spm"])
def test_llama_cpps_own_files_give_its_ids(name):
    tokenizer = kt.Tokenizer.from_file(shared_path(f"public/gguf/ggml-vocab-{name}.gguf"))
    texts, expected = llama_cpp_cases(name)
    with untraced():
        assert plain(tokenizer(texts)) == expected


def test_roles_added_tokens_and_templates_come_from_the_file(tmp_path):
    templates = {"tokenizer.chat_template": "{{ 1 }}", "tokenizer.chat_template.rag": "{{ 2 }}"}
    written(tmp_path / "a.gguf", BYTE_PAIRS, templates | {"llama.context_length": 99})
    tokenizer, last = kt.Tokenizer.from_preset(tmp_path), len(TOKENS) - 1
    assert tokenizer.chat_template == {"default": "{{ 1 }}", "rag": "{{ 2 }}"}
    assert (tokenizer.max_length, tokenizer.stop_token_ids) == (99, [0, last - 1])
    the = MODEL["vocab"]["the"]
    check_survives(tokenizer, ["the<é><|eot_id|>"], [[the, last, last - 1]], ["the<é>"], tmp_path)
    tokenizer.export_to_transformers(tmp_path / "out")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "out").encode("the<é>") == [
        0,
        the,
        last,
    ]


@pytest.mark.parametrize("model", ["llama", "t5"])
def test_pieces_and_scores_give_sentencepieces_ids(model, tmp_path):
    options = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
    proto = samples.proto(**options if model == "llama" else {})
    message = ModelProto.FromString(proto)
    keys = {
        "model": model,
        "tokens": [piece.piece for piece in message.pieces],
        "scores": [piece.score for piece in message.pieces],
        "token_type": [piece.type for piece in message.pieces],
        "precompiled_charsmap": list(message.normalizer_spec.precompiled_charsmap) or None,
        "add_space_prefix": True,
        "remove_extra_whitespaces": True,
    }
    path = written(tmp_path / "no_ending", keys, endianess=gguf.GGUFEndian.BIG)
    texts = [*samples.SENTENCES, "ﬁ  €"]
    with untraced():
        ids = plain(kt.Tokenizer.from_file(path)(texts))
    assert ids == sentencepiece.SentencePieceProcessor(model_proto=proto).encode(texts)


def test_every_splitting_rule_can_be_run():
    for text in {text for rule in SPLITTINGS.values() for text in rule.patterns}:
        check_pattern(Pattern(text, "oniguruma"))
        assert tokenizers.Regex(text)


def test_only_the_head_of_a_large_model_is_read(tmp_path):
    path = written(tmp_path / "m-Q4_K_M-00001-of-00002.gguf", BYTE_PAIRS)
    fsspec.filesystem("memory").pipe("/gguf/m.gguf", path.read_bytes() + bytes(2**20))
    os.truncate(path, 2**36)
    for name in ("m-Q4_K_M-00002-of-00002.gguf", "mmproj-m-f16.gguf", "m-Q8_0.gguf"):
        written(tmp_path / name, {})
    for source in (tmp_path, "memory://gguf"):
        assert kt.Tokenizer.from_preset(source).get_vocabulary() == TOKENS
    written(tmp_path / "other-Q8_0.gguf", {})
    with pytest.raises(ValueError, match="several tokenizers"):
        kt.Tokenizer.from_preset(tmp_path)


@pytest.mark.parametrize(
    ("keys", "others", "cause"),
    [
        (BYTE_PAIRS | {"pre": "superbpe"}, {}, "rule 'superbpe' at tokenizer.ggml.pre"),
        (BYTE_PAIRS | {"model": "rwkv"}, {}, "'rwkv' at tokenizer.ggml.model"),
        ({}, {}, "has no vocabulary. Is it a projector"),
        ({}, {"split.no": 1}, "has no vocabulary.*a later part"),
    ],
)
def test_what_is_not_read_is_refused_by_name(keys, others, cause, tmp_path):
    with pytest.raises(kt.UnsupportedTokenizerError, match=cause):
        kt.Tokenizer.from_file(written(tmp_path / "a.gguf", keys, others))


def test_a_file_without_a_splitting_rule_needs_a_pattern(tmp_path):
    path = written(tmp_path / "a.gguf", BYTE_PAIRS | {"pre": None})
    with pytest.raises(kt.UnsupportedTokenizerError, match="no tokenizer.ggml.pre.*`pattern=`"):
        kt.Tokenizer.from_file(path)
    with untraced():
        for pattern in ("gpt2", "llama-bpe", r"\w+"):
            assert plain(kt.Tokenizer.from_file(path, pattern=pattern)("the")) == [
                TOKENS.index("the")
            ]
        assert len(kt.Tokenizer.from_file(path, pattern=".")("the")) == 3
    with pytest.raises(ValueError, match="leave `pattern` out"):
        kt.Tokenizer.from_file(written(tmp_path / "b.gguf", BYTE_PAIRS), pattern="gpt2")


@pytest.mark.parametrize(
    ("stops", "others"),
    [
        ("<|end|> <|im_end|> <|eom_id|> <|fim_pad|> <|file_sep|>", "<|user|>"),
        ("<|return|> <|call|>", "<|end|>"),
        ("<turn|> <|tool_response>", "</s>"),
    ],
)
def test_generation_stops_where_llama_cpp_does(stops, others, tmp_path):
    more = f"{stops} {others}".split()
    keys = {"tokens": TOKENS + more, "token_type": BYTE_PAIRS["token_type"] + [3] * len(more)}
    tokenizer = kt.Tokenizer.from_file(written(tmp_path / "a.gguf", BYTE_PAIRS | keys))
    assert tokenizer.id_to_token(tokenizer.stop_token_ids) == [
        TOKENS[0],
        "<|eot_id|>",
        *stops.split(),
    ]


def test_a_file_that_is_cut_anywhere_is_called_so(tmp_path):
    path = written(tmp_path / "a.gguf", BYTE_PAIRS)
    for size in range(path.stat().st_size - 1, 3, -97):
        os.truncate(path, size)
        with pytest.raises(ValueError, match="a.gguf: this GGUF file is cut off"):
            kt.Tokenizer.from_file(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("model.safetensors", b'(\0\0\0\0\0\0\0{"a": 1}'),
        ("model.bin", b"tjgg\3\0\0\0"),
        ("config.json", {"model_type": "bert", "model": "a"}),
        ("a.json", ["a", "b"]),
    ],
)
def test_a_file_of_another_kind_is_not_called_damaged(name, content, tmp_path):
    with pytest.raises(kt.UnsupportedTokenizerError, match="of no kind that is read here"):
        kt.Tokenizer.from_file(samples.file_with(tmp_path, name, content))
