"""Templates for the source and the target, and each row's language in them."""

import json
import pickle
from pathlib import Path

import pytest
import tensorflow as tf
import transformers

import keras_tok as kt
from references.pins import pinned_address, pinned_file
from tests.layers.small import new_bert, plain, untraced

EN, FR = 20, 21


def translator(**options):
    tokenizer = new_bert(special_tokens=["en_XX", "fr_XX"])
    templates = {"template": "$LANG $A [SEP]", "target_template": "[SEP] $LANG $A [SEP]"}
    return kt.Seq2SeqPreprocessor(
        tokenizer, 4, 4, decoder_start_token="[SEP]", **templates | options
    )


def test_each_row_brings_its_languages_in_a_call_a_dataset_and_an_export(tmp_path):
    layer = pickle.loads(pickle.dumps(translator(padding_side="left")))
    inputs = {"text": ["a", "b c"], "target": ["the", ""], "language": ["en_XX", "fr_XX"]}
    x, y, _ = example = plain(layer(**inputs, target_language="fr_XX"))
    assert x["encoder_token_ids"] == [[0, EN, 17, 3], [FR, 18, 19, 3]]
    assert (x["decoder_token_ids"][0], y) == ([3, FR, 5, 3], [[FR, 5, 3, 0], [FR, 3, 0, 0]])
    inputs = {k: tf.constant(v) for k, v in (inputs | {"target_language": ["fr_XX"] * 2}).items()}
    assert (
        plain(tf.data.Dataset.from_tensors(inputs).map(lambda x: layer(**x)).get_single_element())
        == example
    )
    kt.export_saved_model(layer, tmp_path)
    assert plain(tf.saved_model.load(str(tmp_path)).serve(**inputs))["labels"] == y


@untraced()
def test_ragged_rows_take_their_languages_too():
    _, y, _ = translator(padding="none")(["a", "b"], ["", "c"], "en_XX", ["fr_XX", "en_XX"])
    assert plain(y) == [[FR, 3], [EN, 19, 3]]


@untraced()
@pytest.mark.parametrize(
    ("options", "languages", "message"),
    [
        ({}, ("en_XX", ["fr_XX", "de"]), '`target_language` of row 1 is "de", .*such as en_XX'),
        ({}, ("cat", "en_XX"), '`language` of row 0 is "cat"'),
        ({}, ("en_XX",), "Pass `target_language=`"),
        ({}, (["en_XX"] * 3, "en_XX"), "Pass one `language` for each"),
        ({"template": None}, ("en_XX", "en_XX"), "Pass a `template` with"),
    ],
)
def test_a_language_that_is_wrong_or_has_no_place_raises(options, languages, message):
    with pytest.raises(ValueError, match=message):
        translator(**options)(["a", "b"], ["a", "b"], *languages)


@pytest.mark.network
@untraced()
def test_whispers_decoder_starts_once_and_needs_no_text():
    whisper = kt.Tokenizer.from_preset(pinned_address("openai/whisper-tiny"))
    template = "<|startoftranscript|> $LANG <|transcribe|> <|notimestamps|> $A <|endoftext|>"
    layer = kt.Seq2SeqPreprocessor(whisper, None, 6, target_template=template)
    x, y, _ = plain(layer(None, "Bonjour", target_language="<|fr|>"))
    assert y == [50265, 50359, 50363, 42145, 8696, 50257]
    assert x == {"decoder_token_ids": [50258, *y[:-1]], "decoder_padding_mask": [True] * 6}
    x, _, _ = plain(kt.Seq2SeqPreprocessor(whisper, 8, 4)("", "Bonjour"))
    assert x["decoder_token_ids"] == [50258, 50363, 42145, 8696]
    with pytest.raises(ValueError, match='is "fr", which is no token for a language'):
        layer(None, "Bonjour", target_language="fr")


@pytest.mark.network
@pytest.mark.parametrize(
    ("kind", "languages"),
    [
        ("MBart50Tokenizer", ["en_XX", "ro_RO", "de_DE"]),
        ("NllbTokenizer", ["eng_Latn", "ron_Latn", "deu_Latn"]),
    ],
)
def test_rows_equal_transformers_with_another_language_in_each(kind, languages, tmp_path):
    """The folders have XLM-R's vocabulary, which is mBART-50's."""
    model = json.loads(
        Path(pinned_file("FacebookAI/xlm-roberta-base", "tokenizer.json")).read_bytes()
    )["model"]
    pieces = list(map(tuple, model["vocab"][:3000]))
    if kind == "NllbTokenizer":  # a BPE
        options = {
            "vocab": {piece: n for n, (piece, _) in enumerate(pieces)},
            "merges": [("▁", "a")],
        }
    else:
        options = {"vocab": pieces}
    theirs = getattr(transformers, kind)(**options, src_lang=languages[0], tgt_lang=languages[1])
    theirs.save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text('{"decoder_start_token_id": 2}')
    texts, targets, expected = ["the people", "a", "in der Welt"], ["oameni", "the", "world"], []
    others = languages[1:] + languages[:1]
    for text, target, theirs.src_lang, theirs.tgt_lang in zip(
        texts, targets, languages, others, strict=True
    ):
        row = theirs(text, text_target=target)
        expected.append([row["input_ids"], row["labels"], [2, *row["labels"][:-1]]])
    layer = kt.Seq2SeqPreprocessor(kt.Tokenizer.from_preset(tmp_path), 32, 32, padding="none")
    x, y, _ = plain(layer(texts, targets, language=languages, target_language=others))
    assert (
        list(map(list, zip(x["encoder_token_ids"], y, x["decoder_token_ids"], strict=True)))
        == expected
    )
    assert plain(layer(texts[:1], targets[:1])[1]) == [expected[0][1]]  # the folder's own two
