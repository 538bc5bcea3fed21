"""A macro that calls itself on JSON, as one function of the graph for each depth.

Written out at each call, a macro with three such calls would be compiled 3 ** depth times.
"""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import tensorflow as tf

from keras_tok.graph.chat.jinja.budget import MAX_UNCHECKED_COPIES
from keras_tok.graph.chat.jinja.control.branches import Abandoned, Lanes
from keras_tok.graph.chat.jinja.values import base
from keras_tok.graph.chat.jinja.values.base import Flow, Keywords, Value
from keras_tok.graph.chat.jinja.values.lists import Listed
from keras_tok.graph.chat.jinja.values.mappings import Record
from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.ops.functions import as_one_op
from keras_tok.graph.tensors.light_ops import any_of, vector, whole_branches


def on_fresh_stack(function: Callable[[], Value]) -> Value:
    """Runs it in a thread. Each depth is compiled inside the last, past one stack's limit."""
    graph = tf.compat.v1.get_default_graph()

    def run() -> Value:
        with graph.as_default(), whole_branches():
            return function()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()


def signature_of(arguments: Keywords) -> str | None:
    """Returns all that is static about them, or None unless they hold tensors and only such."""
    leaves = [*arguments.values()]
    for leaf in leaves:
        leaves += leaf.values if isinstance(leaf, Listed) else []
        leaves += leaf.fields.values() if isinstance(leaf, Record) else []
    dynamic = [leaf for leaf in leaves if not base.is_static(leaf)]
    are_tensors = all(isinstance(leaf, base.Tensors | Listed | Record) for leaf in dynamic)
    return repr(_bounded(arguments).map(lambda tensor: None)) if dynamic and are_tensors else None


def _bounded(arguments: Keywords) -> Record:
    """Gives each text the same bound on its size, so that all share a signature."""
    texts = {name: text for name, text in arguments.items() if isinstance(text, Text)}
    bounded = {
        name: replace(text, copies=max(text.copies, MAX_UNCHECKED_COPIES))
        for name, text in texts.items()
    }
    return Record(arguments | bounded)


def as_tensors(arguments: Keywords, *types: type) -> Keywords:
    """A flag, an indent or a count that differs between calls would need a function for each."""
    return {
        name: base.common_kind(value)(*base.columns_of(value)) if type(value) in types else value
        for name, value in arguments.items()
    }


def call(flow: Flow, key: Hashable, arguments: Keywords, body: Callable[..., Value]) -> Text:
    """Returns `body(arguments)`, compiled once for each key, and run only if a lane is active."""
    record, tensors = _bounded(arguments), [flow.active.tensor, flow.lanes.rows, flow.steps_left]
    record.map(lambda tensor: tensors.append(flow.lanes.broadcast(tensor)))

    def run(active: tf.Tensor, rows: tf.Tensor, steps: tf.Tensor, *given: tf.Tensor) -> Value:
        rest, text = iter(given), ""
        with flow.isolated(active, lanes=Lanes(rows), steps_left=steps):
            with suppress(Abandoned), flow.changed(active=flow.active):
                text = body(record.map(lambda _: next(rest)).fields)
            checked = flow.active_text(replace(Text.of(text), copies=float("inf")))
            return [flow.steps_left, flow.first_errors(), *checked.columns()]

    def build(*inputs: tf.Tensor) -> Value:
        skipped = [inputs[2], *[tf.zeros_like(inputs[0], tf.string)] * (1 + len(Text.dtypes))]
        return tf.cond(any_of(inputs[0]), lambda: run(*inputs), lambda: skipped)

    specs = [tf.TensorSpec([None], tensor.dtype) for tensor in tensors]
    function = flow.tables.cached(key, lambda: as_one_op(build, *specs, home=flow.tables.graph))
    flow.steps_left, errors, *columns = map(vector, function(*tensors))
    flow.fail_with(errors)
    return Text(*columns)
