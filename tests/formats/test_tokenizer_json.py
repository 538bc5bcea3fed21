import json

import pytest
import tokenizers

import keras_tok as kt
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from tests.formats import samples
from tests.formats.samples import TEXTS, file_with


def read(document):
    return spec_from_tokenizer_json(document, "tokenizer.json")


def load(document, folder):
    return kt.Tokenizer.from_file(file_with(folder, "tokenizer.json", document))


def sequence(key, *members):
    return {"type": "Sequence", key: list(members)}


def split(regex):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


@pytest.mark.parametrize(
    "make", [samples.byte_level_json, samples.word_piece_json, samples.unigram_json]
)
def test_an_old_file_reads_as_the_new_one_does(make):
    new = make()
    old = json.loads(json.dumps(new))
    model = old["model"]
    for key in ("type", "byte_fallback", "ignore_merges"):
        model.pop(key, None)
    if "merges" in model:
        model["merges"] = [" ".join(pair) for pair in model["merges"]]
        del old["pre_tokenizer"]["use_regex"]
    if old["pre_tokenizer"]["type"] == "Metaspace":
        metaspace = {"type": "Metaspace", "replacement": "▁", "str_rep": "▁"}
        old["pre_tokenizer"] = old["decoder"] = metaspace | {"add_prefix_space": True}
    assert old != new
    assert read(old) == read(new)


def test_thousands_of_added_tokens_are_numbered_as_tokenizers_numbers_them(tmp_path):
    document = samples.word_piece_json()
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    document["added_tokens"] += [
        {"id": 9000 - number, "content": f"<{number}>", "special": number % 2 == 0, **flags}
        for number in range(3000)
    ]
    tokenizer = load(document, tmp_path)
    text = "the <0>cats<2999> <17><170> <3000>"
    reference = tokenizers.Tokenizer.from_str(json.dumps(document))
    assert tokenizer(text).numpy().tolist() == reference.encode(text, add_special_tokens=False).ids


CLS, SEP = ("[CLS]", 2), ("[SEP]", 3)
TEMPLATE = tokenizers.processors.TemplateProcessing(
    "both $A",
    "$B:1 [SEP]:2 $A both:1",
    [SEP, {"id": "both", "ids": [2, 4], "tokens": ["[CLS]", "[MASK]"]}],
)


@pytest.mark.parametrize(
    "processor",
    [
        tokenizers.processors.BertProcessing(SEP, CLS),
        tokenizers.processors.RobertaProcessing(SEP, CLS),
        tokenizers.processors.Sequence([tokenizers.processors.ByteLevel(), TEMPLATE]),
    ],
    ids=lambda processor: type(processor).__name__,
)
def test_a_post_processor_becomes_the_template_and_stored_lengths_are_off(processor, tmp_path):
    reference = tokenizers.Tokenizer.from_str(json.dumps(samples.word_piece_json()))
    reference.post_processor = processor
    single, pair = reference.encode("the cats sat"), reference.encode("the cats", "sat.")
    reference.enable_truncation(5)
    reference.enable_padding(length=20)
    preprocess = kt.Preprocessor(
        load(reference.to_str(), tmp_path), outputs=["token_ids", "segment_ids"]
    )
    assert preprocess("the cats sat")["token_ids"].numpy().tolist() == single.ids
    found = preprocess("the cats", "sat.")
    assert found["token_ids"].numpy().tolist() == pair.ids
    assert found["segment_ids"].numpy().tolist() == pair.type_ids


BERT = {"type": "BertProcessing", "sep": ["a", 1], "cls": ["b", 2]}


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("normalizer", {"type": "Rot13"}, "'Rot13' at normalizer "),
        (
            "pre_tokenizer",
            sequence("pretokenizers", {"type": "Whitespace"}, {"type": "UnicodeScripts"}),
            r"'UnicodeScripts' at pre_tokenizer.pretokenizers\[1\]",
        ),
        (
            "pre_tokenizer",
            sequence("pretokenizers", split(r"(a)\1")),
            r"Split at pre_tokenizer.pretokenizers\[0\]: The pattern",
        ),
        ("pre_tokenizer", split("a") | {"behavior": "Twice"}, "'Twice' at pre_tokenizer.behavior"),
        ("decoder", {"type": "Morse"}, "'Morse' at decoder "),
        ("post_processor", {"type": "Custom"}, "'Custom' at post_processor "),
        ("post_processor", sequence("processors", BERT, BERT), "several templates"),
        ("normalizer", sequence("normalizers", *[{"type": "NFC"}] * 300), "over 256 steps"),
        ("model", {"type": "Morfessor"}, "'Morfessor' at model "),
        ("version", "3.0", "'3.0' at version"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name_and_place(key, value, named):
    with pytest.raises(kt.UnsupportedTokenizerError, match=f"tokenizer.json: .*{named}"):
        read(samples.byte_level_json() | {key: value})


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("model", None, "model should be an object"),
        ("model", {"type": "BPE", "vocab": {"a": 0}, "merges": ["a b"]}, r"model.merges\[0\]"),
        ("model", {"type": "Unigram", "vocab": [["a", None]]}, r"model.vocab\[0\] should be"),
        ("model", {"type": "Unigram", "vocab": [["a", 0]], "unk_id": 4}, "unk_id has the id 4"),
        (
            "model",
            {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "?"},
            "unknown token '\\?'",
        ),
        ("added_tokens", [{"content": 3}], r"added_tokens\[0\].content should be a string"),
        ("normalizer", {"type": "Precompiled", "precompiled_charsmap": "AAAA"}, "character map"),
        ("post_processor", BERT | {"sep": ["a", 9999]}, "template has the id 9999"),
    ],
)
def test_a_damaged_file_names_the_place(key, value, cause):
    with pytest.raises(ValueError, match=f"tokenizer.json: .*{cause}"):
        read(samples.byte_level_json() | {key: value})


@pytest.mark.parametrize(
    ("document", "way_out"),
    [({"a": 0, "b": 1}, "a vocabulary alone"), ({"class_name": "BertTokenizer"}, "keras-hub")],
)
def test_other_json_files_are_recognised(document, way_out):
    with pytest.raises(ValueError, match=way_out):
        read(document)


# Format 2.0. `tokenizers` 1.0 cannot be installed beside 0.23, so the literal ids here are those
# that 1.0.0 gave for these documents.


def version_2(model, **parts):
    return {"version": "2.0", "added_tokens": [], "model": model, **parts}


def test_format_2_spells_byte_level_on_the_model(tmp_path):
    old = samples.byte_level_json()
    old["pre_tokenizer"]["add_prefix_space"] = True
    gpt2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
    template = {"single": [{"seq": "A"}, {"ids": [0]}], "pair": [{"seq": "A"}, {"seq": "B"}]}
    document = version_2(
        old["model"] | {"byte_level": True},
        added_tokens=[token | {"control": False} for token in old["added_tokens"]],
        piece_normalizer={"type": "PrefixSpace"},
        pre_tokenizer=split({"pattern": gpt2, "syntax": "fancy_regex"}),
        post_processor={"type": "TemplateProcessing", **template},
    )
    tokenizer, reference = load(document, tmp_path), tokenizers.Tokenizer.from_str(json.dumps(old))
    expected = [encoding.ids for encoding in reference.encode_batch(TEXTS)]
    assert tokenizer(TEXTS).to_list() == expected
    assert tokenizer.detokenize(expected[3]).numpy().decode() == " " + TEXTS[3]
    assert kt.Preprocessor(tokenizer)(TEXTS[0])["token_ids"].numpy().tolist() == [*expected[0], 0]


WORDS = {
    "type": "WordLevel",
    "unk_token": "?",
    "vocab": {"?": 0, "▁a": 1, "▁": 2, "a": 3, "令和": 4, "ɷ": 5},
}
AT_MARKS = {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext"}


def metaspace(prepend, match):
    return {"type": "Metaspace", "replacement": "▁", "prepend": prepend, "whitespace_match": match}


VERSION_2_CASES = [
    (
        {"piece_normalizer": metaspace("always", "any_unicode"), "pre_tokenizer": AT_MARKS},
        "a \t a\n",
        [1, 1],
    ),
    (
        {"piece_normalizer": metaspace("never", "only_space"), "pre_tokenizer": AT_MARKS},
        "a  a ",
        [3, 2, 1, 2],
    ),
    ({"normalizer": {"type": "NFKC"}}, "㋿", [4]),
    ({"pre_tokenizer": {"type": "BertPreTokenizer"}}, "a\u061da", [3, 0, 3]),
    ({"pre_tokenizer": {"type": "Digits", "individual_digits": True}}, "a\U0001246fa", [3, 0, 3]),
    ({"normalizer": {"type": "Lowercase"}}, "\ua7dd", [5]),
]


@pytest.mark.parametrize(("parts", "text", "ids"), VERSION_2_CASES)
def test_format_2_follows_the_rules_of_tokenizers_1(parts, text, ids, tmp_path):
    assert load(version_2(WORDS, **parts), tmp_path)(text).numpy().tolist() == ids


def test_format_2_is_refused_where_no_spec_says_the_same():
    with pytest.raises(kt.UnsupportedTokenizerError, match='"any_unicode" at piece_normalizer'):
        read(version_2(WORDS, piece_normalizer=metaspace("never", "any_unicode")))
