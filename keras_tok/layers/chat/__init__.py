"""From conversations to the inputs of a chat model."""

from keras_tok.layers.chat.preprocessor import ChatPreprocessor

__all__ = ["ChatPreprocessor"]
