"""From a label's score for each token to spans, and from labelled spans to each token's label."""

import tensorflow as tf

from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.spans.tags import OUTSIDE, Tags
from keras_tok.graph.spans.windows import Windows
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import (
    UPPER_HALF,
    count_below,
    pair_keys,
    positions,
    previous,
    rows_of,
    splits_of,
)
from keras_tok.graph.tensors.light_ops import concat, gather
from keras_tok.graph.tensors.rows import left_neighbours, right_neighbours


def entities(
    text: Characters, windows: Windows, logits: tf.Tensor, tags: Tags
) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """The text of each entity, in order, and its columns."""
    samples, starts, ends, voters = _words(text, windows)
    chances = tf.nn.softmax(gather(tf.reshape(logits, [-1, len(tags.labels)]), voters))
    labels = tf.argmax(chances, 1, tf.int32)
    names = gather([tags.names.index(name) for name in tags.names], labels)
    opens = gather([tag in "BS" for tag in tags.tags], labels)
    opens |= previous(gather([tag in "ES" for tag in tags.tags], labels), True)
    opens |= tf.not_equal(names, previous(names, -1)) | tf.not_equal(samples, previous(samples, -1))
    groups, firsts = tf.cumsum(tf.cast(opens, tf.int32)) - 1, positions(opens)
    starts = text.after_space(gather(starts, firsts))
    ends = text.before_space(tf.math.segment_max(ends, groups))
    names = gather(tags.names, gather(names, firsts))
    kept = positions(tf.not_equal(names, OUTSIDE) & (starts < ends))
    samples, starts, ends = (
        gather(samples, gather(firsts, kept)),
        gather(starts, kept),
        gather(ends, kept),
    )
    return samples, {
        "text": text.between(starts, ends),
        "label": gather(names, kept),
        "score": gather(tf.math.segment_mean(tf.reduce_max(chances, 1), groups), kept),
        "offsets": text.offsets(samples, starts, ends),
    }


def _words(text: Characters, windows: Windows) -> tuple[tf.Tensor, ...]:
    """Each word's text, start and end, and its first token where that has the most context."""
    is_text = tf.equal(windows.sequences, 0)
    left, right = (
        tf.cumsum(tf.cast(is_text, tf.int32), 1, exclusive=True, reverse=backwards)
        for backwards in (False, True)
    )
    context = 2 * tf.minimum(left, right) + tf.sign(left)  # a window may begin within a word
    opens = tf.not_equal(windows.words, left_neighbours(windows.words, -1))
    places = positions(tf.reshape(is_text, [-1]))
    samples, starts, ends, words, context, opens = (
        gather(tf.reshape(matrix, [-1]), places)
        for matrix in (windows.sample_of_tokens(), *windows[:2], windows.words, context, opens)
    )
    starts, ends = text.places(samples, starts), text.places(samples, ends)
    counts = tf.math.unsorted_segment_max(words + 1, samples, tf.size(text.texts))
    splits = splits_of(tf.maximum(counts, 0))
    words += gather(splits, samples)
    word_starts = tf.math.unsorted_segment_min(starts, words, splits[-1])
    word_ends = tf.math.unsorted_segment_max(ends, words, splits[-1])
    is_first = opens & tf.equal(starts, gather(word_starts, words))
    ranks = pair_keys(tf.where(is_first, -context, 1), places)
    voters = tf.cast(tf.math.unsorted_segment_min(ranks, words, splits[-1]) % UPPER_HALF, tf.int32)
    seen = positions(word_ends >= 0)  # a row that is cut on the left lacks the first words
    return rows_of(splits, seen), *(gather(each, seen) for each in (word_starts, word_ends, voters))


def token_labels(
    windows: Windows,
    samples: tf.Tensor,
    spans: tf.Tensor,
    names: tf.Tensor,
    tags: Tags,
    ignore: int,
) -> tf.Tensor:
    """`samples`, `spans` and `names` have an entry for each span. A token may overlap its span."""
    known = [name for name in dict.fromkeys(tags.names) if name != OUTSIDE]
    real = positions(tf.not_equal(names, "") & tf.not_equal(names, OUTSIDE))
    real = gather(real, tf.argsort(gather(pair_keys(samples, spans[:, 0]), real)))
    samples, spans, names = (gather(column, real) for column in (samples, spans, names))
    is_name = tf.equal(names[:, None], tf.constant([*known, ""]))
    starts, ends = pair_keys(samples, spans[:, 0]), pair_keys(samples, spans[:, 1])
    for is_wrong, problem in (
        (~tf.reduce_any(is_name, 1), f"has no label in `labels`. Those name {', '.join(known)}."),
        ((spans[:, 0] < 0) | (starts >= ends), 'is empty or reversed. Padding has the label "".'),
        (starts < previous(ends, -1), "overlaps the one before. A token has one label: drop one."),
    ):
        span = "the span ", names, " from ", spans[:, 0], " to ", spans[:, 1]
        ends = refuse_where(ends, is_wrong, "In row ", samples, " ", *span, " ", problem)

    token_ends = _reaching_past_spaces(windows)
    firsts, lasts = (pair_keys(windows.samples[:, None], at) for at in (windows.starts, token_ends))
    span = tf.reshape(count_below(ends, tf.reshape(firsts, [-1]) + 1), tf.shape(firsts))
    starts, ends = (
        gather(concat(edge, tf.constant([2**62], tf.int64)), span) for edge in (starts, ends)
    )
    is_text = tf.equal(windows.sequences, 0)
    span = tf.where(is_text & (starts < lasts), span, -1)
    begins = tf.not_equal(span, left_neighbours(span, -1)) & (
        left_neighbours(is_text, False) | (firsts <= starts)
    )
    closes = tf.not_equal(span, right_neighbours(span, -1)) & (
        right_neighbours(is_text, False) | (lasts >= ends)
    )
    kinds = gather(concat([len(known)], tf.argmax(is_name, 1, tf.int32)), span + 1)
    table = [place for name in (*known, OUTSIDE) for place in tags.places(name)]
    labels = gather(table, 4 * kinds + 2 * tf.cast(begins, tf.int32) + tf.cast(closes, tf.int32))
    return tf.where(is_text, labels, ignore)


def _reaching_past_spaces(windows: Windows) -> tf.Tensor:
    """The ends of the tokens. One that is only its word's space reaches into that word.

    It has no width, or else, where offsets count spaces, it takes one place between two words.
    """
    starts, ends, words = windows.starts, windows.ends, windows.words
    follows_word = tf.equal(words, left_neighbours(words, -1) + 1) & tf.greater(words, 0)
    is_between = (
        follows_word & tf.equal(starts, left_neighbours(ends, 0)) & tf.equal(ends, starts + 1)
    )
    is_space = (tf.equal(starts, ends) | is_between) & tf.equal(words, right_neighbours(words, -1))
    return ends + tf.cast(is_space, tf.int32)
