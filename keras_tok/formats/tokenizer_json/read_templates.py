"""The post-processor of a `tokenizer.json`, as the templates of a Spec."""

from dataclasses import replace
from typing import Any

from keras_tok.formats.fields import Field
from keras_tok.formats.tokenizer_json.read_steps import Table, read_steps
from keras_tok.spec import Slot, Spec
from keras_tok.spec.templates import BARE_PAIR

_TRIM = "trim_offsets"  # a step is this, or the templates for one text and for a pair


def with_post_processor(spec: Spec, node: Field) -> Spec:
    steps = read_steps(node, "post-processor", _PROCESSORS)
    if len(templates := [step for step in steps if step != _TRIM]) > 1:
        raise node.unsupported("A Sequence of several templates", "Join them into one.")
    if templates:
        spec = replace(spec, template=templates[0][0], pair_template=templates[0][1])
    else:  # `tokenizers` still numbers the second text
        spec = replace(spec, pair_template=BARE_PAIR, segments_on_request=True)
    return replace(spec, trim_offsets=_TRIM in steps)


def _template(node: Field) -> list[Any]:
    templates = []
    for key, texts in (("single", ["A"]), ("pair", ["A", "B"])):
        templates.append(tuple(slot for piece in node[key].items() for slot in _slots(piece, node)))
        if sorted(slot.content for slot in templates[-1] if isinstance(slot.content, str)) != texts:
            raise node[key].unsupported("The TemplateProcessing", "It must hold each text once.")
    return [tuple(templates)]


def _slots(piece: Field, template: Field) -> list[Slot]:
    if not (text := piece["Sequence"]).is_null:
        return [Slot(text["id"].choice(("A", "B")), text["type_id"].count())]
    if not (token := piece["SpecialToken"]).is_null:
        ids = template["special_tokens"][token["id"].of(str)]["ids"]
        return [Slot(number.count(), token["type_id"].count()) for number in ids.items()]
    # Format 2.0 spells them more shortly.
    segment = 0 if piece["type_id"].is_null else piece["type_id"].count()
    if not piece["seq"].is_null:
        return [Slot(piece["seq"].choice(("A", "B")), segment)]
    return [Slot(number.count(), segment) for number in piece["ids"].items()]


def _bert_or_roberta(node: Field) -> list[Any]:
    for key in ("cls", "sep"):
        if len(node[key].of(list)) != 2:
            raise node[key].damaged("a token and its id")
    cls, sep = (node[key].items()[1].count() for key in ("cls", "sep"))
    single = (Slot(cls), Slot("A"), Slot(sep))
    if node["type"].value == "BertProcessing":
        return [(single, (*single, Slot("B", 1), Slot(sep, 1)))]
    return [(single, (*single, Slot(sep), Slot("B"), Slot(sep))), *_trimming(node)]


def _trimming(node: Field) -> list[Any]:
    return [_TRIM] if node["trim_offsets"].of(bool, False) else []


_PROCESSORS: Table = {
    "TemplateProcessing": _template,
    "BertProcessing": _bert_or_roberta,
    "RobertaProcessing": _bert_or_roberta,
    "ByteLevel": _trimming,
}
