"""What a template may ask of a node of the batch's JSON, as tables made outside its loops."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.json.document import NOT_JSON, Document, numbers_of
from keras_tok.graph.json.lexemes import Kind, is_among
from keras_tok.graph.tensors.indexing import flags_at, scattered
from keras_tok.graph.tensors.light_ops import gather

# The node of a method that a template reads and does not call, as `schema["items"]` of a dict with
# no such key. It is true, and has no members.
METHOD, METHOD_KIND = NOT_JSON, Kind.COLON
EXAMPLES: dict[Kind, Any] = {
    **{Kind.NOTHING: Undefined(), Kind.NULL: None, Kind.TRUE: True, Kind.FALSE: False},
    **{Kind.INTEGER: 0, Kind.FLOAT: 0.0, Kind.STRING: "", Kind.ARRAY: [], Kind.OBJECT: {}},
    METHOD_KIND: len,
}
_WORDS = {Kind.NULL: "None", Kind.TRUE: "True", Kind.FALSE: "False"}


def _table(make: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(make)
    def get(self: "Tables", *args: Hashable) -> Any:
        return self.cached((make, *args), lambda: make(self, *args))

    return get


class Tables:
    """Each table has an entry for each node."""

    def __init__(self, document: Document, assistants: tf.Tensor) -> None:
        self._assistants = assistants  # the nodes whose author is `BY_ASSISTANT`
        self.document, self.graph = document, tf.compat.v1.get_default_graph()
        self._made: dict[Hashable, Any] = {}

    def cached(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """Calls `make` once for each key, in the graph that holds all loops."""
        if key not in self._made:
            with self.graph.as_default():
                self._made[key] = make()
        return self._made[key]

    @_table
    def members(self, key: str, *with_method: Kind) -> tf.Tensor:
        """The value under the key. A node of those kinds that has none gives `METHOD`."""
        if not with_method:
            return self.document.members(key)
        found = self.members(key)
        return tf.where(self.is_kind(*with_method) & (found < 1), METHOD, found)

    @_table
    def is_kind(self, *kinds: Kind) -> tf.Tensor:
        return is_among(self.document.kinds, *kinds)

    @_table
    def is_string(self, text: str) -> tf.Tensor:
        return self.is_kind(Kind.STRING) & tf.equal(self.document.texts, text)

    @_table
    def words(self) -> Text:
        """What Python prints for a value that is no list or dict."""
        words = gather([_WORDS.get(kind, "") for kind in Kind], self.document.kinds)
        words = tf.where(self.is_kind(*_WORDS), words, self.document.texts)
        return Text.table(words, flags_at(self._assistants, tf.size(words)))

    @_table
    def lengths(self) -> tf.Tensor:
        characters = tf.strings.length(self.document.texts, unit="UTF8_CHAR")
        lengths = tf.where(self.is_kind(Kind.STRING), characters, self.document.counts)
        return tf.cast(lengths, tf.int64)

    @_table
    def truths(self) -> tf.Tensor:
        is_number = self.is_kind(Kind.TRUE, Kind.INTEGER, Kind.FLOAT)
        is_full = (self.lengths() > 0) | self.is_kind(METHOD_KIND)
        texts = self.document.texts
        is_zero = tf.equal(texts, "0") | tf.equal(texts, "0.0") | tf.equal(texts, "-0.0")
        return is_full | is_number & ~is_zero

    @_table
    def numbers(self) -> tf.Tensor:
        """As floats, and NaN for what is no number."""
        return numbers_of(self.document, tf.range(tf.size(self.document.kinds)))

    @_table
    def objects_of_keys(self) -> tf.Tensor:
        document = self.document
        return scattered(document.keys, document.key_parents, tf.shape(document.kinds))
