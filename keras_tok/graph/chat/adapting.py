"""Gives each message the form that transformers gives it, and then the one that its template takes.

Each step only notes its changes. A message that has any is then written out and read again, so
that a template finds the same whether it looks a key up or prints the whole.
"""

from collections.abc import Sequence

import tensorflow as tf

from keras_tok.graph.chat.input_checks import ROW, Checks
from keras_tok.graph.chat.jinja.template import Conversations
from keras_tok.graph.chat.message_format import MessageFormat
from keras_tok.graph.json.document import KEY_TO_VALUE, MISSING, Document
from keras_tok.graph.json.editing import dumped_with, extended
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.reader import read
from keras_tok.graph.json.strings import unquoted
from keras_tok.graph.json.writing import as_string
from keras_tok.graph.tensors.indexing import positions, row_ids, selected, updated
from keras_tok.graph.tensors.light_ops import any_of, concat, gather, vector
from keras_tok.graph.tensors.rows import any_in_rows, joined_rows

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
# A message with one of these needs no `content`.
_OTHER_PAYLOADS = "tool_calls|function_call|tool_responses|tools|refusal"
_MEDIA = r"(?:input_)?(?:text|image|audio|video|file)(?:_url)?"
NO_VALUE = (Kind.NOTHING, Kind.NULL)


class Changes:
    """What is to change in a batch's messages and tools."""

    def __init__(self, batch: Conversations, checks: Checks) -> None:
        assert batch.document is not None
        self.batch, self.document, self.messages = batch, batch.document, batch.contents
        self.checks = checks
        self.first = self.last = tf.zeros_like(self.messages, tf.string)  # members, each after ", "
        self.keys, self.key_splits = self.document.children_of(self.messages)
        self.names = gather(self.document.texts, self.keys)
        self.is_dropped = tf.zeros_like(self.keys, tf.bool)
        self._edits = [(self.is_dropped, self.keys, "")]  # where, which nodes, and their spellings

    def member(self, key: str) -> tf.Tensor:
        return self.document.member(self.messages, key)

    def respell(self, where: tf.Tensor, nodes: tf.Tensor, spellings: tf.Tensor | str) -> None:
        self._edits.append((where, nodes, spellings))

    def apply(self) -> Conversations:
        batch, is_extended = self.batch, self.first + self.last != ""
        has_any = any_of(concat(is_extended, self.is_dropped, *(edit[0] for edit in self._edits)))
        tools, blank = batch.options.choices["tools"], tf.zeros_like(batch.errors)
        document, messages, tools, errors = tf.cond(
            has_any,
            lambda: self._read_again(tools, is_extended),
            lambda: (self.document, self.messages, tools, blank),
        )
        self.checks.row(errors != "", f"{ROW} is beyond a limit, ", errors, ".")
        options = batch.options._replace(choices=batch.options.choices | {"tools": vector(tools)})
        batch = batch._replace(contents=vector(messages), document=document, options=options)
        return self.checks.added_to(batch)

    def _read_again(self, tools: tf.Tensor, is_extended: tf.Tensor) -> tuple[tf.Tensor, ...]:
        document, splits, count = self.document, self.batch.splits, tf.size(self.keys)
        edits = [(at, old, tf.broadcast_to(new, tf.shape(old))) for at, old, new in self._edits]
        at, old, new = (tf.concat(column, 0) for column in zip(*edits, strict=True))
        values = concat(self.keys + KEY_TO_VALUE, tools)
        spelled, is_new = dumped_with(document, values, selected(old, at), selected(new, at))
        members = tf.strings.join([", ", document.dumped(self.keys), ": ", spelled[:count]])
        members = joined_rows(tf.where(self.is_dropped, "", members), self.key_splits)
        texts = "{" + tf.strings.regex_replace(self.first + members + self.last, "^, ", "") + "}"
        is_changed = is_extended | any_in_rows(is_new[:count] | self.is_dropped, self.key_splits)
        changed = positions(concat(is_changed, is_new[count:]))
        document, roots, errors = extended(
            document, gather(concat(texts, spelled[count:]), changed)
        )
        nodes = updated(concat(self.messages, tools), changed, roots)
        rows = gather(concat(row_ids(splits), tf.range(tf.size(tools))), changed)
        failed = positions(errors != "")
        errors = updated(
            tf.zeros_like(tools, tf.string), gather(rows, failed), gather(errors, failed)
        )
        return document, nodes[: splits[-1]], nodes[splits[-1] :], errors


def adapt(
    known: Sequence[str], batch: Conversations, form: MessageFormat, checks: Checks
) -> Conversations:
    changes = Changes(batch, checks)
    document, names, values = changes.document, changes.names, changes.keys + KEY_TO_VALUE
    changes.is_dropped = document.is_kind(values, Kind.NULL)
    if form.adapts:
        is_empty = document.is_kind(values, Kind.ARRAY) & (gather(document.counts, values) < 1)
        changes.is_dropped |= is_empty & (names == "tool_calls")
        changes.is_dropped &= names != "content"
        roles = changes.member("role")
        is_renamed = gather(document.texts, roles) == "developer"
        changes.respell(is_renamed & ("developer" not in known), roles, '"system"')
        _fill_contents(changes, known, form)
        _join_parts(changes, known, form)
        _adapt_calls(changes, form)
    if form.wraps_tools:
        _wrap_tools(changes)
    _copy_reasoning(changes)
    return changes.apply()


def _copy_reasoning(changes: Changes) -> None:
    """As `{"thinking": reasoning, **message, "reasoning_content": reasoning}`."""
    document = changes.document
    usual, thinking, other = (
        tf.where(document.is_kind(nodes, Kind.NULL), MISSING, nodes)
        for nodes in map(changes.member, REASONING_KEYS)
    )
    later = tf.where(usual > MISSING, usual, other)
    first = tf.where(thinking > MISSING, thinking, later)
    spelled = document.dumped(first)
    changes.is_dropped |= changes.names == "thinking"
    changes.first = tf.where(first > MISSING, ', "thinking": ' + spelled, "")
    lacks_it = (first > MISSING) & (usual == MISSING)
    changes.last += tf.where(lacks_it, ', "reasoning_content": ' + spelled, "")


def _fill_contents(changes: Changes, known: Sequence[str], form: MessageFormat) -> None:
    document, contents, refusals = changes.document, *map(changes.member, ("content", "refusal"))
    is_absent, is_null = contents == MISSING, document.is_kind(contents, *NO_VALUE)
    is_payload = tf.strings.regex_full_match(changes.names, _OTHER_PAYLOADS) & ~changes.is_dropped
    needs_content = ~any_in_rows(is_payload, changes.key_splits)
    needs_content |= changes.batch.role_ids == known.index("user")
    changes.checks.turn(is_absent & needs_content, "has no `content`. Give it its text there.")
    is_blank = is_null | (document.dumped(contents) == '""')
    refuses = document.is_kind(refusals, Kind.STRING) & (gather(document.texts, refusals) != "")
    changes.checks.turn(refuses & ~is_blank, "has both a `content` and a `refusal`. Keep one.")
    has_calls = gather(document.counts, changes.member("tool_calls")) > 0
    new = tf.where(refuses, document.dumped(refusals), tf.where(has_calls, form.beside_calls, '""'))
    is_new = (is_null | is_blank & (refuses | form.calls_need_null)) & (new != "")
    changes.last += tf.where(is_new & is_absent, ', "content": ' + new, "")
    changes.respell(is_new & ~is_absent & (new != document.dumped(contents)), contents, new)


def _join_parts(changes: Changes, known: Sequence[str], form: MessageFormat) -> None:
    document, role_ids, contents = (
        changes.document,
        changes.batch.role_ids,
        changes.member("content"),
    )
    joins = gather([role in form.joins_parts for role in known], role_ids)
    joins &= document.is_kind(contents, Kind.ARRAY)
    parts, splits = document.children_of(tf.where(joins, contents, MISSING))
    types = gather(document.texts, document.member(parts, "type"))
    texts = tf.maximum(document.member(parts, "text"), document.member(parts, "refusal"))
    is_text = tf.strings.regex_full_match(types, "(?:input_|output_)?text|refusal")
    is_text &= document.is_kind(texts, Kind.STRING)
    # A tool's result may be a list of anything.
    has_parts = any_in_rows(tf.strings.regex_full_match(types, _MEDIA), splits)
    joins &= has_parts | (role_ids != known.index("tool"))
    changes.checks.turn(
        joins & any_in_rows(~is_text, splits),
        "has a part that is not text, and this chat template takes only text there. Remove it.",
    )
    spellings = unquoted(tf.where(is_text, document.dumped(texts), '""'))
    lines = tf.strings.regex_replace(joined_rows(r"\n" + spellings, splits), r"^\\n", "", False)
    changes.respell(joins, contents, '"' + lines + '"')


def calls_in(document: Document, messages: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the object that has each call's name and arguments, and the splits by message."""
    lists = document.member(messages, "tool_calls")
    lists = tf.where(document.is_kind(lists, Kind.ARRAY), lists, MISSING)
    calls, splits = document.children_of(lists)
    return functions_in(document, calls), splits


def functions_in(document: Document, nodes: tf.Tensor) -> tf.Tensor:
    """Returns each call's or tool's `function`, or the node itself if it has none."""
    functions = document.member(nodes, "function")
    return tf.where(document.is_kind(functions, Kind.OBJECT), functions, nodes)


def _adapt_calls(changes: Changes, form: MessageFormat) -> None:
    document, checks = changes.document, changes.checks
    is_list = document.is_kind(changes.member("tool_calls"), *NO_VALUE, Kind.ARRAY)
    checks.turn(~is_list, "has `tool_calls` that are not a list. Pass a list of calls.")
    calls, splits = calls_in(document, changes.messages)
    arguments = document.member(calls, "arguments")
    is_text, texts = document.is_kind(arguments, Kind.STRING), gather(document.texts, arguments)
    is_blank = is_text & tf.strings.regex_full_match(texts, r"\s*")
    is_blank |= document.is_kind(arguments, Kind.NULL)
    is_text &= ~is_blank

    def parse() -> tuple[tf.Tensor, tf.Tensor]:
        parsed, roots, errors = read(tf.where(is_text, texts, "0"))
        return parsed.dumped(roots), errors

    values, errors = tf.cond(any_of(is_text), parse, lambda: (texts, tf.zeros_like(texts)))
    advice = ". Mend them, or leave the call out."
    checks.turn(errors != "", "has `arguments` that are not JSON: ", errors, advice, within=splits)
    changes.respell(is_blank, arguments, '"{}"' if form.text_arguments else "{}")
    if form.text_arguments:
        is_value = document.is_kind(arguments, Kind.OBJECT, Kind.ARRAY)
        changes.respell(is_value, arguments, as_string(document.dumped(arguments)))
    else:
        changes.respell(is_text & (errors == ""), arguments, values)


def _wrap_tools(changes: Changes) -> None:
    """As `message_format.wrap_tool`."""
    document = changes.document
    tools, _ = document.children_of(changes.batch.options.choices["tools"])
    is_bare = (document.member(tools, "name") > MISSING) & (document.member(tools, "function") < 1)
    schemas = tf.strings.regex_replace(document.dumped(tools), '^{"type": "function", ', "{")
    changes.respell(is_bare, tools, '{"type": "function", "function": ' + schemas + "}")
