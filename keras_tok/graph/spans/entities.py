"""From a label's score for each token to spans, and from labelled spans to each token's label."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.spans.windows import Windows, refuse_nan
from keras_tok.graph.spans.words import label_units
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import (
    count_below,
    pair_keys,
    positions,
    previous,
)
from keras_tok.graph.tensors.light_ops import concat, gather
from keras_tok.graph.tensors.rows import left_neighbours, right_neighbours

OUTSIDE = "O"
_PREFIXES = {"B-": "B", "I-": "I", "E-": "E", "L-": "E", "S-": "S", "U-": "S"}
# The tags that serve for a token, best first, by whether it begins and whether it ends its span.
_WANTED = ("IBES", "EIBS", "BIES", "SBEI")


class Tags:
    """What a model's labels mean, in IOB1, IOB2, BIOES, BILOU or bare. A dict is `id2label`."""

    def __init__(self, labels: Any) -> None:
        if isinstance(labels, Mapping) and {*map(str, labels)} == {*map(str, range(len(labels)))}:
            labels = [labels[key] for key in sorted(labels, key=int)]
        if not isinstance(labels, list | tuple) or not all(isinstance(s, str) for s in labels):
            raise TypeError(f'`labels` is a list such as ["O", "B-PER", "I-PER"], not {labels!r}.')
        if not labels or "" in labels or len(set(labels)) < len(labels):
            raise ValueError(f"`labels` is {labels!r}. Give each of the model's labels once.")
        self.labels = list(labels)
        has_prefixes = any(label.startswith(("B-", "I-")) for label in labels)  # not "E-MAIL" alone
        is_split = [has_prefixes and label[:2] in _PREFIXES for label in labels]
        pairs = list(zip(labels, is_split, strict=True))
        self.tags = [_PREFIXES[label[:2]] if split else "I" for label, split in pairs]
        self.names = [label[2:] if split else label for label, split in pairs]

    def places(self, name: str) -> list[int]:
        """The label of a token of such a span: inside it, last, first, and alone."""
        own = {self.tags[place]: place for place, each in enumerate(self.names) if each == name}
        return [next(own[tag] for tag in wanted if tag in own) for wanted in _WANTED]


def entities(
    text: Characters, windows: Windows, logits: tf.Tensor, tags: Tags, *, by_token: bool
) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """The text of each entity, in order, and its columns."""
    samples, starts, ends, voters = label_units(text, windows, by_token=by_token)
    chances = tf.nn.softmax(gather(tf.reshape(logits, [-1, len(tags.labels)]), voters))
    chances = refuse_nan(chances, tf.reduce_sum(chances, 1), samples, "logits")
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
    _, _, lengths, advice = windows.extent(0)
    for is_wrong, problem in (
        (~tf.reduce_any(is_name, 1), f"has no label in `labels`. Those name {', '.join(known)}."),
        ((spans[:, 0] < 0) | (starts >= ends), 'is empty or reversed. Padding has the label "".'),
        (starts < previous(ends, -1), "overlaps the one before. A token has one label: drop one."),
        (spans[:, 1] > gather(lengths, samples), f"lies beyond its text. {advice}"),
    ):
        span = "the span ", names, " from ", spans[:, 0], " to ", spans[:, 1]
        ends = refuse_where(ends, is_wrong, "In row ", samples, " ", *span, " ", problem)

    # A word's space that is a token of its own has no width, and takes the label of that word.
    is_space = tf.equal(windows.starts, windows.ends)
    is_space &= tf.equal(windows.words, right_neighbours(windows.words, -1))
    token_ends = windows.ends + tf.cast(is_space, tf.int32)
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
