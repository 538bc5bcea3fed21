"""The base of the preprocessors. It checks, saves and exports the row options for all of them."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import lengths_of
from keras_tok.graph.tensors.rows import first_where
from keras_tok.layers.core.base import warn_if_bypassed
from keras_tok.layers.core.inputs import Batch, text_batch
from keras_tok.layers.core.sampling import is_sampling
from keras_tok.layers.core.types import Features, TextInput
from keras_tok.layers.rows.format import RowFormat
from keras_tok.layers.rows.outputs import check_names
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import Engine, engine_of
from keras_tok.layers.tokenizer.wrapper import Signatures, TokenizerWrapper
from keras_tok.spec import Slot

ROW_OPTIONS = tuple(RowFormat.__init__.__kwdefaults__ or ())


class RowPreprocessor(TokenizerWrapper):
    """A subclass's `call` encodes, has `self._row_format` lay the ids out, and makes its targets.

    Only the row options that it passes here are saved, since a user's subclass of a released layer
    may take no others.
    """

    _fixed_names = TokenizerWrapper._fixed_names | frozenset(ROW_OPTIONS)
    _row_format: RowFormat
    _output_keys: Sequence[str] = ("token_ids", "padding_mask", "position_ids")  # for `outputs`
    _other_keys: Sequence[str] = ()  # that `names` may rename too
    _text_inputs: Sequence[str] = ("text",)  # of an export
    _length_option = "sequence_length"  # what keras-hub means by that name

    def __init__(self, tokenizer: Tokenizer, **options: Any) -> None:
        given = {name: options.pop(name) for name in ROW_OPTIONS if name in options}
        super().__init__(tokenizer, **options)
        warn_if_bypassed(tokenizer, type(self).__name__)
        check_names(given.get("names", {}), (*self._output_keys, *self._other_keys))
        self._options = given

    @property
    def _compiled(self) -> Engine:
        return engine_of(self.tokenizer)

    def _samples_subwords(self) -> bool:
        return self._compiled.spec.sampling is not None

    def _new_format(self, side: str = "", *, segments: bool = False, **changes: Any) -> RowFormat:
        given = {name: self._options[name] for name in ROW_OPTIONS if name in self._options}
        usual = ("token_ids", "padding_mask", *(["segment_ids"] if segments else []))
        return RowFormat(self._compiled, self._output_keys, usual, side, **given | changes)

    def _encoding_of(self, texts: tf.Tensor, is_target: bool = False, **options: Any) -> Encoding:
        encoder = self._compiled.target_encoder if is_target else self._compiled.encoder
        return encoder.encode(texts, sample=is_sampling(), **options)

    def _run_on_rows(
        self, key: Hashable, build: Callable[..., Any], samples: Batch, *vectors: Any
    ) -> Any:
        """`build(*vectors)`, traced once. Each result's rows get the axes of `samples`."""
        return tf.nest.map_structure(samples.restore, self._traces.run(key, build, *vectors))

    def _warn_of_lost_targets(self, is_lost: tf.Tensor, advice: str = "") -> None:
        if tf.executing_eagerly() and len(rows := is_lost.numpy().nonzero()[0]):
            warnings.warn(
                f"Cutting to {self._row_format.length} tokens leaves no reply to train on in "
                f"{len(rows)} of these rows, first in row {rows[0]}. Raise `sequence_length`, or "
                f'pass truncation_side="left".{advice}',
                stacklevel=5,
            )

    # For `export_saved_model`

    def _signatures(self) -> Signatures:
        return {"serving_default": self._served(self, self._text_inputs)}

    def _served(self, call: Callable[..., Any], names: Sequence[str], rank: int = 1) -> Any:
        """An entry of `Signatures`. `call` goes through `__call__`, and so through a subclass."""

        def serve(*texts: tf.Tensor) -> Any:
            return self._for_serving(call(*texts))

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        vars(serve)["__signature__"] = inspect.Signature(
            [inspect.Parameter(n, kind) for n in names]
        )
        return serve, [tf.TensorSpec([None] * rank, tf.string, name) for name in names]

    def _row_formats(self) -> list[RowFormat]:
        """The last is that of the labels."""
        return [value for value in vars(self).values() if isinstance(value, RowFormat)]

    def _for_serving(self, result: Any) -> Any:
        """Serving gives one dict and nothing ragged, so an export pads rows and adds their mask."""
        if isinstance(result, tuple) and isinstance(result[0], dict):
            result = result[0] | dict(zip(("labels", "sample_weight"), result[1:], strict=False))
        formats = self._row_formats()
        if isinstance(result, tf.RaggedTensor):
            result = {formats[0].outputs[0].name: result}
        if not isinstance(result, dict):
            return result
        for row_format in formats:
            result = row_format.dense(result)
        for name, rows in result.items():
            if isinstance(rows, tf.RaggedTensor):
                result[name] = formats[-1].padded(rows, "token_ids" if name == "labels" else None)
        return result

    # For `for_keras_hub`

    def _for_task(self, x: Any) -> Any:
        """The features, or the whole example, of what a keras-hub task was given as `x`."""
        if isinstance(x, tuple) and len(x) > 2:
            raise ValueError(f"A tuple is a pair, but this one has {len(x)} parts. Pass a list.")
        return self(*x) if isinstance(x, tuple) else self(x)

    def _task_prompts(self, x: Any, length: int) -> Features:
        """The beginning of what this layer trains a model to write, padded on the right."""
        raise TypeError(
            f"A {type(self).__name__} makes no prompts. For `generate`, wrap a "
            "CausalLMPreprocessor, a Seq2SeqPreprocessor or a ChatPreprocessor."
        )

    def _task_arrays(self, x: Any) -> Any:
        """A task's samples as something that it can slice into batches."""
        return x

    def _is_one_sample(self, x: Any) -> bool:
        """Whether `generate` got a single prompt that is no string."""
        return False

    def _task_stop_ids(self) -> list[int]:
        """The ids at which `generate` stops, beside the tokenizer's."""
        return []

    def _task_template(self) -> str | None:
        """The chat template that a task is trained with, if that is not the tokenizer's."""
        return None

    def _begun(self, text: TextInput, template: Sequence[Slot], length: int, side: str) -> Features:
        """For `_task_prompts`: the texts in a template, without what follows them there."""
        warn_if_bypassed(self, "`generate`")
        opening = template[: [slot.content for slot in template].index("A") + 1]
        rows = RowFormat(self._compiled, side=side, sequence_length=length, padding_side="right")

        def build(texts: tf.Tensor) -> Features:
            encoding = self._encoding_of(texts, side == "decoder_")
            splits = with_room_to_reply(encoding.row_splits, len(opening) - 1, length)
            return rows.lay_out([encoding._replace(row_splits=splits)], opening).outputs()

        batch = text_batch(text)
        return self._run_on_rows(("prompts", length), build, batch, batch.flat())


def with_room_to_reply(splits: tf.Tensor, added: int, length: int, advice: str = "") -> tf.Tensor:
    """The prompts' splits, unless one fills its row once tokens are added to it."""
    lengths = lengths_of(splits) + added
    is_full = lengths >= length
    return checked(
        splits,
        ~tf.reduce_any(is_full),
        *("The prompt in row", first_where(is_full, tf.range(tf.size(lengths)))),
        *("has", first_where(is_full, lengths)),
        f"tokens, which leaves no room for a reply in a row of {length}. Pass `generate` a greater "
        f"`max_length`, or {advice or 'shorten the prompt'}.",
    )
