"""Mistral's `tekken.json`."""

import pytest
import tiktoken
import transformers

import keras_tok as kt
from tests.formats import samples
from tests.formats.kinds import check_survives

CONFIG, VOCABULARY = (samples.tekken_json()[key] for key in ("config", "vocab"))


def test_it_is_found_in_a_folder_and_survives(tmp_path):
    own = {"tekken.json": {"config": CONFIG, "vocab": VOCABULARY}}
    folder = samples.write(tmp_path / "model", own | {"config.json": {"model_type": "mistral"}})
    tokenizer, texts = kt.Tokenizer.from_preset(folder), samples.SENTENCES
    ranks = dict(list(samples.ranks().items())[:-2])
    reference = tiktoken.Encoding(
        "", pat_str=CONFIG["pattern"], mergeable_ranks=ranks, special_tokens={}
    )
    ids = [[30 + rank for rank in reference.encode(text)] for text in texts]
    check_survives(tokenizer, texts, ids, texts, tmp_path)
    with pytest.warns(UserWarning, match="will be found as special tokens"):
        tokenizer.export_to_transformers(tmp_path / "out")
    exported = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    assert exported(texts)["input_ids"] == [[1, *row] for row in ids]


def with_token(spelled):
    return [*VOCABULARY[:257], VOCABULARY[257] | {"token_bytes": spelled}, *VOCABULARY[258:]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"vocab": VOCABULARY[:200]}, "vocab should be a list of at least"),
        ({"vocab": VOCABULARY[::-1]}, r"vocab\[0\] should be the token of rank 0"),
        ({"vocab": with_token("")}, r"vocab\[257\] should be .* neither empty nor repeated"),
        ({"vocab": with_token("YQ==")}, r"vocab\[257\] should be .* neither empty nor repeated"),
        ({"config": CONFIG | {"version": "v13"}}, "special_tokens should be a list"),
    ],
)
def test_a_damaged_file_is_refused(changes, cause, tmp_path):
    document = {"config": CONFIG, "vocab": VOCABULARY} | changes
    with pytest.raises(ValueError, match=cause):
        kt.Tokenizer.from_file(samples.file_with(tmp_path, "tekken.json", document))
