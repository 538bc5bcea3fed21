"""From conversations to the inputs of a chat model, and from its output to a message."""

from keras_tok.layers.chat.postprocessor import ChatPostprocessor
from keras_tok.layers.chat.preprocessor import ChatPreprocessor

__all__ = ["ChatPostprocessor", "ChatPreprocessor"]
