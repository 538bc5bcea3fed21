"""The reader against Python's `json`. `benchmarks/chat_json_fuzz.py` goes on for longer."""

import json
import random

import pytest
import tensorflow as tf

from keras_tok.graph.json import strings, writing
from keras_tok.graph.json.document import CONSTANTS, KEY_TO_VALUE, are_equal
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.reader import MAX_BYTES, MAX_DEPTH, read
from references.json_texts import disagreements, python_dumps, seeded_texts, seeded_value

VALUES = [seeded_value(rng) for rng in [random.Random(0)] for _ in range(600)]
DUMPED = [json.dumps(value, ensure_ascii=False) for value in VALUES]


def texts_of(tensor):
    return [text.decode() for text in tensor.numpy()]


def test_seeded_texts_are_read_or_refused_as_by_python():
    texts = list(seeded_texts(6000, seed=0))
    assert 0.4 < sum(python_dumps(text) is not None for text in texts) / len(texts) < 0.8
    assert disagreements(texts) == []


def test_numbers_print_as_in_python():
    words = [repr(2.0**power) for power in range(-1022, 1024)]
    words += ["-0", "-0.0", "0e999", "1E3", "1e15", "1e16", "1e23", "0.0001", "0.00001", "1.50"]
    words += ["0." + "3" * 400, "9" * 4300, "1.7976931348623157e308", "9007199254740993.0"]
    assert not any(python_dumps(word.encode()) is None for word in words)
    assert disagreements([word.encode() for word in words]) == []


def test_the_index_holds_each_value():
    document, roots, _ = read([json.dumps(value) for value in VALUES])
    kinds, texts, counts, firsts, children = (
        getattr(document, name).numpy()
        for name in ("kinds", "texts", "counts", "firsts", "children")
    )

    def value_at(node):
        own = children[firsts[node] : firsts[node] + counts[node]]
        if kinds[node] == Kind.OBJECT:
            return {value_at(key): value_at(key + KEY_TO_VALUE) for key in own}
        if kinds[node] == Kind.ARRAY:
            return [value_at(item) for item in own]
        return texts[node].decode() if kinds[node] == Kind.STRING else json.loads(texts[node])

    assert repr([value_at(root) for root in roots.numpy()]) == repr(VALUES)
    assert repr([value_at(node) for _, node in CONSTANTS]) == repr([v for v, _ in CONSTANTS])


@pytest.mark.parametrize(
    "text, error",
    [
        (b"", "byte 0: an end"),
        (b"[1,]", "byte 3: something"),
        (b'{"a": 1', "byte 7: an end"),
        (b'["a', "byte 3: a string with no end"),
        (b'["a\\', "byte 3: a string"),
        (b'["a\\ud83d"]', "byte 3: .* lone surrogate"),
        (b"]]]]", "byte 0: something"),
        (b"[NaN]", "byte 1: a word"),
        (b"[1e999, 1]", "byte 1: a number"),
        (b"5e-324", "byte 0: a number"),
        (b"9" * 4301, "byte 0: a number"),
        (b'{"a": {"a": 1}, "\\u0061": 2}', "byte 16: a key"),
        (b'["\xc3\xa9\xff"]', "byte 4: bytes that are not UTF-8"),
        (b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), f"byte {MAX_DEPTH}: nesting"),
        (b" " * MAX_BYTES + b"1", "more than that many bytes"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_text_has_its_byte_and_cause_and_changes_no_other(text, error):
    document, roots, errors = read([b'{"a": [1]}', text, b'["b", {}]'])
    assert texts_of(document.dumped(roots)) == ['{"a": [1]}', "", '["b", {}]']
    assert tf.strings.regex_full_match(errors, f".*{error}.*").numpy().tolist() == [0, 1, 0]


def test_the_other_spellings_are_pythons():
    def dumps(**options):
        return [json.dumps(value, **{"ensure_ascii": False} | options) for value in VALUES]

    assert texts_of(writing.laid_out(DUMPED, ",", ": ", "\n", "  ")) == dumps(indent=2)
    assert texts_of(writing.laid_out(DUMPED, ",", ":", "", "")) == dumps(separators=(",", ":"))
    assert texts_of(strings.in_ascii(DUMPED)) == dumps(ensure_ascii=True)
    assert texts_of(writing.as_python(DUMPED)) == list(map(repr, VALUES))
    assert list(map(json.loads, texts_of(writing.as_string(tf.constant(DUMPED))))) == DUMPED


def test_equality_is_pythons():
    values = [1, 1.0, True, "1", 0, -0.0, 0.0, None, [], {}, [1], [True], [1, 2], [2, 1], ["a"]]
    values += [{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}, {"a": 1, "c": [2]}, {"a": None}]
    values += [{"b": None}, 2**60, 2**60 + 1, 2.0**60]
    document, roots, _ = read([json.dumps(value) for value in values])
    count = len(values)
    equal = are_equal(document, tf.repeat(roots, count), tf.tile(roots, [count]))
    assert equal.numpy().tolist() == [left == right for left in values for right in values]
