"""Seeded JSON texts, seeded damage to them, and what Python makes of each."""

import json
import math
import random
import struct
import sys

from keras_tok.graph.json.reader import read

_CHARACTERS = "ab \"\\/\n\t\x00\x1f\x7f\x85\xa0é你🙂\ufeff\ufffe\ufffd\u2028\U0010ffff'{}[],:u"
_DAMAGE = [
    *(bytes([byte]) for byte in b'"\\{}[],: \n\x000123456789.eE+-ntfu\xff\xc3\x0c'),
    *(b"\\u", b"\\ud83d", b"\\ude42", b"NaN", b"-Infinity", b"null", b'"a":1,', b"e999", b"e-320"),
    *(b"\xed\xa0\x80", b"\xef\xbb\xbf", b"0" * 40, b"e99999999999999999999"),
]


def seeded_value(rng, depth=3):
    def text():
        return "".join(rng.choices(_CHARACTERS, k=rng.choice([0, 1, 1, 2, 5])))

    def items():
        return [seeded_value(rng, depth - 1) for _ in range(rng.choice([0, 1, 2, 4]))]

    def any_float():
        (number,) = struct.unpack("d", rng.randbytes(8))
        return number if sys.float_info.min < abs(number) < math.inf else -0.0

    makers = [
        text,
        any_float,
        lambda: rng.choice([None, True, False, 0, 1, 1.0, 2.0 ** rng.randint(-1022, 1023)]),
        lambda: rng.randint(-9, 9) * 7 ** rng.randint(0, 30),
        lambda: round(rng.uniform(-9, 9), rng.randint(0, 17)) * 10.0 ** rng.randint(-7, 18),
    ]
    if depth:
        makers += [items, lambda: {text(): item for item in items()}] * 3
    return rng.choice(makers)()


def seeded_texts(count, seed):
    """Half of them are damaged."""
    rng = random.Random(seed)
    for _ in range(count):
        text = json.dumps(
            seeded_value(rng),
            ensure_ascii=rng.random() < 0.5,
            indent=rng.choice([None, None, 1, "\t"]),
            separators=rng.choice([None, (",", ":"), (" ,\r", " : ")]),
        ).encode()
        for _ in range(rng.choice([0, 0, 1, 2])):
            place = rng.randint(0, len(text))
            new = rng.choice([b"", rng.choice(_DAMAGE), rng.choice(_DAMAGE)])
            text = text[:place] + new + text[place + rng.choice([0, 0, 1, 1, 3, 99]) :]
        yield text


def python_dumps(text):
    """None for what Python refuses, and for what we refuse on purpose."""

    def distinct(pairs):
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a repeated key")
        return dict(pairs)

    def normal(word):
        is_zero = not word.lower().partition("e")[0].strip("-0.")
        if not (is_zero or sys.float_info.min <= abs(float(word)) < math.inf):
            raise ValueError("out of range")
        return float(word)

    try:
        value = json.loads(text.decode(), object_pairs_hook=distinct, parse_float=normal)
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        return None


def disagreements(texts):
    document, roots, errors = read(texts)
    results = zip(texts, document.dumped(roots).numpy(), errors.numpy(), strict=True)
    return [
        (text, dumped, error)
        for text, dumped, error in results
        if (None if error else dumped) != python_dumps(text)
    ]
