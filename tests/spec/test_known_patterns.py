"""The named split patterns, against those in tiktoken's own source."""

import base64

import pytest
import tiktoken
from tiktoken_ext import openai_public

import keras_tok as kt
from references.data import HARD_TEXTS
from tests.formats.samples import file_with
from tests.random_text import first_difference, random_texts

TEXTS = [*HARD_TEXTS, *random_texts(3, 600, extra=["'S", "'ll", "1234", "\r\n", " \n ", "/", "aB"])]
# These two are as their models' tokenizer.json files have them.
_LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PUBLISHED = {"llama3": _LLAMA3, "qwen2": _LLAMA3.replace("{1,3}", "")}
IN_TIKTOKEN = {"gpt2": "r50k_base", "cl100k": "cl100k_base", "o200k": "o200k_base"}


@pytest.mark.parametrize("name", [*IN_TIKTOKEN, *PUBLISHED])
def test_a_named_pattern_splits_as_its_original(name, monkeypatch, tmp_path):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})  # no download
    pattern = PUBLISHED.get(name) or getattr(openai_public, IN_TIKTOKEN[name])()["pat_str"]
    # With every short run of bytes as a token, a cut in another place gives other ids.
    raw = [text.encode() for text in TEXTS]
    runs = {text[at : at + size] for text in raw for at in range(len(text)) for size in (2, 3)}
    tokens = sorted(runs | {bytes([byte]) for byte in range(256)}, key=lambda run: (len(run), run))
    ranks = {token: rank for rank, token in enumerate(tokens)}
    lines = "".join(f"{base64.b64encode(token).decode()} {rank}\n" for token, rank in ranks.items())
    ours = kt.Tokenizer.from_file(file_with(tmp_path, "a.tiktoken", lines), pattern=name)
    reference = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    assert first_difference(TEXTS, ours(TEXTS).to_list(), reference.encode_batch(TEXTS)) is None
