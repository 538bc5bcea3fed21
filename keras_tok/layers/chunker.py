"""Long documents, cut into pieces that each fit a model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import tensorflow as tf

from keras_tok.graph.encode.input_checks import checked_texts
from keras_tok.graph.rows.layout import token_count
from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.spans.chunks import Rule, chunks
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import flat_text_batch
from keras_tok.layers.core.types import Features, TextInput
from keras_tok.layers.tokenizer.holder import TokenizerHolder


@register
@dataclass(eq=False, repr=False)
class Chunker(TokenizerHolder):
    """Cuts texts into chunks that fit `max_tokens` when each is tokenized on its own.

    A chunk ends at the best boundary that leaves it at least half full: a paragraph, a line, a
    sentence, a word, a token or a character. White space at its ends is left out. The result has
    an entry for each chunk of the batch in `text`, `offsets` and `sample_index`.

    Args:
        tokenizer: That of the model which will read the chunks.
        max_tokens: The most tokens in a chunk. None is `tokenizer.max_length`.
        overlap: At most so many tokens of one chunk begin the next, in whole words.
        add_special_tokens: Whether the model's template counts against `max_tokens`.
        separators: Strings to cut after, best first, in place of paragraphs, lines and sentences.
        offset_unit: `"byte"` or `"char"`.

    Examples:
        >>> kt.Chunker(kt.ByteTokenizer(), 16)(["It is late. We go home."])["text"].numpy().tolist()
        [b'It is late.', b'We go home.']
    """

    max_tokens: int | None = None
    _: KW_ONLY
    overlap: int = 0
    add_special_tokens: bool = True
    separators: Sequence[str] | None = None
    offset_unit: str = "byte"

    def _compile(self) -> None:
        super()._compile()
        most, overlap = self.max_tokens or self.tokenizer.max_length, self.overlap
        if most is None:
            raise ValueError("This tokenizer's files give no `max_length`, so pass `max_tokens`.")
        taken = token_count(self.engine.spec.template) if self.add_special_tokens else 0
        if most <= taken:
            raise ValueError(
                f"`max_tokens` is {most}, and the template takes {taken} of them. Make it at least "
                f"{taken + 1}, or pass `add_special_tokens=False`."
            )
        if overlap >= most - taken:
            raise ValueError(
                f"`overlap` is {overlap}, but a chunk holds only {most - taken} tokens of text. "
                f"Make `overlap` less than {most - taken}, or raise `max_tokens`."
            )
        self._rule = Rule(most - taken, overlap, self.separators and tuple(self.separators))

    def call(self, text: TextInput) -> Features:
        return self.traces.run("chunks", self._chunks, flat_text_batch(text).flat())

    def _chunks(self, texts: tf.Tensor) -> Features:
        encoder = self.engine.encoder
        repaired = checked_texts(
            texts, strict=encoder.strict, max_text_bytes=encoder.max_text_bytes
        )
        characters = Characters(texts, repaired, self.offset_unit)
        samples, starts, ends = chunks(characters, encoder.encode, self._rule)
        return {
            "text": characters.between(starts, ends),
            "offsets": characters.offsets(samples, starts, ends),
            "sample_index": samples,
        }
