"""What a template may ask of a node of the batch's JSON, as tables made outside its loops."""

from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.values.base import by_message
from keras_tok.graph.json.document import NOT_JSON, Document, numbers_of
from keras_tok.graph.json.lexemes import Kind, is_among
from keras_tok.graph.tensors.indexing import scattered
from keras_tok.graph.tensors.light_ops import gather

# The node of a method that a template reads and does not call, as `schema["items"]` of a dict with
# no such key. It is true, and has no members.
METHOD, METHOD_KIND = NOT_JSON, Kind.COLON
EXAMPLES: dict[Kind, Any] = {
    Kind.NOTHING: Undefined(),
    Kind.NULL: None,
    Kind.TRUE: True,
    Kind.FALSE: False,
    Kind.INTEGER: 0,
    Kind.FLOAT: 0.0,
    Kind.STRING: "",
    Kind.ARRAY: [],
    Kind.OBJECT: {},
    METHOD_KIND: len,
}
_WORDS = {Kind.NULL: "None", Kind.TRUE: "True", Kind.FALSE: "False"}


class Tables:
    """Each has an entry for each node."""

    def __init__(self, document: Document) -> None:
        self.document, self.graph = document, tf.compat.v1.get_default_graph()
        self._made: dict[Hashable, Any] = {}

    def kept(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """Made once, in the graph that holds all loops."""
        if key not in self._made:
            with self.graph.as_default():
                self._made[key] = make()
        return self._made[key]

    def members(self, key: str, otherwise: frozenset[Kind] = frozenset()) -> tf.Tensor:
        """The value under the key. A node of those kinds that has none gives `METHOD`."""

        def make() -> tf.Tensor:
            if not otherwise:
                return self.document.members(key)
            found = self.members(key)
            return tf.where(self.is_kind(*otherwise) & (found < 1), METHOD, found)

        return self.kept(("members", key, otherwise), make)

    def is_kind(self, *kinds: Kind) -> tf.Tensor:
        return self.kept(frozenset(kinds), lambda: is_among(self.document.kinds, *kinds))

    def is_string(self, text: str) -> tf.Tensor:
        def make() -> tf.Tensor:
            return self.is_kind(Kind.STRING) & tf.equal(self.document.texts, text)

        return self.kept(("string", text), make)

    def words(self) -> tf.Tensor:
        """As Python prints a value that is no list or dict."""

        def make() -> tf.Tensor:
            words = gather([_WORDS.get(kind, "") for kind in Kind], self.document.kinds)
            return tf.where(self.is_kind(*_WORDS), words, self.document.texts)

        return self.kept("words", make)

    def authors(self) -> tf.Tensor:
        """Of `words`."""
        return self.kept("authors", lambda: by_message(self.words()).authors)

    def lengths(self) -> tf.Tensor:
        def make() -> tf.Tensor:
            characters = tf.strings.length(self.document.texts, unit="UTF8_CHAR")
            lengths = tf.where(self.is_kind(Kind.STRING), characters, self.document.counts)
            return tf.cast(lengths, tf.int64)

        return self.kept("lengths", make)

    def truths(self) -> tf.Tensor:
        def make() -> tf.Tensor:
            texts = self.document.texts
            is_zero = tf.equal(texts, "0") | tf.equal(texts, "0.0") | tf.equal(texts, "-0.0")
            is_full = self.is_kind(Kind.STRING) & tf.not_equal(texts, "")
            is_full |= self.is_kind(Kind.INTEGER, Kind.FLOAT) & ~is_zero
            return is_full | (self.document.counts > 0) | self.is_kind(Kind.TRUE, METHOD_KIND)

        return self.kept("truths", make)

    def numbers(self) -> tf.Tensor:
        """As floats, and NaN for what is no number."""
        document = self.document
        return self.kept("numbers", lambda: numbers_of(document, tf.range(tf.size(document.kinds))))

    def objects_of_keys(self) -> tf.Tensor:
        keys, parents, kinds = self.document.keys, self.document.key_parents, self.document.kinds
        return self.kept("objects", lambda: scattered(keys, parents, tf.shape(kinds)))
