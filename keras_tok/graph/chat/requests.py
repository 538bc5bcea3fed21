"""From a JSON text for each conversation to its messages, tools and options."""

import json
from functools import partial

import tensorflow as tf

from keras_tok.graph.chat.adapting import NO_VALUE, adapt
from keras_tok.graph.chat.input_checks import ROW, Checks, role_ids_of
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import (
    CONTINUES,
    PROMPTS,
    Conversations,
    RowOptions,
    Template,
)
from keras_tok.graph.chat.message_format import MessageFormat
from keras_tok.graph.json.document import KEY_TO_VALUE, MISSING, NULL, Document, numbers_of
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.reader import read
from keras_tok.graph.tensors.indexing import interleave, row_ids
from keras_tok.graph.tensors.light_ops import any_of, gather, vector
from keras_tok.graph.tensors.rows import any_in_rows
from keras_tok.patterns import re2

USUAL_REPLY = "completion"
MESSAGE = '{"role": "user", "content": "Hi"}'

_KWARGS = "chat_template_kwargs"
# A request's own keys that vLLM gives to the template.
_VARIABLES = (PROMPTS, CONTINUES, "reasoning_effort")
# Keys that would change the text, and what to do with each.
_REFUSED = {"functions": "Give them as `tools`.", "chat_template": "Pass it to the layer."}
_REFUSED["documents"] = "Pass them to the layer in `template_variables=`."


def from_json(
    template: Template, texts: tf.Tensor, form: MessageFormat, *, reply: str, masks: bool
) -> Conversations:
    (document, roots, errors), checks, known = read(texts), Checks(), template.roles
    checks.row(errors != "", f"{ROW} is not valid JSON: ", errors, ".")
    choices, errors = _choices(template, document, roots)
    prompts, continues = (gather(template.options[k], choices[k]) for k in (PROMPTS, CONTINUES))
    earlier, later = _lists_of_messages(document, roots, reply, prompts | continues, checks)
    tools = _tools(document, roots, form, checks)
    messages, halves = document.children_of(interleave(earlier, later))
    splits, roles = halves[::2], document.member(messages, "role")

    advice = f"Pass an object such as {MESSAGE}."
    checks.turn(~document.is_kind(roles, Kind.STRING), f"has no `role` that is a string. {advice}")
    role_ids = role_ids_of(known, gather(document.texts, roles), splits, checks, adapts=form.adapts)
    is_reply = role_ids == known.index("assistant")
    weights = document.member(messages, "weight")
    values = numbers_of(document, weights)
    if masks:
        is_other = ~(document.is_kind(weights, *NO_VALUE) | (values == 0) | (values == 1))
        checks.turn(is_other & is_reply, "has a `weight` other than 0 and 1. Use those.")
    left_out = is_reply & ((values == 0) | tf.equal(row_ids(halves) % 2, 0))
    options = RowOptions(prompts | continues, tf.zeros_like(errors), choices | {"tools": tools})
    batch = Conversations(role_ids, messages, left_out, splits, errors, options, document)
    return adapt(known, batch, form, checks)


def _lists_of_messages(
    document: Document, roots: tf.Tensor, reply: str, prompts: tf.Tensor, checks: Checks
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each row's prompt, if it has one, and the list that the mask may cover."""
    messages, prompt, answer = map(partial(document.member, roots), ("messages", "prompt", reply))
    messages = tf.where(document.is_kind(roots, Kind.ARRAY), roots, messages)
    has_messages, has_prompt, has_answer = (
        document.is_kind(nodes, Kind.ARRAY) for nodes in (messages, prompt, answer)
    )
    goes_on = has_prompt & (has_answer | ~has_messages)
    may_end = prompts & (reply == USUAL_REPLY) & document.is_kind(answer, *NO_VALUE)
    checks.row(
        ~has_messages & ~has_prompt,
        f"{ROW} is not a list of messages such as [{MESSAGE}], nor an object with one under "
        "`messages` or `prompt`. `read_conversations` converts other shapes.",
    )
    checks.row(
        ~has_answer & goes_on & ~may_end | ~goes_on & (reply != USUAL_REPLY),
        f"{ROW} has no lists of messages under both `prompt` and `{reply}`. Pass `reply=` the key "
        "of its reply. For a prompt alone, make the layer with `add_generation_prompt=True`.",
    )
    return tf.where(goes_on, prompt, MISSING), tf.where(goes_on, answer, messages)


def _tools(document: Document, roots: tf.Tensor, form: MessageFormat, checks: Checks) -> tf.Tensor:
    """Returns the node of each row's tools: `MISSING` for the layer's, and `NULL` for none."""
    tools = document.member(roots, "tools")
    each, splits = document.children_of(tools)
    is_wrong = ~document.is_kind(tools, *NO_VALUE, Kind.ARRAY)
    is_wrong |= any_in_rows(~document.is_kind(each, Kind.OBJECT), splits)
    checks.row(is_wrong, f"{ROW} has `tools` that are not a list of objects. Pass such a list.")
    is_given = gather(document.counts, tools) >= int(form.adapts)
    tools = tf.where(document.is_kind(tools, Kind.ARRAY) & is_given, tools, MISSING)
    return tf.where(
        gather(document.texts, document.member(roots, "tool_choice")) == "none", NULL, tools
    )


def _choices(
    template: Template, document: Document, roots: tf.Tensor
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """Returns which of the template's options each row asks for, and the rows' errors."""
    names, blank = syntax.names_in(template.tree), tf.zeros_like(roots, tf.string)

    def spelling(name: str) -> tf.Tensor:
        nodes = document.member(document.member(roots, _KWARGS), name)
        if name in _VARIABLES:
            own = document.member(roots, name)
            nodes = tf.where(document.is_kind(own, *NO_VALUE), nodes, own)
        return tf.where(document.is_kind(nodes, Kind.NULL), "", document.dumped(nodes))

    def choose() -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        checks, choices, given = Checks(), {}, {name: spelling(name) for name in template.options}
        both = (given[PROMPTS] == "true") & (given[CONTINUES] == "true")
        checks.row(both, f"{ROW} has both `{PROMPTS}` and `{CONTINUES}`. Leave one of them out.")
        implied = [(PROMPTS, given[CONTINUES] == "true"), (CONTINUES, given[PROMPTS] == "true")]
        if "enable_thinking" in given:
            implied.append(("enable_thinking", spelling("reasoning_effort") == '"none"'))
        given |= {
            name: tf.where(off & (given[name] == ""), "false", given[name]) for name, off in implied
        }
        for name, (default, *options) in template.options.items():
            spellings = list(map(json.dumps, options))
            hits = given[name][:, None] == ["", *spellings]
            is_known = tf.reduce_any(hits, 1) | (given[name] == json.dumps(default, default=str))
            checks.row(~is_known, f"{ROW} has a `{name}` that is none of {', '.join(spellings)}.")
            choices[name] = vector(tf.argmax(hits, 1, tf.int32))
        _check_others(template, document, roots, names - template.options.keys(), checks)
        return choices, checks.errors(blank)

    keys = "|".join([_KWARGS, *_VARIABLES, *_REFUSED])
    has_any = any_of(tf.strings.regex_full_match(document.key_texts, keys))
    usual = dict.fromkeys(template.options, tf.zeros_like(roots)), blank
    return tf.cond(has_any, choose, lambda: usual)


def _check_others(
    template: Template, document: Document, roots: tf.Tensor, names: set[str], checks: Checks
) -> None:
    """Refuses a variable that the template reads, and that is fixed when it is compiled."""
    kwargs = document.member(roots, _KWARGS)
    is_object = document.is_kind(kwargs, *NO_VALUE, Kind.OBJECT)
    checks.row(~is_object, f"{ROW} has `{_KWARGS}` that are no object. Pass one.")
    keys, splits = document.children_of(tf.where(is_object, kwargs, MISSING))
    texts, values = gather(document.texts, keys), document.dumped(keys + KEY_TO_VALUE)
    own = [f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in template.variables.items()]
    is_own = tf.reduce_any((texts + "=" + values)[:, None] == own, 1) | (values == "null")
    advice = "`, which a row cannot set. Pass it to the layer in `template_variables=`."
    is_read = tf.strings.regex_full_match(texts, re2.longest_of(names | {"messages"}))
    checks.row(is_read & ~is_own, f"{ROW} has the variable `", texts, advice, within=splits)
    for key, advice in _REFUSED.items():
        if key == "documents" and key not in names:
            continue
        nodes = document.member(roots, key)
        has_it = (gather(document.counts, nodes) > 0) | (gather(document.texts, nodes) != "")
        has_it &= ~document.is_kind(nodes, Kind.NULL)
        checks.row(has_it, f"{ROW} has `{key}`, which the graph does not read. {advice}")
