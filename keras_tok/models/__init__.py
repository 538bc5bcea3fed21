"""The model families: each has its original rules, special tokens and templates."""

from keras_tok.models.albert import AlbertTokenizer
from keras_tok.models.bert import BertTokenizer
from keras_tok.models.falcon import FalconTokenizer
from keras_tok.models.gpt2 import GPT2Tokenizer
from keras_tok.models.roberta import RobertaTokenizer
from keras_tok.models.t5 import T5Tokenizer
from keras_tok.models.xlm_roberta import XLMRobertaTokenizer
from keras_tok.models.xlnet import XLNetTokenizer

__all__ = [
    "AlbertTokenizer",
    "BertTokenizer",
    "FalconTokenizer",
    "GPT2Tokenizer",
    "RobertaTokenizer",
    "T5Tokenizer",
    "XLMRobertaTokenizer",
    "XLNetTokenizer",
]
