"""From a JSON text for each conversation to its messages and tools, with every check on them."""

from collections.abc import Sequence

import tensorflow as tf

from keras_tok.graph.chat.adapting import adapted
from keras_tok.graph.chat.input_checks import Check, after_checks, in_row, in_turn, role_ids_of
from keras_tok.graph.chat.jinja.template import Conversations
from keras_tok.graph.chat.message_format import Forms
from keras_tok.graph.json.document import MISSING, Document, numbers_of
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.reader import read
from keras_tok.graph.tensors.indexing import interleave, row_ids
from keras_tok.graph.tensors.light_ops import gather
from keras_tok.graph.tensors.rows import any_in_rows

USUAL_REPLY = "completion"

MESSAGE = '{"role": "user", "content": "Hi"}'
_NO_VALUE = (Kind.NOTHING, Kind.NULL)
# Keys of a request that would change the text, and what to do with each.
_NOT_HONOURED = {
    "chat_template_kwargs": "Pass them to the layer as `template_variables=`.",
    "functions": "Give them as `tools`.",
}


def from_json(
    known: Sequence[str],
    texts: tf.Tensor,
    forms: Forms,
    *,
    reply: str,
    prompts: bool,
    masks: bool,
) -> Conversations:
    """Raises for bad input. With `prompts`, a `prompt` needs no reply."""
    document, roots, errors = read(texts)
    rows = tf.range(tf.size(texts))
    row = in_row(rows)
    checks: list[Check] = [(tf.not_equal(errors, ""), *row, " is not valid JSON: ", errors, ".")]
    earlier, later = _lists_of_messages(document, roots, reply, prompts, row, checks)
    tools = _tools(document, roots, forms, row, checks)
    messages, halves = document.children_of(interleave(earlier, later))
    splits, turn = halves[::2], in_turn(halves[::2], rows)

    roles = document.member(messages, "role")
    checks.append(
        (
            ~document.is_kind(roles, Kind.STRING),
            *(*turn, f" has no `role` that is a string. Pass an object such as {MESSAGE}."),
        )
    )
    names = gather(document.texts, roles)
    role_ids, more = role_ids_of(known, names, splits, rows, adapts=forms.adapts)
    is_reply = tf.equal(role_ids, known.index("assistant"))
    weights = document.member(messages, "weight")
    values = numbers_of(document, weights)
    if masks:
        is_other = ~(document.is_kind(weights, *_NO_VALUE) | (values == 0) | (values == 1))
        more.append((is_other & is_reply, *turn, " has a `weight` other than 0 and 1. Use those."))
    left_out = is_reply & ((values == 0) | tf.equal(row_ids(halves) % 2, 0))

    splits = after_checks(splits, checks + more)
    with tf.control_dependencies([splits]):
        messages = tf.identity(messages)
    batch = Conversations(role_ids, messages, left_out, splits, rows, tools, document)
    return adapted(known, batch, forms)


def _lists_of_messages(
    document: Document, roots: tf.Tensor, reply: str, prompts: bool, row: Check, checks: list[Check]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's prompt, if it has one, and the list that the mask may cover."""
    messages, prompt, answer = (
        document.member(roots, key) for key in ("messages", "prompt", reply)
    )
    messages = tf.where(document.is_kind(roots, Kind.ARRAY), roots, messages)
    has_messages, has_prompt, has_answer = (
        document.is_kind(nodes, Kind.ARRAY) for nodes in (messages, prompt, answer)
    )
    goes_on = has_prompt & (has_answer | ~has_messages)
    may_end = prompts & (reply == USUAL_REPLY) & document.is_kind(answer, *_NO_VALUE)
    checks += [
        (
            ~has_messages & ~has_prompt,
            *row,
            f" is not a list of messages such as [{MESSAGE}], nor an object with one under "
            "`messages` or `prompt`. `read_conversations` converts other shapes.",
        ),
        (
            ~has_answer & goes_on & ~may_end | ~goes_on & (reply != USUAL_REPLY),
            *row,
            f" has no lists of messages under both `prompt` and `{reply}`. Pass `reply=` the key "
            "of its reply. For a prompt alone, make the layer with `add_generation_prompt=True`.",
        ),
    ]
    return tf.where(goes_on, prompt, MISSING), tf.where(goes_on, answer, messages)


def _tools(
    document: Document, roots: tf.Tensor, forms: Forms, row: Check, checks: list[Check]
) -> tf.Tensor:
    tools = document.member(roots, "tools")
    tools = tf.where(document.is_kind(tools, Kind.NULL), MISSING, tools)
    each, splits = document.children_of(tools)
    is_wrong = ~document.is_kind(tools, Kind.NOTHING, Kind.ARRAY)
    is_wrong |= any_in_rows(~document.is_kind(each, Kind.OBJECT), splits)
    checks.append(
        (is_wrong, *row, " has `tools` that are not a list of objects. Pass such a list.")
    )
    if forms.drops_tools:
        advice = "Pass `chat_template=` one for tools, or `adapt_messages=False` to leave them out."
        message = f" has tools, which this chat template never reads. {advice}"
        checks.append((gather(document.counts, tools) > 0, *row, message))
    for key, advice in _NOT_HONOURED.items():
        has_it = gather(document.counts, document.member(roots, key)) > 0
        checks.append((has_it, *row, f" has `{key}`, which the graph does not read. {advice}"))
    return tools
