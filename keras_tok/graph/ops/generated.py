"""tensorflow-text's generated modules, which are not part of its public interface."""

import tensorflow as tf
import tensorflow_text

build_wordpiece_model = tensorflow_text.build_fast_wordpiece_model


def unsupported_release(cause: str) -> str:
    """The message for a release in which something private has changed."""
    return (
        f"keras_tok cannot give exact ids with TensorFlow {tf.__version__} and tensorflow-text "
        f"{tensorflow_text.__version__}: {cause}. Upgrade keras_tok, or install a release that it "
        "is tested with: pip install 'tensorflow-text>=2.20,<2.23'"
    )


try:
    from tensorflow_text.core.pybinds.pywrap_model_converter import convert_sentencepiece_model
    from tensorflow_text.python.ops.fast_bert_normalizer import (
        gen_fast_bert_normalizer as normalizer_ops,
    )
    from tensorflow_text.python.ops.fast_sentencepiece_tokenizer import (
        gen_fast_sentencepiece_tokenizer as fast_sentencepiece_ops,
    )
    from tensorflow_text.python.ops.fast_wordpiece_tokenizer import (
        gen_fast_wordpiece_tokenizer as wordpiece_ops,
    )
    from tensorflow_text.python.ops.sentencepiece_tokenizer import (
        gen_sentencepiece_tokenizer as sentencepiece_ops,
    )
except ImportError as error:
    raise ImportError(unsupported_release(f"a module has moved ({error})")) from error

__all__ = [
    "build_wordpiece_model",
    "convert_sentencepiece_model",
    "fast_sentencepiece_ops",
    "normalizer_ops",
    "sentencepiece_ops",
    "unsupported_release",
    "wordpiece_ops",
]
