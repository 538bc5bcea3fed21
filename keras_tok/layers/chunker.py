"""Long documents, cut into pieces that each fit a model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import tensorflow as tf

from keras_tok.graph.encode.input_checks import checked_texts
from keras_tok.graph.rows.layout import token_count
from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.spans.chunks import ChunkOptions, chunks
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import flat_text_batch
from keras_tok.layers.core.types import Features, TextInput
from keras_tok.layers.tokenizer.holder import TokenizerHolder


@register
@dataclass(eq=False, repr=False)
class Chunker(TokenizerHolder):
    """Cuts texts into chunks that fit `max_tokens` when each is tokenized on its own.

    A chunk ends at the best boundary that leaves it at least half full: before a Markdown heading,
    or after a paragraph, a line, a sentence, a word, a token or a character. A heading stays with
    its text, and a fenced block of code that fits stays whole. White space at a chunk's ends is
    left out, but for the indentation of code. The result has an entry for each chunk of the batch
    in `text`, `offsets` and `sample_index`.

    Args:
        tokenizer: That of the model which will read the chunks.
        max_tokens: The most tokens in a chunk. None is `tokenizer.max_length`.
        prefix: Each chunk's `text` begins with it, and fits with it. `offsets` leave it out.
        overlap: At most so many tokens of one chunk begin the next, in whole words.
        add_special_tokens: Whether the model's template counts against `max_tokens`.
        separators: Strings to cut after, best first, in place of headings, paragraphs, lines and
            sentences. One that begins with a line break begins the next chunk.
        offset_unit: `"byte"` or `"char"`.

    Examples:
        >>> kt.Chunker(kt.ByteTokenizer(), 16)(["It is late. We go home."])["text"].numpy().tolist()
        [b'It is late.', b'We go home.']
    """

    max_tokens: int | None = None
    _: KW_ONLY
    prefix: str = ""
    overlap: int = 0
    add_special_tokens: bool = True
    separators: Sequence[str] | None = None
    offset_unit: str = "char"

    def _compile(self) -> None:
        super()._compile()
        if not isinstance(self.prefix, str):
            raise TypeError(f'`prefix` is a string, such as "passage: ", not {self.prefix!r}.')
        most, overlap = self.max_tokens or self.tokenizer.max_length, self.overlap
        if most is None:
            raise ValueError("This tokenizer's files give no `max_length`, so pass `max_tokens`.")
        taken = token_count(self.engine.spec.template) if self.add_special_tokens else 0
        # A space that ends the prefix mostly joins the next word's token.
        with tf.init_scope():
            start = self.prefix.rstrip(" ")
            prefix_tokens = (
                len(self.engine.encoder.encode(tf.constant([start])).ids) if start else 0
            )
        if most <= (taken := taken + prefix_tokens):
            raise ValueError(
                f"`max_tokens` is {most}, and the template and any prefix take {taken} of them. "
                f"Make it at least {taken + 1}."
            )
        if overlap >= most - taken:
            raise ValueError(
                f"`overlap` is {overlap}, but a chunk holds only {most - taken} tokens of text. "
                f"Make `overlap` less than {most - taken}, or raise `max_tokens`."
            )
        self._chunking = ChunkOptions(
            most - taken, overlap, self.separators, self.prefix, prefix_tokens
        )

    def call(self, text: TextInput) -> Features:
        return self.traces.run("chunks", self._chunks, flat_text_batch(text).flat())

    def _chunks(self, texts: tf.Tensor) -> Features:
        encoder = self.engine.encoder
        repaired = checked_texts(
            texts, strict=encoder.strict, max_text_bytes=encoder.max_text_bytes
        )
        characters = Characters(texts, repaired, self.offset_unit)
        samples, starts, ends = chunks(characters, encoder.encode, self._chunking)
        return {
            "text": self.prefix + characters.between(starts, ends),
            "offsets": characters.offsets(samples, starts, ends),
            "sample_index": samples,
        }
