"""Checks a batch of JSON texts by RFC 8259, and indexes them. A bad text changes no other."""

from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.json import numbers, strings
from keras_tok.graph.json.document import MISSING, PREAMBLE, Document
from keras_tok.graph.json.lexemes import Kind, Lexemes, depths_after, is_among, lexemes_of
from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import (
    UPPER_HALF,
    count_below,
    in_order,
    lengths_of,
    pair_keys,
    positions,
    previous,
    row_ids,
    selected,
    tally,
    updated,
)
from keras_tok.graph.tensors.light_ops import concat, gather, has_any, vector
from keras_tok.graph.tensors.texts import byte_splits, contains, joined
from keras_tok.graph.tensors.utf8 import is_valid
from keras_tok.options import MAX_TEXT_BYTES

MAX_DEPTH = 200
MAX_LEXEMES = 4_000_000  # in one text: values, keys and punctuation marks
MAX_BYTES, MAX_BATCH_BYTES = MAX_TEXT_BYTES, 128 << 20

_SCALARS = (Kind.NULL, Kind.TRUE, Kind.FALSE, Kind.INTEGER, Kind.FLOAT, Kind.STRING)
_OPENERS, _CLOSERS = (Kind.ARRAY, Kind.OBJECT), (Kind.ARRAY_END, Kind.OBJECT_END)
_WORD = rf"null|true|false|{numbers.NUMBER}"
_CAUSES = (
    "a string with no end, a control character, a bad escape or a lone surrogate",
    "a word that is not null, true, false or a number",
    "a number that is too long, too large or too near zero",
    "something that JSON does not allow here",
    "an end before the value is complete",
    f"nesting more than {MAX_DEPTH} deep",
    f"more than {MAX_LEXEMES} values, keys and punctuation marks",
    "a key that its object already has",
)


class Parsed(NamedTuple):
    document: Document
    roots: tf.Tensor  # each text's node, or MISSING
    errors: tf.Tensor  # empty, or as in "at byte 3: nesting more than 200 deep"


@traced_once
def read(texts: tf.Tensor) -> Parsed:
    """['[1]', '[1,]'] gives the node of the first, and an error at byte 3 of the second."""
    texts, unreadable = _readable(concat(PREAMBLE, texts))
    lexemes = lexemes_of(texts)
    kinds, spellings, values, faults = _scalars(lexemes)
    rows = row_ids(lexemes.splits)
    depths = depths_after(kinds)
    depths -= gather(gather(previous(depths, 0), lexemes.splits[:-1]), rows)
    levels = depths + tf.cast(is_among(kinds, *_CLOSERS), tf.int32)
    levels -= tf.cast(is_among(kinds, *_OPENERS), tf.int32)
    parents = _parents(kinds, levels)
    inside = gather(kinds, parents)
    is_key, is_item, is_allowed = _grammar(kinds, inside)

    keys = positions(is_key)
    is_ending = tf.equal(kinds, int(Kind.NOTHING))
    place_in_row = tf.range(tf.size(kinds)) - gather(lexemes.splits, rows)
    faults += [~is_allowed & ~is_ending, ~is_allowed, depths > MAX_DEPTH]
    faults += [place_in_row > MAX_LEXEMES, _repeats(keys, parents, values)]
    errors = _first_errors(lexemes, rows, faults)
    errors = tf.where(tf.equal(unreadable, ""), errors, unreadable)

    is_good = tf.equal(errors, "")
    in_good = gather(is_good, rows)
    keys, children = positions(is_key & in_good), positions((is_key | is_item) & in_good)
    counts = tally(gather(parents, children), tf.size(kinds))
    children = tf.cast(
        in_order(pair_keys(gather(parents, children), children)) % UPPER_HALF, tf.int32
    )
    edges = byte_splits(spellings)
    closers = positions(is_among(kinds, *_CLOSERS) & in_good)
    document = Document(
        kinds=kinds,
        texts=values,
        starts=edges[:-1],
        ends=updated(edges[1:], gather(parents, closers), gather(edges, closers + 1)),
        counts=counts,
        firsts=tf.cumsum(counts, exclusive=True),
        children=concat(children, [MISSING]),
        keys=keys,
        key_texts=gather(values, keys),
        key_parents=gather(parents, keys),
        spelled=tf.reshape(joined(spellings), []),
    )
    document = Document._make([*map(vector, document[:-1]), document.spelled])
    roots = tf.where(is_good, lexemes.splits[:-1], MISSING)
    return Parsed(document, vector(roots[len(PREAMBLE) :]), vector(errors[len(PREAMBLE) :]))


def _readable(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    r"""Empties a text that is too long or not UTF-8: "[\xff]" gives "" and an error at byte 1."""
    sizes = tf.strings.length(texts)
    total = tf.reduce_sum(tf.cast(sizes, tf.int64))
    advice = f"bytes of JSON, but {MAX_BATCH_BYTES} is the most. Use smaller batches."
    texts = checked(texts, total <= MAX_BATCH_BYTES, "The batch has", total, advice)
    broken = tf.where(is_valid(texts), "", texts)
    rest = tf.strings.regex_replace(
        broken, r"^[\x00-\x{d7ff}\x{e000}-\x{10ffff}]+", "", replace_global=False
    )
    errors = _error(sizes - tf.strings.length(rest), "bytes that are not UTF-8")
    errors = tf.where(tf.equal(broken, ""), "", errors)
    errors = tf.where(sizes > MAX_BYTES, f"at byte {MAX_BYTES}: more than that many bytes", errors)
    return tf.where(tf.equal(errors, ""), texts, ""), errors


def _error(places: tf.Tensor, causes: tf.Tensor | str) -> tf.Tensor:
    return tf.strings.join(["at byte ", tf.strings.as_string(places), ": ", causes])


def _scalars(lexemes: Lexemes) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, list[tf.Tensor]]:
    """Each lexeme's exact kind, usual spelling and text, and the first three kinds of fault.

    `1E1`, `,` and `"\\u0061"` are spelled `10.0`, `, ` and `"a"`.
    """
    kinds, written = lexemes.kinds, lexemes.spellings
    no_flags = tf.zeros_like(kinds, tf.bool)

    quoted = positions(tf.equal(kinds, int(Kind.STRING)))
    usual = gather(written, quoted)
    is_string = tf.strings.regex_full_match(usual, strings.VALID_START + '"')
    escaped = positions(is_string & contains(usual, r"\\"))
    texts, respelled = strings.unescaped(gather(usual, escaped))
    texts = updated(strings.unquoted(usual), escaped, texts)

    bare = positions(is_among(kinds, Kind.NULL, Kind.TRUE, Kind.FALSE, Kind.INTEGER))
    words = gather(written, bare)
    is_word = tf.strings.regex_full_match(words, _WORD)
    is_short = tf.strings.length(words) <= numbers.MAX_CHARACTERS
    floats = positions(is_word & is_short & tf.strings.regex_full_match(words, r"-?\d+[.eE].*"))
    words = tf.cond(
        has_any(floats),
        lambda: updated(words, floats, numbers.float_spellings(gather(words, floats))),
        lambda: words,
    )
    words = tf.where(tf.equal(words, "-0"), "0", words)

    spaced = positions(is_among(kinds, Kind.COLON, Kind.COMMA))
    spellings = updated(
        written,
        concat(gather(quoted, escaped), bare, spaced),
        concat(respelled, words, gather(written, spaced) + " "),
    )
    values = updated(tf.zeros_like(written), concat(quoted, bare), concat(texts, words))
    kinds = updated(kinds, gather(bare, floats), tf.fill(tf.shape(floats), int(Kind.FLOAT)))
    faults = [
        updated(no_flags, quoted, ~is_string),
        updated(no_flags, bare, ~is_word),
        updated(no_flags, bare, ~is_short | tf.equal(words, "")),
    ]
    return kinds, spellings, values, faults


def _parents(kinds: tf.Tensor, levels: tf.Tensor) -> tf.Tensor:
    """The bracket that each lexeme is in, which is the last one before it that opened its level.

    The lexemes 5 to 9 of `[[1]]` have the levels [0, 1, 2, 2, 1], and give [MISSING, 5, 6, 6, 5].
    """
    openers = positions(is_among(kinds, *_OPENERS))
    ordered = in_order(pair_keys(gather(levels, openers) + 1, openers))
    found = count_below(ordered, pair_keys(levels, tf.range(tf.size(kinds))))
    parents = gather(concat([MISSING], tf.cast(ordered % UPPER_HALF, tf.int32)), found)
    return tf.where(levels > 0, parents, MISSING)


def _grammar(kinds: tf.Tensor, inside: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Which lexemes are keys, which are items, and which may follow the one before them.

    In `[1,]`, the last may not: a bracket closes only after a value or its own opening.
    """
    before = previous(kinds, int(Kind.NOTHING))
    in_array, in_object = (tf.equal(inside, int(kind)) for kind in _OPENERS)
    is_key = is_among(kinds, Kind.STRING) & in_object & is_among(before, Kind.OBJECT, Kind.COMMA)
    after_key = previous(is_key, False)
    after_value = is_among(before, *_SCALARS, *_CLOSERS) & ~after_key
    is_value = is_among(kinds, *_SCALARS, *_OPENERS)
    is_item = is_value & in_array & is_among(before, Kind.ARRAY, Kind.COMMA)
    is_allowed = (
        (is_key | is_item | is_value & is_among(before, Kind.NOTHING, Kind.COLON))
        | is_among(kinds, Kind.COLON) & after_key
        | is_among(kinds, Kind.COMMA) & after_value & (in_array | in_object)
        | is_among(kinds, Kind.ARRAY_END) & in_array & (after_value | is_among(before, Kind.ARRAY))
        | is_among(kinds, Kind.OBJECT_END)
        & in_object
        & (after_value | is_among(before, Kind.OBJECT))
        | is_among(kinds, Kind.NOTHING) & after_value & ~(in_array | in_object)
    )
    return is_key, is_item, is_allowed


def _repeats(keys: tf.Tensor, parents: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
    """Flags the second "a" of `{"a": 1, "b": {"a": 2}, "a": 3}`'s own."""
    names = tf.unique(gather(texts, keys))[1]
    distinct, places = tf.unique(pair_keys(gather(parents, keys), names))
    firsts = tf.math.unsorted_segment_min(keys, places, tf.size(distinct))
    return updated(tf.zeros_like(parents, tf.bool), keys, gather(firsts, places) < keys)


def _first_errors(lexemes: Lexemes, rows: tf.Tensor, faults: list[tf.Tensor]) -> tf.Tensor:
    """For each text, the byte and the cause of its first fault. There is a fault for each cause.

    `[1,,x]` has faults at its second comma and at `x`, and gives "at byte 3: something that ...".
    """
    flags = tf.stack(faults)
    wrong = positions(tf.reduce_any(flags, 0))
    wrong_rows = gather(rows, wrong)
    wrong = selected(wrong, tf.not_equal(wrong_rows, previous(wrong_rows, -1)))
    causes = tf.argmax(tf.cast(tf.gather(flags, wrong, axis=1), tf.int32), 0)
    spellings = gather(lexemes.spellings, wrong)
    rest = tf.strings.regex_replace(spellings, f"^{strings.VALID_START}", "", replace_global=False)
    inside = tf.where(
        tf.equal(causes, 0), tf.strings.length(spellings) - tf.strings.length(rest), 0
    )
    places = gather(lexemes.starts, wrong) - gather(lexemes.text_starts, gather(rows, wrong))
    blank = tf.zeros_like(lengths_of(lexemes.splits), tf.string)
    return updated(blank, gather(rows, wrong), _error(places + inside, gather(_CAUSES, causes)))
