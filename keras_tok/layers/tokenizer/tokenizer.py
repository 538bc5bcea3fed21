"""The base of every tokenizer: a Spec, compiled to a graph, as a Keras layer."""

import difflib
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any, Literal, Self

import keras
import tensorflow as tf
from numpy.typing import DTypeLike

from keras_tok.errors import UnknownTokenError
from keras_tok.formats.chat_templates import DEFAULT, with_chat_template
from keras_tok.formats.saved import compress_spec, decompress_spec
from keras_tok.graph.decode.decoders import Decoding
from keras_tok.layers.core import hints
from keras_tok.layers.core.base import TextLayer, register
from keras_tok.layers.core.inputs import check_text
from keras_tok.layers.core.sampling import sampling
from keras_tok.layers.core.types import IdInput, Nested, Tensor, TextInput
from keras_tok.layers.tokenizer.engine import Engine, Options, Unit
from keras_tok.layers.tokenizer.loading import Loading
from keras_tok.layers.tokenizer.trainable import Trainable
from keras_tok.options import OutOfRange, one_of, switch
from keras_tok.spec import AddedToken, Spec
from keras_tok.spec.recipes import rules_in, take_tokens, with_sampling
from keras_tok.spec.roles import ROLE_OPTIONS, with_fairseq_roles
from keras_tok.spec.vocabulary import with_ordinary_tokens
from keras_tok.views import Token, View

NewTokens = Iterable[str | AddedToken] | Mapping[str, int] | Mapping[AddedToken, int]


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


@register
class Tokenizer(Loading, Trainable, TextLayer):
    """Turns text into token ids and back, with the same ops eagerly, in `tf.data` and in serving.

    Make one with `Tokenizer.from_preset`, `Tokenizer.from_file`, or a subclass. All of them take
    these options.

    Args:
        spec: For the subclasses and loaders, which describe the tokenizer with it.
        sequence_length: None gives ragged ids. A number gives dense ids, cut or padded.
        special_tokens: More tokens that are never split, as strings or `AddedToken`s, or a dict
            from each to its id.
        special_tokens_in_strings: If False, a special token typed in the text is ordinary text.
        start_token: The token that starts a text. This and the next three add a token that the
            vocabulary lacks, at the next free id, and leave the templates as they are.
        end_token: The token that ends a text.
        pad_token: The token that fills a row.
        mask_token: The token that hides one from a masked language model.
        chat_template: Jinja source, or a dict of them by name, in place of the files' own. It is
            saved and exported with the tokenizer.
        output_dtype: `"int32"` or `"int64"`.
        errors: `"replace"` reads invalid UTF-8 as U+FFFD; `"strict"` raises.
        max_text_bytes: A longer text raises.
        **kwargs: Those of `keras.layers.Layer`, such as `name`.

    Examples:
        >>> tokenizer = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> tokenizer(["Hello world", "Hi"]).to_list()
        [[7592, 2088], [7632]]
    """

    def __init__(
        self,
        spec: Spec | None = None,
        *,
        sequence_length: int | None = None,
        special_tokens: NewTokens = (),
        special_tokens_in_strings: bool = True,
        start_token: str | None = None,
        end_token: str | None = None,
        pad_token: str | None = None,
        mask_token: str | None = None,
        chat_template: str | Mapping[str, str] | None = None,
        output_dtype: str | tf.DType | DTypeLike = "int32",
        errors: Literal["replace", "strict"] = "replace",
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
            sequence_length, special_tokens_in_strings, dtype_name, errors, max_text_bytes
        )
        roles = zip(ROLE_OPTIONS, (start_token, end_token, pad_token, mask_token), strict=True)
        spec = take_tokens(spec, {"special_tokens": special_tokens, **dict(roles)})
        spec = with_chat_template(spec, chat_template)
        self._engine = Engine(with_fairseq_roles(spec), options)
        self._packed_spec: str | None = None

    def _describe(self, describe: Callable[..., Spec], *files: Any, **rules: Any) -> Spec:
        """The Spec for these arguments. A loader or a family passes one as the first file."""
        if not isinstance(spec := files[0], Spec):
            return describe(*files, **rules)
        for name, value in rules.items():
            if value != self.option_defaults()[name] and value != rules_in(spec).get(name, value):
                raise TypeError(
                    f"{type(self).__name__} got {name}={value!r}, but its family or its files have "
                    "another rule. Leave it out, or pass the vocabulary to the constructor of its "
                    "algorithm."
                )
        return spec

    # Text to ids

    def call(self, text: TextInput) -> Tensor:
        return self._engine.tokenize(text, None)[0]

    @hints.hinted
    def tokenize(self, text: TextInput, *, training: bool | None = None) -> Tensor:
        """Bare ids, with one axis more than `text`: ragged unless there is a `sequence_length`."""
        return self(text) if training is None else self(text, training=training)

    @tf.autograph.experimental.do_not_convert
    @hints.hinted
    def tokenize_with_offsets(
        self, text: TextInput, *, unit: Unit = "byte", training: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The ids, and the start and end of each token in `text`, in `"byte"`s or `"char"`s."""
        _refuse_symbolic(text, "tokenize_with_offsets", '`Preprocessor(..., outputs=["offsets"])`')
        with sampling(bool(training) and self.samples_subwords):
            ids, starts, ends = self._engine.tokenize(text, one_of("unit", unit, ("byte", "char")))
        return ids, starts, ends

    def compute_output_spec(self, text: keras.KerasTensor) -> keras.KerasTensor:
        check_text(text)
        ragged = self.sequence_length is None or getattr(text, "ragged", False)
        shape = (*text.shape, self.sequence_length)
        return keras.KerasTensor(shape, self.output_dtype, ragged=ragged and len(shape) > 1)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape, self.sequence_length)

    # Ids to text

    @tf.autograph.experimental.do_not_convert
    @hints.hinted
    def detokenize(
        self,
        ids: IdInput,
        *,
        skip_special_tokens: bool = False,
        out_of_range: OutOfRange = "raise",
        group_tokens: bool | None = None,
    ) -> Tensor:
        """The text of each row of `ids`, as valid UTF-8 in a string tensor with one axis fewer.

        Args:
            ids: Negative ones, such as -100 in labels, are skipped.
            skip_special_tokens: Leave out special tokens, which include padding.
            out_of_range: `"skip"` leaves out ids beyond the vocabulary, which a model with a padded
                embedding can emit.
            group_tokens: Merge repeats of an id. None does where the file's decoder is CTC, whose
                blanks are always dropped. Pass False for labels, which are not frames.
        """
        _refuse_symbolic(ids, "detokenize", "`Detokenizer(tokenizer)`")
        return self._engine.detokenize(
            ids, Decoding(skip_special_tokens, out_of_range, group_tokens)
        )

    def decode(self, ids: IdInput, **options: Any) -> Nested[str]:
        """`detokenize`, with its options, as a Python `str` or nested lists of them.

        Examples:
            >>> kt.ByteTokenizer().decode([[72, 105], [33]])
            ['Hi', '!']
        """
        if not tf.executing_eagerly():
            raise TypeError("`decode` gives Python strings. In a graph, use `detokenize`.")
        return as_strings(self.detokenize(ids, **options))

    def show(self, text: str | bytes) -> View:
        """The text's tokens with their ids and spans, to print or for a notebook to render."""
        if not isinstance(text, str | bytes):
            raise TypeError(f"`show` takes one text, not a {type(text).__name__}.")
        raw = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
        columns = self.traces.run(
            "show", lambda texts: self._engine.encode_rows(texts, "char")[0], tf.constant([raw])
        )
        rows = zip(*(column.numpy().tolist() for column in columns), strict=True)
        names = self._engine.spec.vocabulary
        tokens = [Token(id_, names[id_] or "", start, end) for id_, start, end in rows]
        return View(raw.decode(errors="replace"), tokens)

    # The vocabulary

    def vocabulary_size(self) -> int:
        """One more than the largest id, which is the number of rows that an embedding needs."""
        return len(self._engine.spec.vocabulary)

    def get_vocabulary(self) -> list[str | None]:
        """Every token, at its id. An id that the vocabulary leaves unused has None."""
        return list(self._engine.spec.vocabulary)

    def token_to_id(self, token: Nested[str]) -> Nested[int]:
        """The id of a token as the vocabulary spells it, or a list for a list.

        Raises a `ValueError` if there is no such token.
        """
        return _each(self._id_of, token)

    def id_to_token(self, id: IdInput) -> Nested[str]:
        """The token as the vocabulary spells it, or a list for a list.

        Raises a `ValueError` if no token has that id.

        Examples:
            >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
            >>> bert.id_to_token(bert("Tokenizers"))
            ['token', '##izer', '##s']
        """
        return _each(self._token_of, id)

    def _id_of(self, token: object) -> int:
        if isinstance(token, bytes):
            token = token.decode("utf-8", "replace")
        if not isinstance(token, str):
            raise TypeError(f"A token is a str, not {token!r}. For ids, use `id_to_token`.")
        if token not in self._engine.spec.token_ids:
            near = difflib.get_close_matches(token, self.special_tokens, 1)
            advice = f"Did you mean {near[0]!r}?" if near else "To encode text, call the tokenizer."
            raise UnknownTokenError(f"The token {token!r} is not in the vocabulary. {advice}")
        return self._engine.spec.token_ids[token]

    def _token_of(self, id: Any) -> str:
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
        return [self._token_of(index) for index in self._engine.spec.special_ids]

    @property
    def special_token_ids(self) -> list[int]:
        """The ids of the special tokens, in order."""
        return list(self._engine.spec.special_ids)

    start_token, start_token_id = _role("start")
    end_token, end_token_id = _role("end")
    pad_token, pad_token_id = _role("pad")
    mask_token, mask_token_id = _role("mask")
    unknown_token, unknown_token_id = _role("unknown")
    cls_token, cls_token_id = _role("cls")
    sep_token, sep_token_id = _role("sep")

    @property
    def max_length(self) -> int | None:
        """The model's longest input where its files or preset state one, else None."""
        return self._engine.spec.max_length

    @property
    def stop_token_ids(self) -> list[int]:
        """Where generation stops: the end token, and those of a `generation_config.json`."""
        ids = dict.fromkeys([self.end_token_id, *self._engine.spec.stop_ids])
        return [id_ for id_ in ids if id_ is not None]

    @property
    def chat_template(self) -> str | dict[str, str] | None:
        """The Jinja source of the model's chat template, a dict if it names several, or None."""
        templates = dict(self._engine.spec.chat_templates)
        return templates[DEFAULT] if list(templates) == [DEFAULT] else templates or None

    def with_tokens(self, tokens: NewTokens, *, normalized: bool | None = None) -> Self:
        """A new tokenizer that never splits `tokens`. This one stays as it is.

        Args:
            tokens: A string becomes an ordinary token, which decoding keeps, and an `AddedToken`
                has its own flags. A dict gives each its id; otherwise it gets the next free one.
            normalized: Match strings in the normalised text, as transformers' `add_tokens` does,
                so that an uncased tokenizer finds "COVID" in "covid". The default does that if
                the tokenizer folds case or accents. With False they match only as written.

        Examples:
            >>> kt.ByteTokenizer().with_tokens({"<x>": 300})("a<x>").numpy().tolist()
            [97, 300]
        """
        normalized = None if normalized is None else switch("normalized", normalized)
        spec = with_ordinary_tokens(self._engine.spec, tokens, normalized)
        return self._with_spec(spec)

    def with_sampling(self, *, dropout: float | None = None, alpha: float | None = None) -> Self:
        """A new tokenizer that splits words at random in calls with `training=True`.

        `fit` passes that to a layer in a model. Other calls give the exact ids. No seed repeats the
        samples, since the op that draws them takes none. To turn it off, pass no option.

        Args:
            dropout: For BPE, the chance that a merge is skipped.
            alpha: For Unigram, the power that a segmentation's probability is raised to. A lower
                one gives more varied splits.

        Examples:
            >>> sampler = kt.Tokenizer.from_preset("gpt2_base_en").with_sampling(dropout=1.0)
            >>> sampler.id_to_token([sampler("Hi"), sampler("Hi", training=True)])
            [['Hi'], ['H', 'i']]
        """
        return self._with_spec(with_sampling(self._engine.spec, dropout, alpha))

    @property
    def samples_subwords(self) -> bool:
        return self._engine.spec.sampling is not None

    def _with_spec(self, spec: Spec) -> Self:
        return self.from_config(self.get_config() | {"spec": spec, "name": None})

    # Options and saving

    @property
    def sequence_length(self) -> int | None:
        """The length of a row of ids, or None if the rows are ragged."""
        return self._engine.options.sequence_length

    @property
    def output_dtype(self) -> str:
        """The type of the ids."""
        return self._engine.options.output_dtype

    def get_config(self) -> dict[str, Any]:
        # The vocabulary goes in the config, since `clone_model` and `from_config` see no assets.
        if self._packed_spec is None:
            self._packed_spec = compress_spec(self._engine.spec)
        return {**super().get_config(), **asdict(self._engine.options), "spec": self._packed_spec}

    @classmethod
    def _arguments_from(cls, config: dict[str, Any], version: int) -> dict[str, Any]:
        spec = config.pop("spec")
        return config | dict.fromkeys(
            cls._files, decompress_spec(spec) if type(spec) is str else spec
        )

    @classmethod
    @cache
    def option_defaults(cls) -> Mapping[str, Any]:
        ours = [each for each in cls.public_class.__mro__[::-1] if issubclass(each, Tokenizer)]
        defaults = (each.__init__.__kwdefaults__ or {} for each in ours)
        return dict.fromkeys(cls._files) | {key: d[key] for d in defaults for key in d}

    def _has_option(self, name: str, value: Any) -> bool:
        stated = rules_in(self._engine.spec) | asdict(self._engine.options)
        return name not in self._files and stated.get(name, getattr(self, name, None)) == value

    def __getattr__(self, name: str) -> Any:
        if advice := hints.MEMBERS.get(name):
            raise AttributeError(f"{type(self).__name__} has no `{name}`. {advice}")
        # torch keeps sublayers where only its own `__getattr__` finds them.
        find: Any = getattr(super(), "__getattr__", super().__getattribute__)
        return find(name)

    def _remake_example(self, option: str) -> str:
        is_loaded = type(self) is Tokenizer or self._family is not None
        if is_loaded and option in self.option_defaults().keys() - {*self._files}:
            return f"{type(self).__name__}.from_preset(..., {option}=...)"
        return super()._remake_example(option)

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


def as_strings(texts: Tensor) -> Any:
    return _each(bytes.decode, texts)


def _each(convert: Callable[[Any], Any], value: Any) -> Any:
    """Converts each item of nested lists, an array or a tensor, and gives lists."""
    if isinstance(value, tf.RaggedTensor):
        value = value.to_list()
    elif isinstance(value, tf.Tensor):
        value = value.numpy()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_each(convert, item) for item in value]
    return convert(value)


def _refuse_symbolic(value: Any, method: str, layer: str) -> None:
    if isinstance(value, keras.KerasTensor):
        raise TypeError(f"`{method}` takes real tensors. In a Keras model, use the layer {layer}.")
