"""The base of the preprocessors, with the options that shape the rows of all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import tensorflow as tf

from keras_tok.graph.encode.input_checks import checked_texts
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.tensors.light_ops import concat
from keras_tok.layers.core.sampling import is_sampling
from keras_tok.layers.rows.format import PaddingMode, RowFormat, Side
from keras_tok.layers.rows.outputs import check_names
from keras_tok.layers.tokenizer.holder import TokenizerHolder


@dataclass(eq=False, repr=False)
class RowPreprocessor(TokenizerHolder):
    """A subclass's `call` encodes, has `row_format` lay the ids out, and makes its targets."""

    _: KW_ONLY
    padding: PaddingMode | None = None
    padding_side: Side | None = None
    truncation_side: Side | None = None
    pad_to_multiple_of: int | None = None
    outputs: Sequence[str] | None = None
    names: str | Mapping[str, str] = "keras_hub"

    _output_keys: ClassVar[Sequence[str]] = ("token_ids", "padding_mask", "position_ids")
    _other_keys: ClassVar[Sequence[str]] = ()  # that `names` may rename too

    def _compile(self) -> None:
        super()._compile()
        check_names(self.names, (*self._output_keys, *self._other_keys))
        self.row_format: RowFormat

    @property
    def row_formats(self) -> tuple[RowFormat, ...]:
        """The format of each group of outputs. The last is that of the labels."""
        return (self.row_format,)

    @property
    def samples_subwords(self) -> bool:
        return self.tokenizer.samples_subwords

    def _new_format(
        self, length: int | None, side: str = "", more: Sequence[str] = (), **changes: Any
    ) -> RowFormat:
        """`more` are the outputs that the layer gives unasked, beside the ids and their mask."""
        options = {name: getattr(self, name) for name in RowFormat.__init__.__kwdefaults__ or ()}
        usual = ("token_ids", "padding_mask", *more)
        return RowFormat(self.engine, length, self._output_keys, usual, side, **options | changes)

    def _encode(self, texts: tf.Tensor, is_target: bool = False, **options: Any) -> Encoding:
        encoder = self.engine.target_encoder if is_target else self.engine.encoder
        return encoder.encode(texts, sample=is_sampling(), **options)

    def _encode_together(self, texts: Sequence[tf.Tensor], **options: Any) -> list[Encoding]:
        """One vector of texts, or two through one copy of the graph. The two share their tokens."""
        if len(texts) == 1:
            return [self._encode(texts[0], **options)]
        encoder, count = self.engine.encoder, tf.size(texts[0])
        limits: Any = {"strict": encoder.strict, "max_text_bytes": encoder.max_text_bytes}
        with tf.control_dependencies([checked_texts(texts[1], **limits)]):  # to name the right row
            joined = concat(*texts)
        both = self._encode(joined, **options)
        splits = both.row_splits
        return [both._replace(row_splits=each) for each in (splits[: count + 1], splits[count:])]
