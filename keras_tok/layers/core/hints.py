"""Our spelling of what people are used to typing in transformers and `TextVectorization`."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, cast

from keras_tok.layers.core.types import T

MEMBERS = {
    "encode": (
        "Call it, as in `tokenizer(text)`, for bare ids. `keras_tok.Preprocessor(tokenizer)(text)` "
        "adds the special tokens."
    ),
    "vocab_size": "Use `tokenizer.vocabulary_size()`.",
    "get_vocab": "Use `tokenizer.get_vocabulary()`.",
    "adapt": (
        "A tokenizer never changes. Learn a new one, as in "
        "`keras_tok.WordTokenizer.train(texts, max_vocabulary_size=20_000)`."
    ),
    "add_tokens": "A tokenizer never changes. `tokenizer.with_tokens(tokens)` gives a new one.",
    "batch_decode": "Use `tokenizer.decode(ids)`, which takes batches too.",
    "apply_chat_template": "Use `keras_tok.ChatPreprocessor(tokenizer)(conversations)`.",
}

# People assign these to any tokenizer or preprocessor, where they would change nothing.
SETTINGS = frozenset({"padding_side", "truncation_side", "sequence_length"})

LABELS = "For a dataset with labels, write `dataset.map(lambda x, label: (layer(x), label))`."
NO_STRINGS = (
    "A {} can be inside a model only on the TensorFlow backend, since the others have no strings. "
    "Give the model ids, as in `model.fit(dataset.map(lambda x, label: (layer(x), label)))`, and "
    "serve both with `keras_tok.export_saved_model(model, path, preprocessor=layer)`."
)

_LENGTH = (
    "The length is `sequence_length`, set when the layer is made: "
    "`keras_tok.Preprocessor(tokenizer, sequence_length=128)`."
)
ARGUMENTS = {
    "padding": (
        "Padding is set when a preprocessor is made: "
        '`keras_tok.Preprocessor(tokenizer, sequence_length=128, padding="longest")`.'
    ),
    "max_length": _LENGTH,
    "output_sequence_length": _LENGTH,
    "truncation": f"A preprocessor with a length cuts what is longer. {_LENGTH}",
    "add_special_tokens": (
        "A tokenizer gives bare ids, and `keras_tok.Preprocessor(tokenizer)` adds the special "
        "tokens unless it is made with `add_special_tokens=False`."
    ),
    "return_offsets_mapping": 'Use `tokenize_with_offsets`, or `outputs=["offsets"]`.',
    "clean_up_tokenization_spaces": "Leave it out: the tokenizer's own decoder decides that.",
    "return_tensors": (
        "Leave it out: the results are TensorFlow tensors. Use `.numpy()` or `.to_list()` on them, "
        "or `keras.ops.convert_to_tensor` for another backend."
    ),
}


def refuse_arguments(owner: str, names: Iterable[str]) -> None:
    for name in names:
        if name in ARGUMENTS:
            raise TypeError(f"{owner} takes no `{name}` here. {ARGUMENTS[name]}")


def hinted(method: T) -> T:
    """Gives a method the hints that a call gives. It must take none of `ARGUMENTS` itself."""
    function = cast(Callable[..., Any], method)

    @wraps(function)
    def with_hints(*args: Any, **kwargs: Any) -> Any:
        refuse_arguments(f"`{function.__name__}`", kwargs)
        return function(*args, **kwargs)

    return cast(T, with_hints)
