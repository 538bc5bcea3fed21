"""Turns a value into the tensors that a `tf.while_loop` can carry from step to step, and back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values.base import (
    GONE,
    Choice,
    Flag,
    JsonMessage,
    Listed,
    Message,
    Node,
    Number,
    Series,
    Text,
    Value,
    describe,
    either,
    is_static,
    kind_of,
    options_of,
    same,
    series_of,
    tensors_of,
)

_MAX_ITEMS = 10_000
_BLANKS: dict[type, list[Any]] = {Text: [b"", b""], Number: [0], Flag: [False], Message: [0]}
_DTYPES = {Text: tf.string, Number: tf.int64, Flag: tf.bool, Message: tf.int64}
_BLANKS |= {Node: [0], JsonMessage: [0]}
_DTYPES |= {Node: tf.int32, JsonMessage: tf.int32}


@dataclass
class Carrier:
    """What one variable can hold: any value of some kinds, some single values, and maybe lists.

    It is carried as a selector and the tensors of each kind. A list's tensors are `[items, rows]`.
    """

    kinds: list[type] = field(default_factory=list)
    singles: list[Value] = field(default_factory=list)
    items: "Carrier | None" = None

    def admit(self, flow: Flow, value: Value, *, keep_strings: bool, old: Value = None) -> bool:
        """Makes room for the value, and says whether it had to. `old` is from before the loop."""
        grew = False
        for option in options_of(value):
            if _is_list(option) and not _is_among(option, old) and self.items is None:
                self.items, grew = Carrier(), True
            if self._place_of(option) is None:
                kind, grew = kind_of(option), True
                if kind in _BLANKS and not (keep_strings and isinstance(option, str)):
                    self.kinds.append(kind)
                elif is_static(option) or _is_among(option, old):
                    self.singles.append(option)
                else:
                    raise Unsupported(f"a loop over the messages that keeps {describe(option)}")
        self.singles = [single for single in self.singles if kind_of(single) not in self.kinds]
        if self.items is not None:
            lists = [one for one in [*self.singles, *options_of(value)] if _is_list(one)]
            self.singles = [single for single in self.singles if not _is_list(single)]
            for item in (item for one in lists for item in _some_items(flow, one)):
                if any(map(_is_list, options_of(item))):
                    raise Unsupported("a loop over the messages that builds a list of lists")
                grew |= self.items.admit(flow, item, keep_strings=False)
        return grew

    def _place_of(self, option: Value) -> int | None:
        if (kind := kind_of(option)) and kind in self.kinds:
            return self.kinds.index(kind)
        if self.items is not None and _is_list(option):
            return len(self.kinds) + len(self.singles)
        places = [place for place, single in enumerate(self.singles) if same(single, option)]
        return len(self.kinds) + places[0] if places else None

    def packed(self, flow: Flow, value: Value, shape: list[tf.Tensor]) -> list[tf.Tensor]:
        options = options_of(value)
        places = [self._place_of(option) or 0 for option in options]
        tensors = [tf.gather(places, value.selector) if len(places) > 1 else places[0]]
        for kind in self.kinds:
            columns = _BLANKS[kind]
            if own := [option for option in options if kind_of(option) is kind]:
                filled = [option if kind_of(option) is kind else own[0] for option in options]
                columns = tensors_of(Choice(value.selector, filled) if len(own) > 1 else own[0])
            tensors += [tf.convert_to_tensor(column, _DTYPES[kind]) for column in columns]
        tensors = [tf.broadcast_to(tensor, shape) for tensor in tensors]
        if self.items is None:
            return tensors
        series = _as_one_series(flow, value)
        flow.fail_where(series.length > _MAX_ITEMS, f"it builds a list of over {_MAX_ITEMS} items.")
        length = tf.minimum(series.length, _MAX_ITEMS)
        count = tf.maximum(tf.reduce_max(length), 1)
        shape = [tf.cast(count, tf.int32), flow.rows]
        items = series.at(tf.broadcast_to(tf.range(count)[:, None], shape))
        return [*tensors, length, *self.items.packed(flow, items, shape)]

    def unpacked(self, flow: Flow, tensors: list[tf.Tensor]) -> Value:
        rest = iter(tensors[1:])
        options = [kind(*(next(rest) for _ in _BLANKS[kind])) for kind in self.kinds]
        options += self.singles
        if (items := self.items) is not None:
            length, *matrices = rest

            def at(index: tf.Tensor) -> Value:
                index = tf.clip_by_value(tf.cast(index, tf.int32), 0, tf.shape(matrices[0])[0] - 1)
                places = index * flow.rows + tf.range(flow.rows)
                columns = [tf.gather(tf.reshape(matrix, [-1]), places) for matrix in matrices]
                return items.unpacked(flow, columns)

            options.append(Series(length, at))
        return Choice(tensors[0], options) if len(options) > 1 else next(iter(options), GONE)


def _is_list(value: Value) -> bool:
    return isinstance(value, list | Listed | Series)


def _is_among(option: Value, value: Value) -> bool:
    return any(option is other for other in options_of(value))


def _some_items(flow: Flow, value: Value) -> Iterator[Value]:
    """Enough of a list's items to show all that it can hold."""
    if isinstance(value, Series):
        item = value.at(tf.zeros([flow.rows], tf.int64))
        return iter([] if item is GONE else [item])
    return iter(value.items if isinstance(value, Listed) else value)


def _as_one_series(flow: Flow, value: Value) -> Series:
    """Whichever of its lists each conversation has."""
    series = GONE
    for index, option in enumerate(options_of(value)):
        if _is_list(option):
            if not isinstance(option, Series):
                option = series_of([*_some_items(flow, option)], flow.rows)
            is_chosen = None if series is GONE else tf.equal(value.selector, index)
            series = either(is_chosen, option, series)
    return series_of([], flow.rows) if series is GONE else series  # type: ignore[return-value]
