"""Small tokenizers of every kind, made from the texts here, and the references for the presets."""

import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

import sentencepiece
import tensorflow as tf
import tokenizers

import keras_tok as kt
from references.data import ROOT
from references.pins import pinned_file

SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "Hello world, hello again! Don't they know we're playing?",
    "A naïve café in 2009, with 12 tables and a view.",
    "Привет, мир. 你好世界。 Γειά σου κόσμε 🙂",
    "the cat sat on the mat, and the cats are sitting there still",
]
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] the cat sat on mat ##s play ##ing hello world . , a b c"
IDS = {word: index for index, word in enumerate(WORDS.split())}


def new_bert(**options):
    return kt.models.BertTokenizer(WORDS.split(), lowercase=True, **options)


bert = cache(new_bert)


@cache
def byte_pair_files():
    trained = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>"]
    trained.train_from_iterator(SENTENCES, 330, 1, False, special)
    model = json.loads(trained.to_str())["model"]
    return model["vocab"], [" ".join(merge) for merge in model["merges"]]


@cache
def gpt2():
    return kt.models.GPT2Tokenizer(*byte_pair_files())


@cache
def proto(**options):
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES),
        model_writer=written,
        **{"vocab_size": 400, "hard_vocab_limit": False, "minloglevel": 2} | options,
    )
    return written.getvalue()


_MAKERS = {
    "wordpiece": bert,
    "byte_pair": gpt2,
    "unigram": lambda: kt.models.AlbertTokenizer(proto(control_symbols="<pad>,[CLS],[SEP],[MASK]")),
    "sentencepiece_bpe": lambda: kt.SentencePieceTokenizer(
        proto(model_type="bpe", byte_fallback=True)
    ),
    "word": lambda: kt.WordTokenizer(["<unk>", "<eos>", "the", "cat", "."], end_token="<eos>"),
    "byte": kt.ByteTokenizer,
    "codepoint": kt.UnicodeCodepointTokenizer,
}
KINDS = list(_MAKERS)


@cache
def of_kind(kind):
    return _MAKERS[kind]()


@cache
def preset(name):
    return kt.Tokenizer.from_preset(name)


def reference(repository):
    tokenizer = tokenizers.Tokenizer.from_file(pinned_file(repository, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def plain(value):
    """Tensors, alone or in dicts and tuples, as lists, with strings as str."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, tf.RaggedTensor):
        return plain(value.to_list())
    if hasattr(value, "numpy"):
        return plain(value.numpy())
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return value.decode() if isinstance(value, bytes) else value


@contextmanager
def untraced():
    """Runs the same ops one by one, which is quicker for a layer that is called only once."""
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(False)


def run_python(*arguments, cwd=ROOT, **environment):
    """What a new Python process prints."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
