"""Loops. One of static length is unrolled, and one of computed length is a `tf.while_loop`.

If no step affects another, many steps run side by side, each in a lane of its own. Otherwise they
run in order, and namespaces carry values from one to the next. Which attributes change, and to
what, shows while the body is compiled, so it is compiled again until the loop can hold all of that.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.graph.chat.jinja import budget
from keras_tok.graph.chat.jinja.control import branches
from keras_tok.graph.chat.jinja.control.branches import Abandoned, Exit, Lanes, Mask, Store
from keras_tok.graph.chat.jinja.control.loop_variables import LoopVariable
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values.base import Lift, Value, either, same, unlifted
from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.tensors.indexing import row_ids, run_indices
from keras_tok.graph.tensors.light_ops import any_of, gather, literal, select, vector
from keras_tok.graph.tensors.rows import first_in_rows
from keras_tok.graph.tensors.texts import joined

_MAX_ATTEMPTS, _ATTEMPTS_KEEPING_STRINGS = 8, 2

Key = tuple[object, str]  # a namespace and an attribute
Body = Callable[[tf.Tensor, Lift], object]


class _State(NamedTuple):
    step: tf.Tensor
    running: tf.Tensor
    errors: tf.Tensor
    steps_left: tf.Tensor
    size: tf.Tensor  # of all that was written
    written: list[tf.TensorArray]  # joining at each step would be quadratic
    variables: list[list[tf.Tensor]]


class _DoesNotFit(Exception):
    """The loop's variables had to grow. The argument names one of them."""


class Flow(branches.Branches):
    steps_left: tf.Tensor = None  # for each conversation's loops
    markable: bytes | None = None  # the pair of marks that a loop here may write

    def unroll(self, bodies: Iterable[Callable[[], object]]) -> list[Exit]:
        """Runs each body in the lanes that have not met a `break`, and returns the breaks."""
        active, outer_exits, breaks = self.active, self.exits, list[Exit]()
        store: Store | None = self.store
        for body in bodies:
            self.budget.step(5)
            entered, self.exits, store = self.active, [], None
            with suppress(Abandoned), self.attempt():
                body()
                store = self.store
            store = self._rejoin(store, [exit for exit in self.exits if not exit.is_break])
            new_breaks = [exit for exit in self.exits if exit.is_break]
            breaks += new_breaks
            if store is None:
                break
            self.active, self.store = entered, store
            self.deactivate(new_breaks)
        self.active, self.exits, store = active, outer_exits, self._rejoin(store, breaks)
        if store is None:
            raise Abandoned
        self.store = store
        return breaks

    def _rejoin(self, store: Store | None, exits: list[Exit]) -> Store | None:
        for exit in exits:
            mask = partial(getattr, exit.mask, "tensor")
            store = exit.store if store is None else self.merge_stores(mask, exit.store, store)
        return store

    def isolated(self, active: tf.Tensor, **attributes: Any) -> Any:
        """A context for code in a graph of its own, whose output and failures the caller takes."""
        fresh: dict[str, Any] = {"output": [], "failures": [], "contents_read": [], "exits": []}
        return self.changed(
            active=Mask(None, lambda: active), store=self.store, **fresh, **attributes
        )

    @contextmanager
    def fan_out(self, starts: tf.Tensor, limits: tf.Tensor) -> Iterator[tuple[tf.Tensor, Lift]]:
        """Gives each index in each lane's range a lane. Their output and errors go to that lane."""
        index, splits = run_indices(starts, limits)
        parents, count = row_ids(splits), tf.size(limits)
        lanes = Lanes(gather(self.lanes.rows, parents), self.lanes, parents, self.store)
        with self.isolated(lanes.broadcast(literal(True, tf.bool)), lanes=lanes):
            everyone = self.active
            yield index, lanes.lift
            text = self.written(everyone)
            errors = self.first_errors() if self.failures else None
        if text != "":
            join = partial(tf.raw_ops.UnsortedSegmentJoin, segment_ids=parents, num_segments=count)
            self.write(Text.of(text).map(lambda x: vector(join(inputs=lanes.broadcast(x)))))
        if errors is not None:
            self.fail_with(first_in_rows(errors, splits))

    def repeat(
        self, size: tf.Tensor, body: Body, expected: Sequence[tuple[Key, Value]] = ()
    ) -> None:
        """Runs `body(index, lift)` for each index below `size`, which differs between lanes.

        `expected` has values that the body is known to give to attributes. It saves attempts, whose
        count multiplies where loops are nested.
        """
        line, variables = self.line, dict[Key, LoopVariable]()
        if not expected:
            with suppress(branches.NeedsOrder):
                return self._loop(size, body, None, False)
        for key, value in expected:
            for each in (old := self.get(*key), value):
                variables.setdefault(key, LoopVariable()).admit(self, each, True, old)
        for attempt in range(_MAX_ATTEMPTS):
            self.line = line
            try:
                return self._loop(size, body, variables, attempt < _ATTEMPTS_KEEPING_STRINGS)
            except _DoesNotFit as error:
                self.line, name = line, error.args[0]
        raise Unsupported(f"a loop over the messages that builds up `{name}`")

    def _loop(
        self, size: tf.Tensor, body: Body, kept: dict[Key, LoopVariable] | None, keep_strings: bool
    ) -> None:
        """Without `kept`, the steps run side by side."""
        outside, line, rows = self.store, self.line, self.lanes.rows
        variables, wrote = {} if kept is None else kept, list[Any]()
        size, zero = select(self.active.tensor, size, literal(0, tf.int64)), literal(0, tf.int64)
        spent = tf.math.unsorted_segment_sum(size, rows, tf.size(self.steps_left))
        steps_left = self.steps_left - spent
        is_over = gather(steps_left, rows) < zero
        width = literal(1, tf.int64)
        if kept is None:
            width = budget.steps_at_once(select(size > zero, gather(self.turns.sizes, rows), zero))

        def load(tensors: list[list[tf.Tensor]]) -> None:
            for ((owner, name), variable), each in zip(variables.items(), tensors, strict=True):
                self.set(owner, {name: variable.unpack(self, each)})

        def pack() -> list[list[tf.Tensor]]:
            return [variable.pack(self, self.get(*key)) for key, variable in variables.items()]

        def side_by_side(start: tf.Tensor, running: tf.Tensor) -> list[Exit]:
            limits = select(running, tf.minimum(size, start + width), zero)
            with self.fan_out(start, limits) as (index, lift), suppress(Abandoned):
                if self.unroll([partial(body, index, lift)]):
                    raise branches.NeedsOrder
            return []

        def in_order(start: tf.Tensor, running: tf.Tensor) -> list[Exit]:
            before, breaks = self.store, []
            with suppress(Abandoned):
                breaks = self.unroll([partial(body, self.lanes.broadcast(start), unlifted)])
            self._make_room(outside, before, variables, keep_strings)
            for owner, name in variables:  # lanes that have finished keep what they had
                new, old = self.get(owner, name), self.get(owner, name, before)
                self.set(owner, {name: either(running, new, old)})
            return breaks

        def step(*fields: Any) -> tuple[Any, ...]:
            state = _State(*fields)
            start = tf.cast(state.step, tf.int64) * width
            with self.isolated(state.running, steps_left=state.steps_left):
                load(state.variables)
                errors, running = state.errors, state.running & (start + width < size)
                for exit in (side_by_side if kept is None else in_order)(start, state.running):
                    running &= ~exit.mask.tensor
                tensors = pack()
                if self.failures:
                    errors = select(state.running, self.first_errors(), errors)
                    running &= errors == ""
                total, written, wrote[:] = state.size, state.written, self.output
                if self.output:
                    text = Text.of(self.written(None)).map(self.lanes.broadcast)
                    total += budget.total_size([text.tensor, text.sources])
                    pairs = zip(written, text.columns(), strict=True)
                    written = [array.write(state.step, column) for array, column in pairs]
                return (
                    state.step + 1,
                    vector(running),
                    errors,
                    self.steps_left,
                    total,
                    written,
                    tensors,
                )

        def goes_on(*fields: Any) -> tf.Tensor:
            state = _State(*fields)
            texts = [x for x in tf.nest.flatten(state.variables) if x.dtype == tf.string]
            total = state.size + (budget.total_size(texts) // 2 if texts else zero)
            return any_of(state.running) & (total <= budget.MAX_BATCH_BYTES)

        blank = self.lanes.broadcast(literal(b"", tf.string))
        array = tf.TensorArray(tf.string, 1, dynamic_size=True, element_shape=[None]).write(
            0, blank
        )
        written, running = [array] * len(Text.dtypes), (size > zero) & ~is_over
        first = (literal(0), running, blank, steps_left, zero, written, pack())
        last = _State(*tf.while_loop(goes_on, step, first, parallel_iterations=1))

        self.line, self.steps_left = line, last.steps_left
        self.fail_where(is_over, budget.TOO_MANY_STEPS)
        self.fail_with(last.errors)
        self.fail_where(last.running, budget.TOO_MUCH_TEXT)
        load(last.variables)
        if wrote:
            self.write(Text(*(joined(array.stack()) for array in last.written)))

    def _make_room(
        self, outside: Store, before: Store, variables: dict[Key, LoopVariable], keep_strings: bool
    ) -> None:
        """Widens the loop's variables to what the step has set, and raises if any did grow."""
        grown = []
        for owner in (owner for owner in before if owner not in self.lanes.inherited):
            for name, value in self.store.get(owner, {}).items():
                old = self.get(owner, name, outside)
                if (owner, name) not in variables:
                    if same(value, old):
                        continue
                    variables[owner, name] = LoopVariable()
                    variables[owner, name].admit(self, old, True, old)
                    grown.append(name)
                if variables[owner, name].admit(self, value, keep_strings, old):
                    grown.append(name)
        if grown:
            raise _DoesNotFit(grown[0])
