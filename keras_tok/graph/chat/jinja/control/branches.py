"""Control flow for all conversations at once: every branch is compiled, and masks choose."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple, NoReturn

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.sandbox import Sandbox
from keras_tok.graph.chat.jinja.syntax import OutOfSteps, Unsupported, deferred
from keras_tok.graph.chat.jinja.values.base import (
    GONE,
    Choice,
    Flag,
    Text,
    Value,
    copies_in,
    either,
    is_static,
    picked,
    tensors_of,
    where,
)
from keras_tok.graph.encode.input_checks import MAX_BATCH_BYTES

TOO_MUCH_TEXT = f"it writes more than {MAX_BATCH_BYTES} bytes for this batch. Use smaller batches."
MAX_UNCHECKED_COPIES = 8
# What these count as in the sandbox's budget, roughly by how long they take to compile.
_STEPS_AN_ITERATION, _STEPS_A_BRANCH, _STEPS_AN_OPERATION = 6, 10, 60

# The variables of each scope and namespace. It is replaced and never changed, so a branch can
# keep the one that it started from.
Store = dict[object, dict[str, Value]]


class Abandoned(Exception):
    """Every conversation that came this far has failed, or has left the loop's body."""


class Turns(NamedTuple):
    """The messages of the batch, flat. From JSON, the tensors have an entry for each node."""

    roles: Sequence[str]
    role_ids: tf.Tensor
    left_out: tf.Tensor  # of `assistant_mask`
    contents: Text | None = None
    tables: Any = None  # of the JSON


@dataclass(eq=False)
class Mask:
    """The conversations that reach a piece of code. Its ops are made only if something asks."""

    parent: "Mask | None"
    condition: Callable[[], tf.Tensor]

    @cached_property
    def tensor(self) -> tf.Tensor:
        return self.condition() if self.parent is None else self.parent.tensor & self.condition()


@dataclass(eq=False)
class Scope:
    parent: "Scope | None"
    symbols: Any = None  # jinja2's analysis of the names in it


class Failure(NamedTuple):
    mask: Mask
    message: Value
    line: int | None  # None if the message has it


class Exit(NamedTuple):
    mask: Mask
    store: Store
    is_break: bool


class Flow:
    """Where the compiler stands. `turns` is None if the messages are static too."""

    def __init__(self, sandbox: Sandbox, rows: tf.Tensor | None, turns: Any) -> None:
        self.sandbox, self.rows, self.turns = sandbox, rows, turns
        self.line = 1
        self.active = Mask(None, lambda: tf.fill([rows], True))
        self.store: Store = {}
        self.output: list[tuple[Mask, Value]] = []
        self.failures: list[Failure] = []
        self.exits: list[Exit] = []
        self.contents_read: list[tuple[Mask, tf.Tensor]] = []  # by whom, and of which message
        self.steps_left: tf.Tensor | None = None  # for each conversation's loops

    # Variables

    def get(self, owner: object, name: str, store: Store | None = None) -> Value:
        store = self.store if store is None else store
        while owner is not None:
            if name in store.get(owner, ()):
                return store[owner][name]
            owner = owner.parent if isinstance(owner, Scope) else None
        return Undefined(name=name)

    def set(self, owner: object, variables: dict[str, Value]) -> None:
        self.sandbox.step(len(self.store) // 100)
        self.store = self.store | {owner: self.store.get(owner, {}) | variables}

    def forget(self, owner: object) -> None:
        self.store = {other: names for other, names in self.store.items() if other is not owner}

    def merged(self, mask: Callable[[], tf.Tensor], first: Store, second: Store) -> Store:
        store = first | second
        for owner in first:
            if owner in second and first[owner] is not second[owner]:
                store[owner] = {
                    name: either(
                        mask(), self.get(owner, name, first), self.get(owner, name, second)
                    )
                    for name in first[owner] | second[owner]
                }
        return store

    # Errors

    def fail(self, message: Value) -> NoReturn:
        self.failures.append(Failure(self.active, message, self.line))
        raise Abandoned

    def fail_where(self, condition: tf.Tensor, message: Value) -> None:
        self.failures.append(Failure(Mask(self.active, lambda: condition), message, self.line))

    def first_errors(self) -> tf.Tensor:
        """For each conversation, the first failure as `line 3: message`, or an empty string."""
        errors = tf.fill([self.rows], "")
        for mask, message, line in reversed(self.failures):
            if isinstance(message, str):
                text = f"line {line}: {message}"
            else:
                text = tensors_of(message)[0]
                text = text if line is None else tf.strings.join([f"line {line}: ", text])
            errors = tf.where(mask.tensor, text, errors)
        return errors

    def static(self, function: Callable[..., Value], /, *args: Any, **kwargs: Any) -> Value:
        """Computes in Python. An error there is the template's, for those who reach it."""
        try:
            return function(*args, **kwargs)
        except (Unsupported, RecursionError):
            raise
        except Exception as error:
            self.fail(str(error))

    @property
    def reads_json(self) -> bool:
        return self.turns is not None and self.turns.tables is not None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """With JSON, a construct that has no ops fails only the conversations that reach it.

        Most such code is for a type of value that few conversations have.
        """
        active, store = self.active, self.store
        try:
            yield
        except Unsupported as construct:
            if not self.reads_json or isinstance(construct, OutOfSteps):
                raise
            self.active, self.store = active, store
            self.fail(deferred(construct))

    # Branches

    def branch(
        self, test: bool | Flag, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        if not isinstance(test, Flag):
            return then() if test else otherwise()
        results = self._fork([(lambda: test.tensor, then), (lambda: ~test.tensor, otherwise)])
        return either(test.tensor, *results)

    def each(self, function: Callable[..., Value], *values: Value) -> Value:
        """`function(*values)`, once for each option of each choice, so that it never sees one."""
        choice = next((value for value in values if isinstance(value, Choice | Flag)), None)
        if choice is None:
            return function(*values)
        if isinstance(choice, Flag):
            settled = [[side if v is choice else v for v in values] for side in (True, False)]
            return self.branch(choice, *(partial(self.each, function, *side) for side in settled))

        def with_option(index: int) -> Value:
            linked = [isinstance(v, Choice) and v.selector is choice.selector for v in values]
            pairs = zip(values, linked, strict=True)
            return self.each(function, *(v.options[index] if link else v for v, link in pairs))

        cases = [
            (partial(tf.equal, choice.selector, index), partial(with_option, index))
            for index in range(len(choice.options))
        ]
        return picked(choice.selector, self._fork(cases))

    def _fork(self, cases: Sequence[tuple[Callable[[], Any], Callable[[], Value]]]) -> list[Value]:
        active, before, exit_count, line = self.active, self.store, len(self.exits), self.line
        results, after = [], None
        for condition, body in cases:
            self.sandbox.step(_STEPS_A_BRANCH)
            self.active, self.store, self.line = Mask(active, condition), before, line
            try:
                with self.attempt():
                    results.append(body())
            except Abandoned:
                results.append(GONE)
                continue
            if after is None or after is self.store:
                after = self.store
            else:
                after = self.merged(_once(condition), self.store, after)
        self.active, self.store = active, before if after is None else after
        if after is None:
            raise Abandoned
        self._without(self.exits[exit_count:])
        return results

    # Loops

    def leave(self, *, is_break: bool) -> NoReturn:
        self.exits.append(Exit(self.active, self.store, is_break))
        raise Abandoned

    def iterations(self, bodies: Iterator[Callable[[], object]]) -> list[Exit]:
        """Runs one after the other, each for those who have not broken out. Gives the breaks."""
        active, outer_exits, breaks = self.active, self.exits, list[Exit]()
        store: Store | None = self.store
        for body in bodies:
            self.sandbox.step(_STEPS_AN_ITERATION)
            entered, self.exits, store = self.active, [], None
            with suppress(Abandoned), self.attempt():
                body()
                store = self.store
            store = self._with_exits(store, [exit for exit in self.exits if not exit.is_break])
            new_breaks = [exit for exit in self.exits if exit.is_break]
            breaks += new_breaks
            if store is None:
                break
            self.active, self.store = entered, store
            self._without(new_breaks)
        self.active, self.exits, store = active, outer_exits, self._with_exits(store, breaks)
        if store is None:
            raise Abandoned
        self.store = store
        return breaks

    def _with_exits(self, store: Store | None, exits: list[Exit]) -> Store | None:
        for exit in exits:
            mask = partial(getattr, exit.mask, "tensor")
            store = exit.store if store is None else self.merged(mask, exit.store, store)
        return store

    def _without(self, exits: list[Exit]) -> None:
        for exit in exits:
            self.active = Mask(self.active, partial(lambda mask: ~mask.tensor, exit.mask))

    # Output

    def write(self, text: Value) -> None:
        self.output.append((self.active, text))

    def captured(self, body: Callable[[], object]) -> Value:
        """What `body` writes."""
        with self.changed(output=[]):
            active = self.active
            body()
            return self.written(active)

    def written(self, reader: Mask | None) -> Value:
        """The output so far. It is right for the conversations of `reader`, or for all if None."""
        parts = []
        for mask, pieces in groupby(self.output, lambda piece: piece[0]):
            text = self.concatenated([text for _, text in pieces])
            if mask is not reader and text != "":
                data, authors = where(mask.tensor, tensors_of(text), ["", ""])
                text = Text(data, authors, copies_in(text))
            parts.append(text)
        return self.concatenated(parts)

    def concatenated(self, texts: Sequence[Value]) -> Value:
        """Joins strings, texts and choices among them."""
        parts: list[Value] = []
        for static, run in groupby(texts, is_static):
            group = list(run)
            parts += filter(None, [self.sandbox.paid("".join(group))]) if static else group
        if len(parts) < 2:
            return parts[0] if parts else ""
        self.sandbox.step(_STEPS_AN_OPERATION + len(parts))
        columns = [tensors_of(part) for part in parts]
        copies = sum(map(copies_in, parts))
        if copies > MAX_UNCHECKED_COPIES:
            lengths = [tf.strings.length(data) for data, _ in columns]
            fits = self.fits(sum(tf.cast(length, tf.int64) for length in lengths))
            columns, copies = [where(fits, column, ["", ""]) for column in columns], 1
        data, authors = (tf.strings.join(list(column)) for column in zip(*columns, strict=True))
        return Text(data, authors, copies)

    def fits(self, sizes: tf.Tensor) -> tf.Tensor:
        """Who may build a text of these sizes. If they are too much together, all fail."""
        total = tf.reduce_sum(tf.where(self.active.tensor, sizes, tf.zeros_like(sizes)))
        self.fail_where(total > MAX_BATCH_BYTES, TOO_MUCH_TEXT)
        return self.active.tensor & (total <= MAX_BATCH_BYTES)

    def pay_for_ops(self, count: int = 1) -> None:
        self.sandbox.step(_STEPS_AN_OPERATION * count)

    @contextmanager
    def changed(self, **attributes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(before)


def _once(function: Callable[[], tf.Tensor]) -> Callable[[], tf.Tensor]:
    return partial(getattr, Mask(None, function), "tensor")
