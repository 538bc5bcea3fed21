"""Gives each message the form that transformers gives it, and then the one that its template takes.

Each step only notes its changes. A message that has any is then written out and read again, so
that a template finds the same whether it looks a key up or prints the whole.
"""

import json
from collections.abc import Sequence

import tensorflow as tf

from keras_tok.graph.chat.input_checks import Check, after_checks, in_turn
from keras_tok.graph.chat.jinja.template import Conversations
from keras_tok.graph.chat.message_format import Forms
from keras_tok.graph.json.document import KEY_TO_VALUE, MISSING, Document
from keras_tok.graph.json.editing import dumped_with, extended
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.reader import read
from keras_tok.graph.json.strings import unquoted
from keras_tok.graph.json.writing import as_string
from keras_tok.graph.tensors.indexing import positions, row_ids, selected, updated
from keras_tok.graph.tensors.light_ops import gather
from keras_tok.graph.tensors.rows import any_in_rows, joined_rows

_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_MEDIA = r"(?:input_)?(?:text|image|audio|video|file)(?:_url)?"
_OR_DROP = "or pass `adapt_messages=False` to leave them out."


class Changes:
    """What is to change in a batch's messages."""

    def __init__(self, batch: Conversations) -> None:
        assert batch.document is not None
        self.batch, self.document, self.messages = batch, batch.document, batch.contents
        self._turn, self._checks = in_turn(batch.splits, batch.rows), list[Check]()
        self._targets, self._spellings = [tf.zeros([0], tf.int32)], [tf.zeros([0], tf.string)]
        self.first = self.last = tf.zeros_like(self.messages, tf.string)  # members, each after ", "
        self.keys, self.key_splits = self.document.children_of(self.messages)
        self.is_dropped = tf.zeros_like(self.keys, tf.bool)

    def member(self, key: str) -> tf.Tensor:
        return self.document.member(self.messages, key)

    def respell(self, where: tf.Tensor, nodes: tf.Tensor, spellings: tf.Tensor | str) -> None:
        self._targets.append(selected(nodes, where))
        self._spellings.append(selected(tf.broadcast_to(spellings, tf.shape(nodes)), where))

    def refuse(self, where: tf.Tensor, cause: str) -> None:
        self._checks.append((where, *self._turn, " " + cause))

    def applied(self) -> Conversations:
        document, values = self.document, self.keys + KEY_TO_VALUE
        new = tf.concat(self._targets, 0), tf.concat(self._spellings, 0)
        spelled, is_new = dumped_with(document, values, *new)
        members = tf.strings.join([", ", document.dumped(self.keys), ": ", spelled])
        members = joined_rows(tf.where(self.is_dropped, "", members), self.key_splits)
        is_changed = any_in_rows(is_new | self.is_dropped, self.key_splits)
        changed = positions(is_changed | tf.not_equal(self.first + self.last, ""))
        texts = tf.strings.substr(gather(self.first + members + self.last, changed), 2, -1)
        document, roots, errors = extended(document, "{" + texts + "}")
        errors = updated(tf.zeros_like(members), changed, errors)
        too_much = (tf.not_equal(errors, ""), *self._turn, " is beyond a limit, ", errors, ".")
        messages = after_checks(updated(self.messages, changed, roots), [*self._checks, too_much])
        return self.batch._replace(contents=messages, document=document)


def adapted(known: Sequence[str], batch: Conversations, forms: Forms) -> Conversations:
    changes = Changes(batch)
    document, names = changes.document, gather(changes.document.texts, changes.keys)
    is_null = document.is_kind(changes.keys + KEY_TO_VALUE, Kind.NULL)
    changes.is_dropped = is_null & tf.not_equal(names, "content") if forms.adapts else is_null
    if forms.adapts:
        roles = changes.member("role")
        is_renamed = tf.not_equal(gather(document.texts, roles), gather(known, batch.role_ids))
        changes.respell(is_renamed, roles, '"system"')
        _fill_contents(changes, known, forms)
        _join_parts(changes, known, forms)
        _adapt_calls(changes, forms)
    _copy_reasoning(changes, names)
    return changes.applied()


def _copy_reasoning(changes: Changes, names: tf.Tensor) -> None:
    """As `{"thinking": reasoning, **message, "reasoning_content": reasoning}`."""
    document = changes.document
    usual, thinking, other = (
        tf.where(document.is_kind(nodes, Kind.NULL), MISSING, nodes)
        for nodes in map(changes.member, _REASONING_KEYS)
    )
    later = tf.where(usual > MISSING, usual, other)
    first = tf.where(thinking > MISSING, thinking, later)
    spelled = document.dumped(first)
    changes.is_dropped |= tf.equal(names, "thinking")
    changes.first = tf.where(first > MISSING, ', "thinking": ' + spelled, "")
    lacks_it = (first > MISSING) & tf.equal(usual, MISSING)
    changes.last += tf.where(lacks_it, ', "reasoning_content": ' + spelled, "")


def _fill_contents(changes: Changes, known: Sequence[str], forms: Forms) -> None:
    document, contents = changes.document, changes.member("content")
    is_absent = tf.equal(contents, MISSING)
    is_user = tf.equal(changes.batch.role_ids, known.index("user"))
    is_bare = gather(document.counts, changes.messages) < 2
    changes.refuse(is_absent & (is_user | is_bare), "has no `content`. Give it its text there.")
    if forms.no_content:
        changes.last += tf.where(is_absent, f', "content": {forms.no_content}', "")
    if forms.no_content == '""':
        changes.respell(document.is_kind(contents, Kind.NULL), contents, '""')


def _join_parts(changes: Changes, known: Sequence[str], forms: Forms) -> None:
    document, role_ids = changes.document, changes.batch.role_ids
    contents = changes.member("content")
    joins = gather([role in forms.joins_parts for role in known], role_ids)
    joins &= document.is_kind(contents, Kind.ARRAY)
    parts, splits = document.children_of(tf.where(joins, contents, MISSING))
    types = gather(document.texts, document.member(parts, "type"))
    texts = document.member(parts, "text")
    is_text = tf.equal(types, "text") & document.is_kind(texts, Kind.STRING)
    # A tool's result may be a list of anything.
    has_parts = any_in_rows(tf.strings.regex_full_match(types, _MEDIA), splits)
    joins &= has_parts | tf.not_equal(role_ids, known.index("tool"))
    changes.refuse(
        joins & any_in_rows(~is_text, splits),
        "has a part that is not text, and this chat template takes only text there. Remove it.",
    )
    spellings = unquoted(tf.where(is_text, document.dumped(texts), '""'))
    changes.respell(joins, contents, '"' + joined_rows(spellings, splits) + '"')


def _adapt_calls(changes: Changes, forms: Forms) -> None:
    document, lists = changes.document, changes.member("tool_calls")
    changes.refuse(
        ~document.is_kind(lists, Kind.NOTHING, Kind.NULL, Kind.ARRAY),
        "has `tool_calls` that are not a list. Pass a list of calls.",
    )
    changes.refuse(
        document.is_kind(changes.member("function_call"), Kind.OBJECT) & forms.drops_function_calls,
        "has a `function_call`, which this chat template never reads. Give it as `tool_calls`.",
    )
    has_calls = gather(document.counts, lists) > 0
    if forms.drops_calls:
        advice = f"Pass `chat_template=` one for tools, {_OR_DROP}"
        changes.refuse(has_calls, f"has tool calls, which this chat template never reads. {advice}")
    elif forms.drops_calls_beside_content:
        contents = changes.member("content")
        is_empty = document.is_kind(contents, Kind.STRING) & (
            gather(document.texts, contents) == ""
        )
        changes.respell(has_calls & is_empty, contents, "null")
        changes.refuse(
            has_calls & ~is_empty & ~document.is_kind(contents, Kind.NOTHING, Kind.NULL),
            "has tool calls, which this chat template never reads beside a content. Put the "
            f"content in a message of its own, {_OR_DROP}",
        )
    calls, splits = document.children_of(
        tf.where(document.is_kind(lists, Kind.ARRAY), lists, MISSING)
    )
    functions = document.member(calls, "function")
    functions = tf.where(document.is_kind(functions, Kind.OBJECT), functions, calls)
    arguments = document.member(functions, "arguments")
    if forms.arguments == "text":
        is_value = document.is_kind(arguments, Kind.OBJECT, Kind.ARRAY)
        changes.respell(is_value, arguments, as_string(document.dumped(arguments)))
    if forms.arguments == "object":
        is_text = document.is_kind(arguments, Kind.STRING)
        texts = tf.where(is_text, gather(document.texts, arguments), "")
        parsed, roots, _ = read(texts)
        changes.respell(roots > MISSING, arguments, parsed.dumped(roots))
        if forms.drops_text_arguments:
            is_lost = tf.not_equal(texts, "") & ~parsed.is_kind(roots, Kind.OBJECT)
            changes.refuse(
                any_in_rows(is_lost, splits),
                "has `arguments` that are no JSON object, which this chat template would leave "
                "out. Mend them.",
            )


def with_ending(batch: Conversations, ending: str) -> tuple[Conversations, tf.Tensor]:
    """Adds to the last text of each row's last message. Also gives what that text was."""
    changes = Changes(batch)
    document, contents = changes.document, changes.member("content")
    is_last = tf.equal(
        tf.range(tf.size(contents)) + 1, gather(batch.splits[1:], row_ids(batch.splits))
    )
    texts = tf.where(
        document.is_kind(contents, Kind.ARRAY), _last_texts(document, contents), contents
    )
    is_text = document.is_kind(texts, Kind.STRING)
    changes.refuse(is_last & ~is_text, "has no text to continue. Give it a `content`.")
    opened = tf.strings.regex_replace(document.dumped(texts), '"$', "")
    changes.respell(is_last & is_text, texts, opened + json.dumps(ending)[1:])
    return changes.applied(), gather(document.texts, selected(texts, is_last))


def _last_texts(document: Document, lists: tf.Tensor) -> tf.Tensor:
    parts, splits = document.children_of(lists)
    found = tf.math.unsorted_segment_max(
        document.member(parts, "text"), row_ids(splits), tf.size(lists)
    )
    return tf.maximum(found, MISSING)
