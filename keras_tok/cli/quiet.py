"""Starts TensorFlow without its start-up messages."""

import gc
import logging
import os
import sys
import tempfile
from typing import Any


def start_tensorflow() -> Any:
    """Returns the package's public names, which the command has put off importing."""
    if "tensorflow" not in sys.modules:
        _import_quietly()
    from keras_tok import api

    return api


def _import_quietly() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # text ops run on the CPU; leave the GPUs to others
    # Some lines come from C++ before its logging reads any setting, so the descriptor is diverted.
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as noise:
        os.dup2(noise.fileno(), 2)
        gc.disable()  # searching these modules for garbage is a quarter of a short run
        try:
            import tensorflow as tf

            from keras_tok import api  # noqa: F401

            tf.constant(0)  # the first tensor looks for devices
        except BaseException:
            noise.seek(0)
            os.write(original, noise.read())
            raise
        finally:
            gc.freeze()
            gc.enable()
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)
    for name in ("tensorflow", "absl", "huggingface_hub"):
        logging.getLogger(name).setLevel(logging.ERROR)
