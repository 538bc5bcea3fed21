"""Turns a model's ids into final ids."""

from functools import partial

import numpy as np
import tensorflow as tf

from keras_tok.graph.tensors.indexing import (
    constant,
    lengths_of,
    looked_up,
    one_each_splits,
    positions,
    previous,
    repeated,
)
from keras_tok.graph.tensors.light_ops import gather, has_any, literal
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.spec import SPACE_MARK, Spec


class MapIds:
    def __init__(self, spec: Spec) -> None:
        id_map, tokens = spec.id_map, spec.model.tokens
        moved = id_map.shift or id_map.moves
        self.final_ids = constant(np.array(id_map.final_ids(len(tokens)))) if moved else None
        self.expansion_of = None
        if id_map.expansions:
            expansion_of = np.full(len(tokens), -1)
            expansion_of[[source for source, _ in id_map.expansions]] = range(
                len(id_map.expansions)
            )
            self.expansion_of = constant(expansion_of)
            parts = [part for _, parts in id_map.expansions for part in parts]
            sizes = [len((tokens[part] or "").replace(SPACE_MARK, "").encode()) for part in parts]
            splits = np.cumsum([0, *(len(parts) for _, parts in id_map.expansions)])
            # Each part's span, counted back from the end of the token that it replaces.
            ends = np.cumsum(sizes) - np.repeat(np.cumsum(sizes)[splits[1:] - 1], np.diff(splits))
            spans = np.stack([ends - sizes, ends], 1)
            self.expansions = Tokens(constant(parts), constant(splits), constant(spans))

    def __call__(self, tokens: Tokens) -> Tokens:
        if self.expansion_of is not None:
            which = looked_up(self.expansion_of, tokens.ids)
            places = positions(which >= literal(0))
            expanded = partial(self._expanded, tokens, places, which)
            tokens = tf.cond(has_any(places), expanded, lambda before=tokens: before)
        if self.final_ids is None:
            return tokens
        return tokens._replace(ids=looked_up(self.final_ids, tokens.ids))

    def _expanded(self, tokens: Tokens, places: tf.Tensor, which: tf.Tensor) -> Tokens:
        known = self.expansions._replace(spans=None) if tokens.spans is None else self.expansions
        parts = known.groups(gather(which, places))
        if tokens.spans is not None or tokens.begins_word is not None:
            source = repeated(places, lengths_of(parts.splits))
        if tokens.spans is not None:
            whole = gather(tokens.spans, source)
            parts = parts._replace(spans=tf.maximum(whole[:, 1:] + parts.spans, whole[:, :1]))
        if tokens.begins_word is not None:
            is_first = tf.not_equal(source, previous(source, -1))
            parts = parts._replace(begins_word=gather(tokens.begins_word, source) & is_first)
        singly = tokens._replace(splits=one_each_splits(tokens.ids))
        return singly.with_groups(places, parts).regrouped(tokens.splits)
