"""The base of the preprocessors, with the options that shape the rows of all of them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.layers.core.inputs import Batch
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

    def _run_on_rows(
        self, key: Hashable, build: Callable[..., Any], samples: Batch, *vectors: Any
    ) -> Any:
        """`build(*vectors)`, traced once. Each result's rows get the axes of `samples`."""
        return tf.nest.map_structure(samples.restore, self.traces.run(key, build, *vectors))
