"""Turns a value into the tensors that a `tf.while_loop` can carry from step to step, and back."""

from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.budget import MAX_LIST_ITEMS
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import base
from keras_tok.graph.chat.jinja.values.base import Flow, Lift, OneOf, Value, common_kind, options_of
from keras_tok.graph.chat.jinja.values.lists import Items, Listed, Series
from keras_tok.graph.chat.jinja.values.numbers import per_lane
from keras_tok.graph.tensors.light_ops import concat, gather


@dataclass
class LoopVariable:
    """What one variable can hold: any value of some kinds, some single values, and maybe lists.

    It is carried as a selector and the tensors of each kind. The items of all lists are flat.
    """

    kinds: list[Any] = field(default_factory=list)
    singles: list[Value] = field(default_factory=list)
    items: "LoopVariable | None" = None

    def admit(self, flow: Flow, value: Value, keep_strings: bool, old: Value = None) -> bool:
        """Makes room for the value, and says whether it had to. `old` is from before the loop."""
        grew = False
        for option in options_of(value):
            is_old, kind = any(option is other for other in options_of(old)), common_kind(option)
            if _is_list(option) and not is_old and self.items is None:
                self.items, grew = LoopVariable(), True
            if self._index_of(option) is None:
                grew = True
                if kind not in (None, Series) and not (keep_strings and isinstance(option, str)):
                    self.kinds.append(kind)
                elif base.is_static(option) or is_old:
                    self.singles.append(option)
                else:
                    raise Unsupported(f"a loop over the messages that keeps {option.description}")
        self.singles = [single for single in self.singles if common_kind(single) not in self.kinds]
        if self.items is not None:
            lists = [one for one in [*self.singles, *options_of(value)] if _is_list(one)]
            self.singles = [single for single in self.singles if not _is_list(single)]
            with flow.changed(failures=[]):  # any item shows all that a list can hold
                samples = [_as_series(flow, one).at(flow, per_lane(flow, 0)) for one in lists]
            for item in (item for item in samples if item is not base.GONE):
                if any(map(_is_list, options_of(item))):
                    raise Unsupported("a loop over the messages that builds a list of lists")
                grew |= self.items.admit(flow, item, keep_strings=False)
        return grew

    def _index_of(self, option: Value) -> int | None:
        if (kind := common_kind(option)) in self.kinds:
            return self.kinds.index(kind)
        if self.items is not None and _is_list(option):
            return len(self.kinds) + len(self.singles)
        found = [index for index, single in enumerate(self.singles) if base.same(single, option)]
        return len(self.kinds) + found[0] if found else None

    def pack(self, flow: Flow, value: Value) -> list[tf.Tensor]:
        options = options_of(value)
        tensors = [base.renumber(value, [self._index_of(option) or 0 for option in options])]
        for kind in self.kinds:
            if own := [option for option in options if common_kind(option) is kind]:
                filled = [option if common_kind(option) is kind else own[0] for option in options]
                tensors += base.columns_of(OneOf(value.selector, filled) if own[1:] else own[0])
            else:
                tensors += [tf.zeros([], dtype) for dtype in kind.dtypes]
        tensors = list(map(flow.lanes.broadcast, tensors))
        if self.items is None:
            return tensors
        series = _as_series(flow, value)
        flow.fail_where(series.size > MAX_LIST_ITEMS, f"it lists over {MAX_LIST_ITEMS} items.")
        size = tf.minimum(series.size, MAX_LIST_ITEMS)
        with flow.fan_out(per_lane(flow, 0), size) as (index, lift):
            items = self.items.pack(flow, series.at(flow, index, lift))
        return [*tensors, size, *items]

    def unpack(self, flow: Flow, tensors: list[tf.Tensor]) -> Value:
        rest = iter(tensors[1:])
        options = [kind(*(next(rest) for _ in kind.dtypes)) for kind in self.kinds] + self.singles
        if (items := self.items) is not None:
            size, *columns = rest
            starts, count = tf.cumsum(size, exclusive=True), tf.reduce_sum(size)
            columns = [concat(column, tf.zeros([1], column.dtype)) for column in columns]

            def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Value:
                index = tf.clip_by_value(lift(starts) + index, 0, count)
                return items.unpack(flow, [gather(column, index) for column in columns])

            options.append(Series(size, at))
        return OneOf(tensors[0], options) if len(options) > 1 else next(iter(options), base.GONE)


def _is_list(value: Value) -> bool:
    return isinstance(value, list | Items)


def _as_series(flow: Flow, value: Value) -> Series:
    """Returns whichever of the value's lists each lane has, and an empty one for other options."""
    lists: list[Value] = [one if _is_list(one) else [] for one in options_of(value)]
    series = [(Listed(one) if isinstance(one, list) else one).series(flow) for one in lists]
    return base.pick(value.selector, series) if len(series) > 1 else series[0]
