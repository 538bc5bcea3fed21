"""WordPiece: the longest token that fits, again and again, or else the unknown token."""

from collections.abc import Iterator

import tensorflow as tf

from keras_tok import spec
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.algorithms.whole import usable_ids
from keras_tok.graph.ops import text_ops
from keras_tok.graph.tensors.indexing import constant, positions, row_ids, updated
from keras_tok.graph.tensors.light_ops import gather, literal
from keras_tok.graph.tensors.tokens import Tokens

# Bytes that no text holds. The op confuses a word that begins with "##" with a continuation, so it
# gets a prefix of its own. It takes neither NUL nor a gap in the ids.
_PREFIX, _NUL, _UNUSED, _TOO_LONG = b"\xff", b"\xfe", b"\xfd", b"\xfc"
_MAX_TOKEN_BYTES = 255


class WordPiece:
    """`bert_words` promises that no word holds NUL, or goes on after the continuing prefix."""

    def __init__(self, model: spec.WordPiece, banned: frozenset[int], *, bert_words: bool) -> None:
        ids = usable_ids(model.tokens, banned)
        self.max_chars = model.max_chars_per_word
        self.bert_words, self.unit = bert_words, "BYTE" if model.counts_bytes else "UTF8_CHAR"
        pieces = [_UNUSED + b"%d" % index for index in range(len(model.tokens))]
        later_ids = []  # a token can both begin and continue a word, and the op wants two ids
        for token, index in ids.items():
            for piece in self._forms(token, model):
                if pieces[index].startswith(_UNUSED):
                    pieces[index] = piece
                else:
                    pieces.append(piece)
                    later_ids.append(index)
        self.ids = constant([*range(len(model.tokens)), *later_ids]) if later_ids else None
        unknown = pieces[ids[model.unknown_token]]
        self.model = text_ops.longest_first_model(pieces, _PREFIX, unknown)

    def _forms(self, token: str, model: spec.WordPiece) -> Iterator[bytes]:
        """How the op spells the token at the start of a word, and then after another token."""
        continues = token.startswith(model.continuing_prefix) and token != model.continuing_prefix
        can_begin = not (continues and self.bert_words) or token == model.unknown_token
        if can_begin and (whole := self._piece(token)):
            yield whole
        if continues and (rest := self._piece(token.removeprefix(model.continuing_prefix))):
            yield _PREFIX + rest

    def _piece(self, text: str) -> bytes | None:
        """The text as the op spells it, or None if no word can be long enough to hold it."""
        piece = text.encode().replace(b"\0", _NUL)
        if len(piece) <= _MAX_TOKEN_BYTES:
            return piece
        if self.max_chars is not None and len(text) > self.max_chars:
            return None
        raise UnsupportedTokenizerError(
            f"The WordPiece token {text[:20]!r}... has over {_MAX_TOKEN_BYTES} bytes."
        )

    def __call__(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        lengths = tf.strings.length(words)
        if self.max_chars is not None:
            # Characters are slow to count, so only those of the words with enough bytes are.
            most = literal(self.max_chars)
            places = positions(lengths > most)
            long = gather(words, places)
            too_long = tf.strings.length(long, unit=self.unit) > most
            words = updated(words, places, tf.where(too_long, _TOO_LONG, long))
        if not self.bert_words:
            words = tf.strings.regex_replace(words, r"\x00", _NUL)
        columns = text_ops.longest_first(words, self.model)
        ids, splits = (tf.cast(column, tf.int32) for column in columns[:2])
        ids = ids if self.ids is None else gather(self.ids, ids)
        if not with_spans:
            return Tokens(ids, splits)
        starts, ends = (tf.cast(column, tf.int32) for column in columns[2:])
        ends += gather(lengths - tf.strings.length(words), row_ids(splits))
        return Tokens(ids, splits, tf.stack([starts, ends], 1))
