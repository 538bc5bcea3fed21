"""Compiles a Spec's pre-tokenizers, which it calls splitters, into steps from words to words."""

from collections.abc import Sequence
from functools import partial
from typing import assert_never

import numpy as np
import tensorflow as tf

from keras_tok import spec
from keras_tok.graph.encode.normalizers.compiler import normalizer_steps
from keras_tok.graph.encode.pre_tokenizers.characters import (
    CharacterFinder,
    split_at_spaces,
    split_before,
)
from keras_tok.graph.encode.pre_tokenizers.neighbours import SplitByNeighbours, dialect_of
from keras_tok.graph.ops.character_table import CharacterMap
from keras_tok.graph.ops.matching import PatternFinder
from keras_tok.graph.tensors.indexing import constant, flags_at, positions, previous, row_ids
from keras_tok.graph.tensors.light_ops import but_first, but_last, gather
from keras_tok.graph.tensors.texts import (
    Spans,
    Step,
    Texts,
    affixed,
    byte_splits,
    joined,
    non_empty,
    parted,
    to_bytes,
)
from keras_tok.graph.tensors.utf8 import begins_character
from keras_tok.graph.tensors.words import Words, WordStep
from keras_tok.patterns.classes import check_pattern
from keras_tok.patterns.re2 import escaped
from keras_tok.spec import Behavior
from keras_tok.unicode.byte_level import BYTE_CHARACTERS
from keras_tok.unicode.tables import CharacterSet, named_set, set_of
from keras_tok.unicode.translation import Translation

_SET_NAMES = {"whitespace": "White_Space"}


def characters_of(kind: str) -> CharacterSet:
    if kind == "any_punctuation":
        return named_set("P") | named_set("punctuation")
    return named_set(_SET_NAMES.get(kind, kind))


def can_stay_bytes(splitters: Sequence[spec.Splitter]) -> bool:
    """Whether there is one `ByteLevel`, and what follows it only cuts.

    Then nothing needs the printable spelling, and a model can read the bytes themselves.
    """
    if spec.ByteLevel() not in splitters:
        return False
    later = splitters[splitters.index(spec.ByteLevel()) + 1 :]
    return all(isinstance(step, spec.Split | spec.SplitCharacters) for step in later)


def leading_map(splitters: Sequence[spec.Splitter]) -> tuple[CharacterMap | None, int]:
    """A map after which splitting at spaces does the work of the first steps, and their count.

    The map can run as one with the normalizer's, so BERT passes over its text once.
    """
    match splitters:
        case [spec.SplitCharacters("whitespace" | "python_whitespace" as kind, "removed"), *rest]:
            mapping = Translation.all_to(characters_of(kind), " ")
        case _:
            return None, 0
    match rest:
        case [spec.SplitCharacters(isolated, "isolated"), *_]:
            padded = Translation.between_spaces(characters_of(isolated))
            return CharacterMap(padded | mapping), 2
    return CharacterMap(mapping), 1


def pre_tokenizer_steps(splitters: Sequence[spec.Splitter], *, stay_bytes: bool) -> list[WordStep]:
    steps: list[WordStep] = []
    by_byte = False
    for splitter in splitters:
        match splitter:
            case spec.ByteLevel() if stay_bytes:
                by_byte = True
            case spec.ByteLevel():
                steps.append(rewriting(_spelled))
            case spec.FoldWords():
                steps += map(rewriting, normalizer_steps([spec.CaseFold()]))
            case spec.PrefixSpace():
                steps.append(rewriting(partial(_prefixed, prefix=" ")))
            case spec.Metaspace():
                steps += _metaspace(splitter)
            case spec.SplitCharacters(kind, behavior):
                steps.append(_at_characters(characters_of(kind), behavior, False, by_byte))
            case spec.Split():
                steps.append(_at_pattern(splitter, by_byte))
            case _:
                assert_never(splitter)
    return steps


def rewriting(step: Step) -> WordStep:
    return lambda words: Words.of(step(words.texts), words.splits)


def _at_characters(
    members: CharacterSet, behavior: spec.Behavior, invert: bool, by_byte: bool
) -> WordStep:
    if behavior == "removed" and not (invert or by_byte) and np.array_equal(members, set_of(" ")):
        return split_at_spaces
    find = CharacterFinder(members, by_byte=by_byte)
    return lambda words: split_at(words, find(words), behavior, invert)


def _at_pattern(split: spec.Split, by_byte: bool) -> WordStep:
    pattern = split.pattern
    check_pattern(pattern)
    keeps_matches = split.behavior == "isolated" or (split.behavior == "removed" and split.invert)
    if (dialect := dialect_of(pattern)) and keeps_matches and not by_byte:
        return SplitByNeighbours(dialect)
    if pattern.syntax == "literal":
        if len(pattern.text) == 1:
            return _at_characters(set_of(pattern.text), split.behavior, split.invert, by_byte)
        pattern = spec.Pattern(escaped(pattern.text), "oniguruma")
    finder = PatternFinder(pattern, by_byte=by_byte)
    return lambda words: split_at(
        words, finder.in_strings(words.texts.strings), split.behavior, split.invert
    )


def _metaspace(step: spec.Metaspace) -> list[WordStep]:
    mark = step.replacement
    steps = [rewriting(CharacterMap({ord(" "): mark}))]
    if step.prepend != "never":
        steps.append(rewriting(partial(_prefixed, prefix=mark, only_first=step.prepend == "first")))
    return [*steps, partial(split_before, mark=mark, whole_runs=False)] if step.split else steps


def _prefixed(texts: Texts, prefix: str, only_first: bool = False) -> Texts:
    """Puts `prefix` before each string that lacks it, or only those that begin their row."""
    beginnings = tf.strings.substr(texts.strings, 0, len(prefix.encode()))
    chosen = non_empty(texts.strings) & tf.not_equal(beginnings, prefix)
    if only_first:
        source_starts = tf.concat([texts.alignments, [[0, 0]]], 0)
        chosen &= tf.equal(gather(source_starts, byte_splits(texts.strings)[:-1])[:, 0], 0)
    return affixed(texts, prefix, chosen)


def _spelled(texts: Texts) -> Texts:
    values = to_bytes(joined(texts.strings))
    characters = gather(constant(list(BYTE_CHARACTERS), tf.string), tf.cast(values, tf.int32))
    edges = byte_splits(characters)
    strings = parted(joined(characters), gather(edges, byte_splits(texts.strings)))
    if texts.alignments is None:
        return Texts(strings)
    # A later step can cut inside what was one character, and every part begins where it did.
    is_lead = begins_character(values)
    leads = gather(positions(is_lead), tf.cumsum(tf.cast(is_lead, tf.int32)) - 1)
    return Texts(strings, gather(texts.alignments, gather(leads, row_ids(edges))))


def split_at(words: Words, found: Spans, behavior: Behavior, invert: bool = False) -> Words:
    """With "-" for the matches in "a--b":

    removed  a b      isolated  a - - b      contiguous  a -- b
    merged_with_previous  a- - b             merged_with_next  a - -b
    """
    size = words.edges[-1] + 1
    word_edges, match_starts = flags_at(words.edges, size), flags_at(found.starts, size)
    edges = positions(word_edges | match_starts | flags_at(found.ends, size))
    if behavior == "isolated":
        return words.cut_at(edges)
    is_match = tf.not_equal(gather(match_starts, edges), invert)
    if behavior == "removed":
        return words.keeping(Spans(but_last(edges), but_first(edges)).at(positions(~is_match[:-1])))
    after_match = previous(is_match, False)
    match behavior:
        case "contiguous":
            joins = tf.equal(is_match, after_match)
        case "merged_with_previous":
            joins = is_match & ~after_match
        case "merged_with_next":
            joins = after_match & ~is_match
        case _:
            assert_never(behavior)
    return words.cut_at(gather(edges, positions(~joins | gather(word_edges, edges))))
