"""`$LANG` in a template: a place for the token of each row's language."""

import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from keras_tok.graph.ops.resources import string_table
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.spec import Slot, Spec

LANGUAGE = -1  # stands in a row until the language's id is known
# As mBART, NLLB and M2M100 spell theirs. Their templates always hold one.
_CODE = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}|__[a-z]{2,3}__")
_WHISPERS_CODE = re.compile(r"<\|[a-z]{2,3}\|>")


def has_language(template: Sequence[Slot]) -> bool:
    return any(slot.content == LANGUAGE for slot in template)


def own_template(spec: Spec) -> tuple[tuple[Slot, ...], str | None]:
    """The Spec's template with `LANGUAGE` for its language, and that language if it has one."""
    for place, slot in enumerate(spec.template):
        token = spec.vocabulary[slot.content] if isinstance(slot.content, int) else None
        if token and _CODE.fullmatch(token):
            language = Slot(LANGUAGE, slot.segment)
            return (*spec.template[:place], language, *spec.template[place + 1 :]), token
    return spec.template, None


class Languages(tf.Module):
    """Where a vocabulary has codes, a plain token such as "fr" is no language."""

    def __init__(self, spec: Spec) -> None:
        ids = spec.token_ids
        codes = [
            token for token in ids if _CODE.fullmatch(token) or _WHISPERS_CODE.fullmatch(token)
        ]
        if codes:
            ids = {token: ids[token] for token in (*codes, *(a.token.content for a in spec.added))}
        self.table = string_table(ids)
        self.example = f", such as {codes[0]}" if codes else ""

    def filled(self, rows: Any, languages: tf.Tensor, name: str) -> Any:
        """`[[-1, 5], [-1, 6]]`, with languages of the ids 8 and 9, gives `[[8, 5], [9, 6]]`."""
        ids = self.table.lookup(languages)
        ids = refuse_where(
            ids,
            ids < 0,
            *(f"The `{name}` of row ", tf.range(tf.size(ids)), ' is "', languages, '", '),
            f"which is no token for a language. Spell it as the vocabulary does{self.example}.",
        )
        ids = tf.cast(ids, rows.dtype)
        if not isinstance(rows, tf.RaggedTensor):
            return tf.where(tf.equal(rows, LANGUAGE), ids[:, None], rows)
        ids = tf.gather(ids, rows.value_rowids())
        return rows.with_values(tf.where(tf.equal(rows.values, LANGUAGE), ids, rows.values))
