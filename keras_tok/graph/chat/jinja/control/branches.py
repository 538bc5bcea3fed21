"""Masked execution: every branch is compiled, and masks say which lanes it applies to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple, NoReturn

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja import budget
from keras_tok.graph.chat.jinja.sandbox import Sandbox
from keras_tok.graph.chat.jinja.syntax import OverBudget, Unsupported, deferred
from keras_tok.graph.chat.jinja.values import base
from keras_tok.graph.chat.jinja.values.base import Flag, OneOf, Value, either, is_static
from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.tensors.light_ops import gather, literal, select, vector

# The variables of each scope and namespace. It is replaced and never changed, so a branch can
# keep the one that it started from.
Store = dict[object, dict[str, Value]]


class Abandoned(Exception):
    """Every lane that came this far has failed, or has left the loop's body."""


class NeedsOrder(Exception):
    """A step of a loop affects later ones, so the steps cannot run side by side."""


class Turns(NamedTuple):
    """The messages of the batch, flat. From JSON, the tensors have an entry for each node."""

    roles: Sequence[str]
    role_ids: tf.Tensor
    left_out: tf.Tensor  # of `assistant_mask`
    leaves_out: tf.Tensor  # for each conversation: whether it has such a message
    sizes: tf.Tensor  # the bytes of each conversation
    is_live: tf.Tensor  # for each conversation: whether it has passed all checks so far
    contents: Text | None = None
    tables: Any = None  # of the JSON


@dataclass(eq=False)
class Lanes:
    """What the entries of tensors stand for: conversations, or steps of a loop in outer lanes."""

    rows: tf.Tensor  # the conversation of each
    outer: "Lanes | None" = None
    parents: tf.Tensor | None = None  # the outer lane of each
    inherited: Store = field(default_factory=dict)  # whose values belong to outer lanes
    _lifted: dict[Value, Value] = field(default_factory=dict)

    def broadcast(self, tensor: tf.Tensor) -> tf.Tensor:
        return tf.fill(tf.shape(self.rows), tensor) if tensor.shape.rank == 0 else tensor

    def lift(self, tensor: tf.Tensor) -> tf.Tensor:
        return tensor if tensor.shape.rank == 0 else gather(tensor, self.parents)

    def read(self, owner: object, value: Value) -> Value:
        """Returns the value of one of the owner's variables in these lanes."""
        if self.outer is None or owner not in self.inherited or is_static(value):
            return value
        if value not in self._lifted:
            with self.rows.graph.as_default():
                self._lifted[value] = self.outer.read(owner, value).map(self.lift)
        return self._lifted[value]


@dataclass(eq=False)
class Mask:
    """The lanes that reach a piece of code. Its ops are made only if something asks."""

    parent: "Mask | None"
    condition: Callable[[], tf.Tensor]
    checked: set[Any] = field(default_factory=set)

    @cached_property
    def tensor(self) -> tf.Tensor:
        return self.condition() if self.parent is None else self.parent.tensor & self.condition()


@dataclass(eq=False)
class Scope:
    parent: "Scope | None"


class Exit(NamedTuple):
    mask: Mask
    store: Store
    is_break: bool


class Branches:
    """The evaluator's state. `turns` is None if the messages are static too."""

    def __init__(self, variables: dict[str, Any], turns: Any) -> None:
        self.budget, self.turns, self.tables = (
            budget.Budget(variables),
            turns,
            turns and turns.tables,
        )
        self.sandbox, self.line = Sandbox(self.budget), 1
        self.lanes = Lanes(turns and tf.range(tf.size(turns.sizes)))
        self.active = Mask(None, lambda: turns.is_live)
        self.store: Store = {}
        self.output: list[tuple[Mask, Value]] = []
        self.failures: list[tuple[Mask, Value]] = []  # each with its message
        self.exits: list[Exit] = []
        self.contents_read: list[tuple[Mask, tf.Tensor]] = []  # by whom, and of which message
        self._looked_up: dict[tuple[Any, Any], tf.Tensor] = {}

    @contextmanager
    def changed(self, **attributes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(before)

    def lookup(self, table: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
        """`gather`, done once for each table and index, and outside the loops that it can be."""
        if (key := (table.ref(), index.ref())) not in self._looked_up:
            with index.graph.as_default():
                self._looked_up[key] = gather(table, index)
        return self._looked_up[key]

    # Variables

    def get(self, owner: object, name: str, store: Store | None = None) -> Value:
        store = self.store if store is None else store
        while owner is not None:
            if name in store.get(owner, ()):
                return self.lanes.read(owner, store[owner][name])
            owner = owner.parent if isinstance(owner, Scope) else None
        return Undefined(name=name)

    def set(self, owner: object, variables: dict[str, Value]) -> None:
        if owner in self.lanes.inherited:
            raise NeedsOrder
        self.budget.step(len(self.store) // 100)
        self.store = self.store | {owner: self.store.get(owner, {}) | variables}

    def merge_stores(self, mask: Callable[[], tf.Tensor], first: Store, second: Store) -> Store:
        store = first | second
        for owner in first:
            if owner in second and first[owner] is not second[owner]:
                store[owner] = {
                    name: either(mask(), *(self.get(owner, name, side) for side in (first, second)))
                    for name in first[owner] | second[owner]
                }
        return store

    # Errors

    def fail(self, message: Value) -> NoReturn:
        self.failures.append((self.active, self.concatenate([f"line {self.line}: ", message])))
        raise Abandoned

    def fail_where(self, condition: tf.Tensor, message: str) -> None:
        mask: Mask | None = self.active
        while mask is not None and condition.ref() not in mask.checked:
            mask = mask.parent
        if mask is not None:  # these lanes have been through the same check
            return
        self.active.checked.add(condition.ref())
        self.failures.append((Mask(self.active, lambda: condition), f"line {self.line}: {message}"))

    def fail_with(self, errors: tf.Tensor) -> None:
        """Fails the active lanes whose entry is not empty, with that as the message."""
        self.failures.append(
            (Mask(self.active, lambda: errors != ""), Text(errors, errors, errors))
        )

    def refuse(self, construct: object) -> NoReturn:
        self.fail(deferred(construct))

    def refuse_where(self, condition: tf.Tensor, construct: str) -> None:
        self.fail_where(condition, deferred(construct))

    def first_errors(self) -> tf.Tensor:
        """Returns each lane's first failure, as in "line 3: message", or an empty string."""
        masks = [mask.tensor for mask, _ in self.failures]
        first = tf.argmax(tf.stack([*masks, self.lanes.broadcast(literal(True, tf.bool))]), 0)
        errors = gather(
            [text if is_static(text) else "" for _, text in self.failures] + [""], first
        )
        for index, (_, text) in enumerate(self.failures):
            errors = errors if is_static(text) else select(first == index, text.tensor, errors)
        return vector(errors)

    def static(self, function: Callable[..., Value], /, *args: Any, **kwargs: Any) -> Value:
        """Computes in Python. An error there is the template's, in the active lanes."""
        try:
            return function(*args, **kwargs)
        except (Unsupported, RecursionError):
            raise
        except Exception as error:
            self.fail(str(error))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """With JSON, a construct that has no ops fails only the lanes that reach it.

        Most such code is for a type of value that few conversations have.
        """
        active, store = self.active, self.store
        try:
            yield
        except Unsupported as construct:
            if self.tables is None or isinstance(construct, OverBudget):
                raise
            self.active, self.store = active, store
            self.refuse(construct)

    # Branches

    def branch(
        self, test: base.Truth, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        if not isinstance(test, Flag):
            return then() if test else otherwise()
        results = self._fork([(lambda: test.tensor, then), (lambda: ~test.tensor, otherwise)])
        return either(test.tensor, *results)

    def each(self, function: Callable[..., Value], *values: Value) -> Value:
        """Returns `function(*values)`, run in a branch for each option of a `OneOf` or a `Flag`."""
        self.budget.step()
        split = next((value for value in values if isinstance(value, OneOf | Flag)), None)
        if split is None:
            return function(*values)
        if isinstance(split, Flag):
            settled = [[side if v is split else v for v in values] for side in (True, False)]
            return self.branch(split, *(partial(self.each, function, *side) for side in settled))

        def with_option(index: int) -> Value:
            linked = [isinstance(v, OneOf) and v.selector is split.selector for v in values]
            pairs = zip(values, linked, strict=True)
            return self.each(function, *(v.options[index] if link else v for v, link in pairs))

        cases = [
            (partial(tf.equal, split.selector, index), partial(with_option, index))
            for index in range(len(split.options))
        ]
        return base.pick(split.selector, self._fork(cases))

    def _fork(self, cases: Sequence[tuple[Callable[[], Any], Callable[[], Value]]]) -> list[Value]:
        active, before, exit_count, line = self.active, self.store, len(self.exits), self.line
        results, after = [], None
        for condition, body in cases:
            condition = cache(condition)
            self.active, self.store, self.line = Mask(active, condition), before, line
            try:
                with self.attempt():
                    results.append(body())
            except Abandoned:
                results.append(base.GONE)
                continue
            after = self.store if after is None else self.merge_stores(condition, self.store, after)
        self.active, self.store = active, before if after is None else after
        if after is None:
            raise Abandoned
        self.deactivate(self.exits[exit_count:])
        return results

    def leave(self, *, is_break: bool) -> NoReturn:
        self.exits.append(Exit(self.active, self.store, is_break))
        raise Abandoned

    def deactivate(self, exits: list[Exit]) -> None:
        for exit in exits:
            self.active = Mask(self.active, partial(lambda mask: ~mask.tensor, exit.mask))

    # Output

    def write(self, text: Value) -> None:
        self.output.append((self.active, text))

    def capture(self, body: Callable[[], object]) -> Value:
        """Returns what `body` writes."""
        with self.changed(output=[]):
            active = self.active
            body()
            return self.written(active)

    def written(self, reader: Mask | None) -> Value:
        """Returns the output so far. It is right in the lanes of `reader`, or in all if None."""
        parts = []
        for mask, pieces in groupby(self.output, lambda piece: piece[0]):
            text = self.concatenate([text for _, text in pieces])
            parts.append(
                text if mask is reader or text == "" else Text.merge(mask.tensor, text, "")
            )
        return self.concatenate(parts)

    def concatenate(self, texts: Sequence[Value]) -> Value:
        """Joins strings, texts, and options among them."""
        parts: list[Value] = []
        for static, run in groupby(texts, is_static):
            group = list(run)
            parts += filter(None, [self.budget.charge("".join(group))]) if static else group
        if len(parts) < 2:
            return parts[0] if parts else ""
        parts = list(map(Text.of, parts))
        if (copies := sum(part.copies for part in parts)) > budget.MAX_UNCHECKED_COPIES:
            parts, copies = self._within_limit(parts), 1
        columns = zip(*(part.columns() for part in parts), strict=True)
        return Text(*(tf.strings.join(list(column)) for column in columns), copies=copies)  # type: ignore[misc]

    def active_text(self, text: Text, growth: float = 1) -> Text:
        """Replaces the text with "" in inactive lanes, so that costly string ops skip them.

        `growth` is how many times as long those ops can make it.
        """
        if text.copies * growth > budget.MAX_UNCHECKED_COPIES:
            return replace(self._within_limit([text], growth)[0], copies=1)
        return replace(Text.merge(self.active.tensor, text, ""), copies=text.copies * growth)

    def _within_limit(self, texts: list[Text], growth: float = 1) -> list[Text]:
        """If the active lanes' texts pass the batch's limit together, all fail and are emptied."""
        size = budget.total_size(
            [x for t in texts for x in (t.tensor, t.sources)], self.active.tensor
        )
        fits = size <= int(budget.MAX_BATCH_BYTES / growth)
        self.fail_where(~fits, budget.TOO_MUCH_TEXT)
        kept = self.active.tensor & fits
        return [Text.merge(kept, text, "") for text in texts]
