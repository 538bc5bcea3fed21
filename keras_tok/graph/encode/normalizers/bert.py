"""BERT's normalizer: clean, pad CJK with spaces, decompose and strip accents, lowercase."""

from functools import cached_property

import tensorflow as tf

from keras_tok.graph.encode.normalizers.normal_forms import OrderMarks
from keras_tok.graph.ops.character_table import CharacterMap
from keras_tok.graph.tensors.light_ops import any_of
from keras_tok.graph.tensors.texts import Step, Texts, contains
from keras_tok.patterns.re2 import character_class
from keras_tok.spec import BertNormalize
from keras_tok.unicode.normal_forms import combining_classes, decompositions
from keras_tok.unicode.tables import named_map, named_set, set_of
from keras_tok.unicode.translation import Translation


def bert_steps(step: BertNormalize) -> list[Step]:
    cleaning = Translation.of({})
    if step.split_on_cjk:
        cleaning |= Translation.between_spaces(named_set("bert_cjk"))
    if step.clean_text:
        cleaning |= Translation.all_to(named_set("bert_spaces"), " ")
        cleaning |= Translation.all_to(named_set("bert_deleted"), "")
    case_table = "lowercase_18" if step.unicode_version == 17 else "lowercase"
    lowercase = [CharacterMap(named_map(case_table))] if step.lowercase else []
    if not step.strip_accents:
        return [CharacterMap(cleaning), *lowercase]
    decompose = CharacterMap(decompositions(step.unicode_version, compatibility=False))
    strip = CharacterMap(Translation.all_to(named_set("bert_accents"), ""))
    return [
        StrippedAccents(CharacterMap(cleaning).then(decompose), strip, step.unicode_version),
        *lowercase,
    ]


class StrippedAccents:
    """A map, the sorting of marks, and a map that deletes nearly all of them.

    The order of deleted marks is of no account, so the maps run as one unless a mark will survive.
    """

    def __init__(self, before: CharacterMap, after: CharacterMap, version: int) -> None:
        self.before, self.after, self.version = before, after, version

    def then(self, other: CharacterMap) -> "StrippedAccents":
        return StrippedAccents(self.before, self.after.then(other), self.version)

    def fits(self) -> bool:
        return self.after.fits()

    @cached_property
    def _as_one(self) -> CharacterMap:
        return self.before.then(self.after)

    @cached_property
    def _surviving_mark(self) -> str:
        """Matches a mark that is not deleted, or a character that decomposes to one."""
        marks = combining_classes(self.version)
        deleted = self.after.table.sources[self.after.table.lengths == 0]
        survivors = set(map(chr, marks.keys() - deleted.tolist()))
        canonical = decompositions(self.version, compatibility=False)
        holders = [chr(code) for code, text in canonical.items() if not survivors.isdisjoint(text)]
        return character_class(set_of("".join([*survivors, *holders])))

    def __call__(self, texts: Texts) -> Texts:
        return tf.cond(
            any_of(contains(texts.strings, self._surviving_mark)),
            lambda: self.after(OrderMarks(self.version)(self.before(texts))),
            lambda: self._as_one(texts),
        )
