"""Training examples for a model with an encoder and a decoder."""

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import tensorflow as tf

from keras_tok.graph.rows.languages import LANGUAGE, Languages, has_language, own_template
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import Batch, text_batch
from keras_tok.layers.core.types import Example, TextInput
from keras_tok.layers.rows.pairs import flat_texts, one_for_each
from keras_tok.layers.rows.two_sided import TwoSidedPreprocessor
from keras_tok.spec.templates import parse_template

# The names of each side's arguments.
_TEMPLATES, _LANGUAGES = ("template", "target_template"), ("language", "target_language")
_SOURCE, _TARGET = 0, 1


@register
@dataclass(eq=False, repr=False)
class Seq2SeqPreprocessor(TwoSidedPreprocessor):
    """Gives `(x, y, sample_weight)` for texts and their targets, as T5 and BART take them.

    `y` is the target in the tokenizer's template, and `sample_weight` is False where it is padding.
    `x` has `encoder_token_ids`, `encoder_padding_mask`, `decoder_token_ids` and
    `decoder_padding_mask`. The decoder's input is `y` one step later, after a start token.

    A call may give `language` and `target_language`, as one token or one for each row. They take
    the place of `$LANG` in the templates, or of the languages that an mBART or NLLB folder names.

    Args:
        tokenizer: The model's tokenizer.
        encoder_sequence_length: The length of the encoder's rows. Pass None if the encoder takes
            audio or images: then call with `text=None`, and `x` has the decoder's keys alone.
        decoder_sequence_length: The length of the decoder's rows, and of `y`.
        decoder_start_token: What the decoder is given first. None takes the one that the
            checkpoint was trained with: that of its `config.json`, else T5's `<pad>` or BART's
            `</s>`.
        template: Replaces the tokenizer's template for the text, as in `"$LANG $A </s>"`.
        target_template: The same for the target. If it opens with the decoder's start token, that
            is the first input, and no label.
        padding: This, `padding_side`, `truncation_side`, `pad_to_multiple_of`, `outputs` and
            `names` are as for `Preprocessor`. `padding_side` is the encoder's: a decoder writes
            from the left, so its rows are padded on the right.

    Examples:
        >>> t5 = kt.Tokenizer.from_preset("t5_small_multi")
        >>> x, y, sample_weight = kt.Seq2SeqPreprocessor(t5, 4, 3)("Hello", "Hallo")
        >>> t5.id_to_token(x["decoder_token_ids"]), t5.id_to_token(y)
        (['<pad>', '▁Hall', 'o'], ['▁Hall', 'o', '</s>'])
    """

    _: KW_ONLY
    template: str | Sequence[str] | None = None
    target_template: str | Sequence[str] | None = None

    def _compile(self) -> None:
        super()._compile()
        spec, has_source = self.engine.spec, self.encoder_sequence_length is not None
        own, language = own_template(spec)
        ids = ChainMap({"$LANG": LANGUAGE}, spec.token_ids)
        source, target = (
            own if getattr(self, name) is None else parse_template(name, getattr(self, name), ids)
            for name in _TEMPLATES
        )
        if self.template is not None and not has_source:
            raise ValueError("`template` is the encoder's, and needs an `encoder_sequence_length`.")
        start_id = self._stated_start_id()
        if start_id is None and has_language(own) and isinstance(target[-1].content, int):
            start_id = target[-1].content  # mBART's decoder starts from the row's last token
        self._set_sides(source, target, self._usual_start_id() if start_id is None else start_id)

        self._takes_language = (has_source and has_language(source), has_language(target))
        self._folder_languages = (language, spec.target_language)
        if any(self._takes_language):
            self._language_ids = Languages(spec)

    def call(
        self,
        text: TextInput | None,
        target: TextInput,
        language: TextInput | None = None,
        target_language: TextInput | None = None,
    ) -> Example:
        if (text is None) != (self._sources.length is None):
            raise ValueError(
                "A layer with an `encoder_sequence_length` takes a `text`, and one with None takes "
                "`text=None`."
            )
        batches = [*([] if text is None else [text_batch(text)]), text_batch(target, "target")]
        languages = [
            self._language_vectors(side, given, batches[0])
            for side, given in enumerate((language, target_language))
        ]
        *texts, targets = flat_texts(batches, "target")
        vectors = [targets, *languages[_TARGET], *texts, *languages[_SOURCE]]
        return batches[0].run(self.traces, "example", self._example, *vectors)

    def _language_vectors(self, side: int, given: Any, samples: Batch) -> list[tf.Tensor]:
        """A language for each row, or nothing if that side's template has no place for one."""
        name, template = _LANGUAGES[side], _TEMPLATES[side]
        if not self._takes_language[side]:
            if given is not None:
                raise ValueError(
                    f"`{name}` has no place in the row. Pass a `{template}` with $LANG."
                )
            return []
        given = self._folder_languages[side] if given is None else given
        if given is None:
            raise ValueError(
                f"The `{template}` holds a language, and the tokenizer's files name none for it. "
                f"Pass `{name}=` in the call, as a token or one for each row."
            )
        languages = text_batch(given, name, "Pass a token, or one for each row.")
        return flat_texts([one_for_each(languages, samples), samples], name)[:1]

    def _filling(self, side: int, languages: Sequence[tf.Tensor]) -> Callable[[Any], Any]:
        if not languages:
            return lambda ids: ids
        return partial(self._language_ids.filled, languages=languages[0], name=_LANGUAGES[side])

    def _example(self, targets: tf.Tensor, *vectors: tf.Tensor) -> Example:
        count = int(self._takes_language[_TARGET])
        fill = self._filling(_TARGET, vectors[:count])
        x, y, weights = self._decoder_rows(self._encode(targets, is_target=True), fill)
        if sources := vectors[count:]:
            x = (
                self._encoder_rows(self._encode(sources[0]), self._filling(_SOURCE, sources[1:]))
                | x
            )
        return x, y, weights

    @property
    def input_names(self) -> list[str]:
        # What a call needs. A language is an input, unless the folder's template has its own.
        languages = [
            name
            for side, name in enumerate(_LANGUAGES)
            if self._takes_language[side]
            and (getattr(self, _TEMPLATES[side]) is not None or not self._folder_languages[side])
        ]
        return ["text"] * (self.encoder_sequence_length is not None) + ["target", *languages]
