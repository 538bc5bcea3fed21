"""Turns matches into words, in each of the ways that a `Split` can."""

from typing import assert_never

import tensorflow as tf

from keras_tok.graph.tensors.indexing import flags_at, positions, previous
from keras_tok.graph.tensors.light_ops import but_first, but_last, gather
from keras_tok.graph.tensors.texts import Spans
from keras_tok.graph.tensors.words import Words
from keras_tok.spec import Behavior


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
