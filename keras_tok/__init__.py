"""Exact, fast tokenizers as Keras layers, made of stock TensorFlow ops."""

import os as _os
import sys as _sys

__version__ = "0.4.0"

# Importing the layers registers them with Keras, and takes seconds. The command line, whether
# `keras-tok` or `python -m keras_tok`, puts that off until it has work for them.
_program = _os.path.basename("".join(_sys.argv[:1]))
if _program != "keras-tok" and not (_program == "-m" and __name__ in _sys.orig_argv):
    from keras_tok.api import *  # noqa: F403
    from keras_tok.api import __all__ as __all__
