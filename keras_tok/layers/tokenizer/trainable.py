"""`Tokenizer.train`: checks the options, has the class learn its files, and constructs it."""

from collections.abc import Iterable
from dataclasses import astuple, replace
from typing import Any, Self

import tensorflow as tf

from keras_tok.layers.core.base import LAYER_CLASSES
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.loading.family import Family
from keras_tok.options import optional_number, whole_number
from keras_tok.spec import AddedToken
from keras_tok.spec.roles import named_tokens
from keras_tok.spec.vocabulary import as_added_tokens
from keras_tok.storage.paths import PathLike
from keras_tok.training.corpus import Corpus, Job
from keras_tok.training.retraining import retrained


class _ForClasses(classmethod):  # type: ignore[type-arg]
    """`train` on a tokenizer reads as if it kept that tokenizer's rules, so that raises."""

    def __get__(self, tokenizer: Any, cls: type | None = None) -> Any:
        def refuse(*_: Any, **__: Any) -> None:
            raise TypeError(
                "`train` would keep none of this tokenizer's rules or special tokens. Call "
                f"`retrain` to keep them, or `{type(tokenizer).__name__}.train` to start anew."
            )

        return super().__get__(tokenizer, cls) if tokenizer is None else refuse


class Trainable:
    """The part of `Tokenizer` that learns a vocabulary. A class that can has `_learn`."""

    _family: Family | None
    _with_spec: Any
    public_class: Any
    _trainer_options: tuple[str, ...] = ()  # those that only `_learn` takes

    @_ForClasses
    def train(
        cls: Any,
        data: Iterable[str | bytes] | tf.data.Dataset | None = None,
        *,
        files: PathLike | Iterable[PathLike] | None = None,
        vocabulary_size: int | None = None,
        max_vocabulary_size: int | None = None,
        field: str | None = None,
        max_length: int | None = None,
        **options: Any,
    ) -> Any:
        """Learns a vocabulary from text that is normalised and split as the result will do it.

        Args:
            data: An iterable of strings, or a `tf.data.Dataset` of them.
            files: Paths or globs, in any input format of the command line.
            vocabulary_size: The size of the result, with its special tokens.
            max_vocabulary_size: In its place: a cap, so a small corpus gives a smaller vocabulary.
            field: The key or column of `files` that holds the text, if not `"text"`.
            max_length: The longest input of the model, which an export to transformers writes.
            **options: Those of the constructor. SentencePiece models also take `model_type`,
                `character_coverage`, `byte_fallback` and `sample_bytes`.

        Examples:
            >>> kt.WordTokenizer.train(["b a b"], max_vocabulary_size=100).get_vocabulary()
            ['<unk>', 'b', 'a']
        """
        if not hasattr(cls, "_learn"):
            raise TypeError(
                f"{cls.__name__} has no vocabulary to learn. Train WordTokenizer, "
                "WordPieceTokenizer, BytePairTokenizer, SentencePieceTokenizer or a family."
            )
        special = as_added_tokens(options.pop("special_tokens", ()), special=True)
        rules, layer_options = cls._sorted_options(options)
        special += cls._new_role_tokens(options, special, rules)
        job = _job(data, files, field, vocabulary_size, max_vocabulary_size, special)
        max_length = optional_number("max_length", max_length, least=1)
        learned = cls._learn(job, **rules)
        tokenizer = cls(*learned, special_tokens=special, **layer_options)
        if max_length is None:
            return tokenizer
        return tokenizer._with_spec(replace(engine_of(tokenizer).spec, max_length=max_length))

    def retrain(
        self,
        data: Iterable[str | bytes] | tf.data.Dataset | None = None,
        *,
        files: PathLike | Iterable[PathLike] | None = None,
        vocabulary_size: int | None = None,
        max_vocabulary_size: int | None = None,
        field: str | None = None,
        max_length: int | None = None,
    ) -> Self:
        """A new tokenizer with this one's rules, and a vocabulary that is learned from the text.

        It keeps the normalizers, splitting, decoder, templates, roles and chat template. The
        special and added tokens get the first ids, in their old order. Its arguments are `train`'s.

        Examples:
            >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
            >>> new = bert.retrain(["Banana bandana"], max_vocabulary_size=100)
            >>> new.id_to_token(kt.Preprocessor(new)("BANANA")["token_ids"])
            ['[CLS]', 'banana', '[SEP]']
        """
        job = _job(data, files, field, vocabulary_size, max_vocabulary_size, [])
        spec = engine_of(self).spec
        length = optional_number("max_length", max_length, least=1) or spec.max_length
        return self._with_spec(retrained(replace(spec, max_length=length), job))

    @classmethod
    def _sorted_options(cls, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The options that bear on learning, and those that the constructor takes.

        Every one is checked now, so that a slip does not cost a whole training run.
        """
        plain = LAYER_CLASSES["ByteTokenizer"]
        common = plain.option_defaults().keys() - {"spec"} | {"name", "trainable", "dtype"}
        trainers = set(cls._trainer_options)
        ours = set(cls.public_class.__init__.__kwdefaults__ or ())
        known = common | ours | trainers | set(cls.__init__.__kwdefaults__ or ())
        if unknown := sorted(set(options) - known):
            raise TypeError(
                f"{cls.__name__}.train has no option `{unknown[0]}`. "
                f"It takes {', '.join(sorted(known - {'dtype', 'trainable'}))}."
            )
        plain(**{key: options[key] for key in common & set(options)})
        rules = (ours - {"add_bos", "add_eos"}) | trainers
        return (
            {key: value for key, value in options.items() if key in rules},
            {key: value for key, value in options.items() if key not in trainers},
        )

    @classmethod
    def _new_role_tokens(
        cls, options: dict[str, Any], special: list[AddedToken], rules: dict[str, Any]
    ) -> list[AddedToken]:
        """The tokens that `pad_token` and its like add. They count towards the size."""
        has = {token.content for token in special}
        has.update(astuple(cls._family.roles) if cls._family else ())
        named = named_tokens({key: value for key, value in options.items() if key not in rules})
        return [token for token in dict.fromkeys(named.values()) if token.content not in has]


def _job(
    data: Any, files: Any, field: str | None, size: Any, cap: Any, special: list[AddedToken]
) -> Job:
    if (size is None) == (cap is None):
        raise TypeError(
            "Pass either `vocabulary_size`, for exactly that many tokens, or "
            "`max_vocabulary_size`, for at most that many."
        )
    name, number = ("max_vocabulary_size", cap) if size is None else ("vocabulary_size", size)
    corpus = Corpus(data, files, field)
    return Job(corpus, whole_number(name, number, least=1), tuple(special), size is None)
