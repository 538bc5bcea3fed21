"""Compiles a Spec's normalizers into steps from texts to texts."""

from collections.abc import Iterable
from functools import partial
from typing import assert_never

import tensorflow as tf

from keras_tok import spec
from keras_tok.graph.encode.normalizers.bert import StrippedAccents, bert_steps
from keras_tok.graph.encode.normalizers.charsmap import ApplyCharsmap, keeping_beginnings
from keras_tok.graph.encode.normalizers.normal_forms import Compose, OrderMarks
from keras_tok.graph.encode.normalizers.sentencepiece import fold_steps
from keras_tok.graph.ops.character_table import CharacterMap
from keras_tok.graph.ops.matching import PatternFinder
from keras_tok.graph.tensors.texts import Step, Texts, affixed, non_empty, replaced, substituted
from keras_tok.patterns import re2
from keras_tok.patterns.classes import check_pattern
from keras_tok.unicode.normal_forms import decompositions, folding
from keras_tok.unicode.tables import named_map, named_set
from keras_tok.unicode.translation import Translation


def normalizer_steps(
    normalizers: Iterable[spec.Normalizer], *, asks_for_first: bool = False
) -> list[Step]:
    """`asks_for_first` says that a later step reads from the alignments which word began a row."""
    steps = [step for normalizer in normalizers for step in _steps(normalizer)]
    return fused(
        partial(keeping_beginnings, step=step)
        if asks_for_first and isinstance(step, ApplyCharsmap)
        else step
        for step in steps
    )


def fused(steps: Iterable[Step]) -> list[Step]:
    """The steps, with neighbouring character maps made into one."""
    result: list[Step] = []
    for step in steps:
        last = result[-1] if result else None
        if isinstance(last, CharacterMap | StrippedAccents) and isinstance(step, CharacterMap):
            both = last.then(step)
            result[-1:] = [both] if both.fits() else [last, step]
        else:
            result.append(step)
    return result


def replace_strings(strings: tf.Tensor, pattern: spec.Pattern, content: str) -> tf.Tensor:
    return _replace(pattern, content)(Texts(strings)).strings


def all_to(set_name: str, replacement: str) -> CharacterMap:
    """The map that turns every character of a frozen set into `replacement`."""
    return CharacterMap(Translation.all_to(named_set(set_name), replacement))


def _steps(normalizer: spec.Normalizer) -> list[Step]:
    match normalizer:
        case spec.BertNormalize():
            return bert_steps(normalizer)
        case spec.UnicodeNormalize(form, version):
            return _normal_form(form, version)
        case spec.Lowercase(version):
            return [CharacterMap(named_map("lowercase_18" if version == 18 else "lowercase"))]
        case spec.StripAccents():
            return [all_to("marks", "")]
        case spec.Nmt():
            return [CharacterMap(named_map("nmt"))]
        case spec.Strip(left, right):
            run = re2.character_class(named_set("White_Space")) + "+"
            return [_substitute(edge, "") for edge in [f"^{run}"] * left + [f"{run}$"] * right]
        case spec.Replace(pattern, content):
            return [_replace(pattern, content)]
        case spec.Prepend(prefix):
            return [lambda texts: affixed(texts, prefix, non_empty(texts.strings))]
        case spec.Precompiled(charsmap):
            return [ApplyCharsmap(charsmap)] if charsmap else []
        case spec.CollapseWhitespace():
            return [
                all_to("python_whitespace", " "),
                _substitute("  +", " "),
                _substitute("^ | $", ""),
            ]
        case spec.PythonFold():
            return fold_steps(normalizer)
        case spec.CaseFold():
            return [*_normal_form("NFKC", 17), CharacterMap(folding()), *_normal_form("NFKC", 17)]
        case _:
            assert_never(normalizer)


def _normal_form(form: str, version: int) -> list[Step]:
    table = decompositions(version, compatibility="K" in form)
    if form.endswith("D"):
        return [CharacterMap(table), OrderMarks(version)]
    canonical = decompositions(version, compatibility=False)
    compatible = {code: text for code, text in table.items() if canonical.get(code) != text}
    return [CharacterMap(compatible), Compose(version)] if compatible else [Compose(version)]


def _substitute(expression: str, content: str) -> Step:
    return partial(substituted, expression=expression, content=content)


def _replace(pattern: spec.Pattern, content: str) -> Step:
    check_pattern(pattern)
    if pattern.syntax != "literal":
        finder = PatternFinder(pattern)
        return lambda texts: replaced(texts, finder.in_strings(texts.strings), content)
    if len(pattern.text) == 1 and (step := CharacterMap({ord(pattern.text): content})).fits():
        return step
    return _substitute(re2.escaped(pattern.text), content)
