"""Marian's folders, against transformers' `MarianTokenizer`."""

import pytest
import sentencepiece
import tensorflow as tf
import transformers

import keras_tok as kt
from references.data import CORPORA, corpus
from references.pins import pinned_file
from tests.formats import samples
from tests.formats.kinds import check_survives
from tests.layers.small import plain, untraced

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

CODES = [">>fra<< the cat", ">>fra<<the", " >>fra<<", "a >>fra<<", ">>xyz<< a", ">>fra<<>>fra<<"]
# `ß` is in the vocabulary and in neither model, as a target's letter is for the source's model.
TEXTS = [*CODES, "a</s>>>fra<< b", "aß ßß ß", "", *samples.TEXTS]


def marian(folder, source, target, *, separate=False):
    def ids_of(*protos):
        models = [sentencepiece.SentencePieceProcessor(model_proto=proto) for proto in protos]
        pieces = {model.id_to_piece(n) for model in models for n in range(3, len(model))}
        # A real vocabulary has its own order, and lacks rare pieces.
        kept = sorted(pieces - {"▁cat", "</s>", "<unk>", "<pad>"}, reverse=True)
        names = dict.fromkeys(["</s>", "<unk>", "<pad>", ">>fra<<", "ß", *kept])
        return {name: index for index, name in enumerate(names)}

    files = {
        "source.spm": source,
        "target.spm": target,
        "vocab.json": ids_of(source) if separate else ids_of(source, target),
        "tokenizer_config.json": {
            "tokenizer_class": "MarianTokenizer",
            "separate_vocabs": separate,
        },
    }
    samples.write(folder, files | ({"target_vocab.json": ids_of(target)} if separate else {}))
    return kt.Tokenizer.from_preset(folder), transformers.MarianTokenizer.from_pretrained(folder)


def compare(ours, theirs, texts):
    expected = theirs(texts, text_target=texts)
    with untraced():
        x, y, _ = kt.Seq2SeqPreprocessor(ours, 10**4, 10**4, padding="none")(texts, texts)
        assert plain(x["encoder_token_ids"]) == expected["input_ids"]
        assert plain(y) == expected["labels"]
        assert plain(x["decoder_token_ids"])[0][0] == theirs.pad_token_id
        decoded = theirs.batch_decode(expected["labels"], skip_special_tokens=True)
        assert ours.decode(y, skip_special_tokens=True) == decoded
    return expected


@pytest.mark.parametrize("separate", [False, True])
def test_texts_targets_and_decoding_are_transformers(separate, tmp_path):
    protos = samples.proto(), samples.proto(model_type="bpe")
    ours, theirs = marian(tmp_path, *protos[:: -1 if separate else 1], separate=separate)
    labels = compare(ours, theirs, TEXTS)["labels"]
    rows = [[ours.pad_token_id, *row] for row in labels]
    with untraced():
        assert ours.decode(rows) == theirs.batch_decode(rows, use_source_tokenizer=False)
        _, starts, ends = ours.tokenize_with_offsets(">>fra<< ß")
    assert (plain(starts)[0], plain(ends)[0], plain(ends)[-1]) == (0, 7, 10)
    stream = kt.DecodeStream(ours)
    assert "".join(map(stream.step, rows[0])) + stream.flush() == ours.decode(rows[0])


@pytest.mark.wide
def test_both_sides_survive(tmp_path):
    ours, theirs = marian(tmp_path / "model", samples.proto(), samples.proto(model_type="bpe"))
    text = [">>fra<< playing there"]
    expected = theirs(text, text_target=text)
    check_survives(ours, text, [expected["input_ids"][0][:-1]], text, tmp_path)
    again = kt.Tokenizer.from_preset(tmp_path / "preset").with_tokens(["<new>"])
    layer = kt.Seq2SeqPreprocessor(again, 64, 64, padding="longest")
    kt.export_saved_model(layer, tmp_path / "both")
    served = tf.saved_model.load(tmp_path / "both").serve(text, text)
    assert plain(served["labels"]) == expected["labels"] != expected["input_ids"]
    assert again.decode([again.token_to_id("<new>")]) == "<new>"
    with pytest.raises(kt.UnsupportedTokenizerError, match="one for each language"):
        ours.export_to_transformers(tmp_path / "out")


@pytest.mark.wide
@pytest.mark.network
def test_published_protos_on_the_corpora(tmp_path):
    names = "google-t5/t5-small", "albert/albert-base-v2"
    protos = [open(pinned_file(name, "spiece.model"), "rb").read() for name in names]  # noqa: SIM115
    compare(*marian(tmp_path, *protos), [text for each in CORPORA for text in corpus(each)])
