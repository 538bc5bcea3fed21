"""What Whisper writes beside its text, which `skip_special_tokens` leaves out."""

import re

import tensorflow as tf

from keras_tok.graph.tensors.indexing import row_ids, splits_of
from keras_tok.spec import Spec

_TIMESTAMP = re.compile(r"<\|[0-9]+\.[0-9]+\|>")


def prompt_edges(spec: Spec) -> tuple[int, int] | None:
    """The ids that open a prompt and the transcript, if this is Whisper's vocabulary."""
    ids = {added.token.content: added.id for added in spec.added}
    opening, closing = ids.get("<|startofprev|>"), ids.get("<|startoftranscript|>")
    return None if opening is None or closing is None else (opening, closing)


def timestamp_ids(spec: Spec) -> list[int]:
    added = spec.added if prompt_edges(spec) else ()
    return [each.id for each in added if _TIMESTAMP.fullmatch(each.token.content)]


def in_prompt(ids: tf.Tensor, row_splits: tf.Tensor, edges: tuple[int, int]) -> tf.Tensor:
    """From a row's first opening id to its first closing one.

    With the edges 8 and 9, `0 8 1 9 1` gives `F T T F F`.
    """
    rows = row_ids(row_splits)
    counts = [splits_of(tf.cast(tf.equal(ids, edge), tf.int32)) for edge in edges]
    opened, closed = (each[1:] > tf.gather(tf.gather(each, row_splits), rows) for each in counts)
    return opened & ~closed
