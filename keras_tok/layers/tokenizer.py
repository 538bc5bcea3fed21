"""The base of every tokenizer: a Spec, compiled to a graph, as a Keras layer."""

import difflib
import operator
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Self

import keras
import tensorflow as tf

from keras_tok.formats.saved import pack_spec, unpack_spec
from keras_tok.layers.base import TextLayer
from keras_tok.layers.engine import Engine, Options
from keras_tok.layers.inputs import check_text
from keras_tok.layers.loading import Loading
from keras_tok.options import one_of, optional_number, switch, whole_number
from keras_tok.spec import AddedToken, Spec
from keras_tok.spec.vocabulary import with_added_tokens


def _role(role: str) -> tuple[Any, Any]:
    """The properties `<role>_token` and `<role>_token_id`."""

    def token(self: "Tokenizer") -> str | None:
        return getattr(self._engine.spec.roles, role)

    def token_id(self: "Tokenizer") -> int | None:
        text = token(self)
        return None if text is None else self._engine.spec.token_ids.get(text)

    return (
        property(token, doc=f"The {role} token, or None if there is none."),
        property(token_id, doc=f"The id of the {role} token, or None if there is none."),
    )


class Tokenizer(Loading, TextLayer):
    """Turns text into token ids and back, with the same ops eagerly, in `tf.data` and in serving.

    Make one with `Tokenizer.from_preset`, `Tokenizer.from_file`, or a subclass. All of them take
    these options.

    Args:
        sequence_length: None gives ragged ids. A number gives dense ids, cut or padded.
        special_tokens: More tokens that are never split, as strings or `AddedToken`s.
        special_tokens_in_strings: If False, a special token typed in the text is ordinary text.
        output_dtype: `"int32"` or `"int64"`.
        errors: `"replace"` reads invalid UTF-8 as U+FFFD; `"strict"` raises.
        max_text_bytes: A longer text raises.

    Example:
        tokenizer = Tokenizer.from_preset("bert_base_en_uncased")
        tokenizer(["Hello world", "Hi"])  # [[7592, 2088], [7632]]
    """

    def __init__(
        self,
        spec: Spec | None = None,
        *,
        sequence_length: int | None = None,
        special_tokens: Iterable[str | AddedToken] = (),
        special_tokens_in_strings: bool = True,
        output_dtype: Any = "int32",
        errors: str = "replace",
        max_text_bytes: int = 32 << 20,
        **kwargs: Any,
    ) -> None:
        if not isinstance(spec, Spec):
            raise TypeError(
                "`Tokenizer` is not constructed directly. Use `Tokenizer.from_preset(name)`, "
                "`Tokenizer.from_file(path)`, or a subclass such as `WordPieceTokenizer`."
            )
        super().__init__(**kwargs)
        dtype_name = getattr(output_dtype, "name", getattr(output_dtype, "__name__", output_dtype))
        options = Options(
            optional_number("sequence_length", sequence_length, least=1),
            switch("special_tokens_in_strings", special_tokens_in_strings),
            one_of("output_dtype", dtype_name, ("int32", "int64")),
            one_of("errors", errors, ("replace", "strict")),
            whole_number("max_text_bytes", max_text_bytes, least=1),
        )
        self._engine = Engine(with_added_tokens(spec, special_tokens), options)
        self._packed_spec: str | None = None

    @classmethod
    def _from_spec(cls, spec: Spec, **options: Any) -> Self:
        """An instance of any subclass, without the constructor that would build its Spec."""
        tokenizer = cls.__new__(cls)
        Tokenizer.__init__(tokenizer, spec, **options)
        return tokenizer

    # Text to ids

    def call(self, text: Any) -> Any:
        return self._engine.tokenize(text, None)[0]

    def tokenize(self, text: Any) -> Any:
        """Bare ids, with one axis more than `text`: ragged unless there is a `sequence_length`."""
        return self(text)

    @tf.autograph.experimental.do_not_convert
    def tokenize_with_offsets(self, text: Any, *, unit: str = "byte") -> tuple[Any, Any, Any]:
        """The ids, and the start and end of each token in `text`, in `"byte"`s or `"char"`s."""
        _refuse_symbolic(text, "tokenize_with_offsets", '`Preprocessor(..., outputs=["offsets"])`')
        ids, starts, ends = self._engine.tokenize(text, one_of("unit", unit, ("byte", "char")))
        return ids, starts, ends

    def compute_output_spec(self, text: Any) -> keras.KerasTensor:
        check_text(text)
        ragged = self.sequence_length is None or getattr(text, "ragged", False)
        shape = (*text.shape, self.sequence_length)
        return keras.KerasTensor(shape, self.output_dtype, ragged=ragged and len(shape) > 1)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape, self.sequence_length)

    # Ids to text

    @tf.autograph.experimental.do_not_convert
    def detokenize(self, ids: Any, *, skip_special_tokens: bool = False) -> Any:
        """The text of each row of `ids`, as valid UTF-8 in a string tensor with one axis fewer.

        Negative ids are skipped, and an id beyond the vocabulary raises.
        """
        _refuse_symbolic(ids, "detokenize", "`Detokenizer(tokenizer)`")
        skip = switch("skip_special_tokens", skip_special_tokens)
        return self._engine.detokenize(ids, skip_special_tokens=skip)

    # The vocabulary

    def vocabulary_size(self) -> int:
        """One more than the largest id, which is the number of rows that an embedding needs."""
        return len(self._engine.spec.vocabulary)

    def get_vocabulary(self) -> list[str | None]:
        """Every token, at its id. An id that the vocabulary leaves unused has None."""
        return list(self._engine.spec.vocabulary)

    def token_to_id(self, token: str) -> int:
        """The id of a token as the vocabulary spells it. Raises if there is no such token."""
        if isinstance(token, bytes):
            token = token.decode("utf-8", "replace")
        if not isinstance(token, str):
            raise TypeError(f"A token is a str, not {token!r}. For ids, use `id_to_token`.")
        if token not in self._engine.spec.token_ids:
            near = difflib.get_close_matches(token, self.special_tokens, 1)
            advice = f"Did you mean {near[0]!r}?" if near else "To encode text, call the tokenizer."
            raise UnknownTokenError(f"The token {token!r} is not in the vocabulary. {advice}")
        return self._engine.spec.token_ids[token]

    def id_to_token(self, id: int) -> str:
        """The token as the vocabulary spells it. Raises if no token has that id."""
        try:
            index = operator.index(id)
        except TypeError:
            raise TypeError(f"An id is one integer, not {id!r}.") from None
        size = self.vocabulary_size()
        if not 0 <= index < size:
            raise ValueError(f"The id {index} is out of range: ids run from 0 to {size - 1}.")
        if (token := self._engine.spec.vocabulary[index]) is None:
            raise ValueError(f"The vocabulary leaves the id {index} unused.")
        return token

    @property
    def special_tokens(self) -> list[str]:
        """The special tokens, in the order of their ids."""
        return [self.id_to_token(index) for index in self._engine.spec.special_ids]

    @property
    def special_token_ids(self) -> list[int]:
        return list(self._engine.spec.special_ids)

    start_token, start_token_id = _role("start")
    end_token, end_token_id = _role("end")
    pad_token, pad_token_id = _role("pad")
    mask_token, mask_token_id = _role("mask")
    unknown_token, unknown_token_id = _role("unknown")
    cls_token, cls_token_id = _role("cls")
    sep_token, sep_token_id = _role("sep")

    def with_tokens(self, tokens: Iterable[str | AddedToken]) -> Self:
        """A new tokenizer that never splits `tokens`. This one stays as it is.

        A string becomes an ordinary token, which decoding keeps. An `AddedToken` has its own flags.
        """
        if isinstance(tokens, Iterable) and not isinstance(tokens, str | bytes):
            known = {added.token.content: added.token for added in self._engine.spec.added}
            tokens = [known.get(t, t) if isinstance(t, str) else t for t in tokens]
        spec = with_added_tokens(self._engine.spec, tokens, special=False)
        return self._from_spec(spec, **asdict(self._engine.options))

    # Options and saving

    @property
    def sequence_length(self) -> int | None:
        return self._engine.options.sequence_length

    @property
    def output_dtype(self) -> str:
        return self._engine.options.output_dtype

    def get_config(self) -> dict[str, Any]:
        # The vocabulary goes in the config, since `clone_model` and `from_config` see no assets.
        if self._packed_spec is None:
            self._packed_spec = pack_spec(self._engine.spec)
        return {**super().get_config(), **asdict(self._engine.options), "spec": self._packed_spec}

    @classmethod
    def _from_checked_config(cls, config: dict[str, Any]) -> Self:
        packed = config.pop("spec")
        return cls._from_spec(unpack_spec(packed), **config)

    def __repr__(self) -> str:
        if "_engine" not in vars(self):
            return f"<{type(self).__name__}, not yet constructed>"
        special = [repr(token) for token in self.special_tokens]
        if len(special) > 8:
            special[6:] = [f"and {len(special) - 6} more"]
        model = type(self._engine.spec.model).__name__
        return (
            f"<{type(self).__name__} name={self.name}, model={model}, "
            f"vocabulary_size={self.vocabulary_size()}, special_tokens=[{', '.join(special)}], "
            f"sequence_length={self.sequence_length}>"
        )


class UnknownTokenError(ValueError, KeyError):
    """keras-hub's tokenizers raise one or the other of these, depending on their kind."""

    __str__ = ValueError.__str__


def _refuse_symbolic(value: Any, method: str, layer: str) -> None:
    if isinstance(value, keras.KerasTensor):
        raise TypeError(f"`{method}` takes real tensors. In a Keras model, use the layer {layer}.")
