"""`tekken.json` against mistral-common, which holds NumPy back. See `scripts/test-tekken`."""

from importlib.resources import files

import pytest
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

import keras_tok as kt
from references.data import CORPORA, HARD_TEXTS, corpus
from tests.formats import samples
from tests.layers.small import plain, untraced

OWN = [
    {"rank": rank, "token_str": name, "is_control": True}
    for rank, name in enumerate(["<unk>", "<s>", "</s>", "[THINK]", "<pad>"])
]


def compared(path, texts):
    ours, theirs = kt.Tokenizer.from_file(path), Tekkenizer.from_file(path)
    texts = [*texts, "<s>[INST] typed"]
    ids = [theirs.encode(text, bos=False, eos=False) for text in texts]
    controls = list(range(theirs.num_special_tokens))
    assert ours.id_to_token(controls) == list(map(theirs.id_to_piece, controls))
    assert (ours.vocabulary_size(), ours.pad_token_id) == (theirs.n_words, theirs.pad_id)
    with untraced():
        assert plain(ours(texts)) == ids
        row = plain(kt.Preprocessor(ours)(texts[0])["token_ids"])
        assert row == theirs.encode(texts[0], bos=True, eos=False)
        rows = [[1, 3, *row, 2] for row in ids]
        for skip, policy in ((True, SpecialTokenPolicy.IGNORE), (False, SpecialTokenPolicy.KEEP)):
            expected = [theirs.decode(row, policy) for row in rows]
            assert ours.decode(rows, skip_special_tokens=skip) == expected


@pytest.mark.parametrize("more", [{}, {"special_tokens": OWN}], ids=["implied", "listed"])
def test_ids_control_tokens_and_text_are_mistral_commons(more, tmp_path):
    document = samples.tekken_json() | more
    compared(samples.file_with(tmp_path, "any_name.json", document), samples.TEXTS)


@pytest.mark.parametrize("name", ["tekken_240718.json", "tekken_240911.json"])
def test_the_published_files_on_the_corpora(name):
    texts = [*(text for each in CORPORA for text in corpus(each)), *HARD_TEXTS]
    compared(files("mistral_common") / "data" / name, texts)
