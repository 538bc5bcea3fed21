"""The public names, which `keras_tok` exports."""

from keras_tok import models, moved_modules
from keras_tok.datasets.conversations import read_conversations
from keras_tok.datasets.documents import pack_documents
from keras_tok.datasets.labels import align_labels
from keras_tok.datasets.packed_examples import pack_examples
from keras_tok.datasets.span_labels import align_answers, align_spans
from keras_tok.datasets.targets import next_token_targets
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.export.saved_model import export_saved_model
from keras_tok.keras_hub.wrapping import for_keras_hub
from keras_tok.layers.algorithms import (
    BytePairTokenizer,
    ByteTokenizer,
    SentencePieceTokenizer,
    UnicodeCodepointTokenizer,
    WordPieceTokenizer,
    WordTokenizer,
)
from keras_tok.layers.causal_lm import CausalLMPreprocessor
from keras_tok.layers.chat import ChatPostprocessor, ChatPreprocessor
from keras_tok.layers.chunker import Chunker
from keras_tok.layers.decode_stream import DecodeStream
from keras_tok.layers.detokenizer import Detokenizer
from keras_tok.layers.embedding import TokenEmbedding
from keras_tok.layers.masked_lm import MaskedLMPreprocessor
from keras_tok.layers.preprocessor import Preprocessor
from keras_tok.layers.seq2seq import Seq2SeqPreprocessor
from keras_tok.layers.span_corruption import SpanCorruptionPreprocessor
from keras_tok.layers.spans import AnswerSpans, EntitySpans
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.shards.reading import read_shards
from keras_tok.spec import AddedToken

__all__ = [
    "AddedToken",
    "AnswerSpans",
    "BytePairTokenizer",
    "ByteTokenizer",
    "CausalLMPreprocessor",
    "ChatPostprocessor",
    "ChatPreprocessor",
    "Chunker",
    "DecodeStream",
    "Detokenizer",
    "EntitySpans",
    "MaskedLMPreprocessor",
    "Preprocessor",
    "SentencePieceTokenizer",
    "Seq2SeqPreprocessor",
    "SpanCorruptionPreprocessor",
    "TokenEmbedding",
    "Tokenizer",
    "UnicodeCodepointTokenizer",
    "UnsupportedTokenizerError",
    "WordPieceTokenizer",
    "WordTokenizer",
    "align_answers",
    "align_labels",
    "align_spans",
    "export_saved_model",
    "for_keras_hub",
    "models",
    "next_token_targets",
    "pack_documents",
    "pack_examples",
    "read_conversations",
    "read_shards",
]

moved_modules.install()
