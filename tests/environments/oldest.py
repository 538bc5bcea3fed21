"""The presets on the oldest versions. `scripts/test-oldest` runs these, with some main tests."""

import tomllib
from importlib.metadata import version

import pytest

from references.data import HARD_CASES, HARD_TEXTS, ROOT
from tests.layers import small

PRESETS = [
    "bert_base_en_uncased",
    "gpt2_base_en",
    "xlm_roberta_base_multi",
    "albert_base_en_uncased",
]


@pytest.mark.parametrize("package", ["tensorflow", "tensorflow-text", "keras"])
def test_this_is_the_oldest_version_that_the_package_claims(package):
    claims = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    release = ".".join(version(package).split(".")[:2])
    assert f"{package}>={release}" in [claim.split(",")[0] for claim in claims]


@pytest.mark.parametrize("name", PRESETS)
def test_presets_give_the_right_ids_with_and_without_offsets(name):
    tokenizer, expected = small.preset(name), [case[name] for case in HARD_CASES]
    assert tokenizer(HARD_TEXTS).to_list() == expected
    assert tokenizer.tokenize_with_offsets(HARD_TEXTS, unit="char")[0].to_list() == expected


@pytest.mark.parametrize("name", PRESETS)
def test_a_batch_may_have_more_ids_than_16_bits_can_count(name):
    # Before tensorflow-text 2.20, the fast SentencePiece op aborts the process on such a batch.
    expected = [case[name] for case in HARD_CASES]
    copies = 1 + 100_000 // sum(map(len, expected))
    assert small.preset(name)(HARD_TEXTS * copies).to_list() == expected * copies
