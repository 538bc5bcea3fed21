"""Small files of each kind, made by the reference libraries."""

import base64
import io
import json
from functools import cache

import sentencepiece
import tokenizers

from keras_tok.corpus.rows import ReadOptions, text_batches
from keras_tok.spec.known_patterns import TEKKEN_PATTERN
from references.data import HARD_TEXTS

SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "In 2009, a b and c sold 12, 14, or 2009, maybe x1, x1, y1, z1, tables.",
    "A naïve café said ``hello'' to the world, and they're playing still!",
    "Привет, мир. 你好世界。 Γειά σου κόσμε",
    "the cat sat on the mat, and the cats are sitting there",
]
TEXTS = SENTENCES + HARD_TEXTS
BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "##s", "sat", ".", "é"]


@cache
def proto(**options):
    written = io.BytesIO()
    settings = {"vocab_size": 400, "hard_vocab_limit": False, "character_coverage": 1.0}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES * 3),
        model_writer=written,
        minloglevel=2,
        **settings | options,
    )
    return written.getvalue()


@cache
def _byte_level():
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(SENTENCES, 330, 1, False, ["<|endoftext|>"])
    return trained.to_str()


def byte_level_json():
    return json.loads(_byte_level())


def word_piece_json():
    vocabulary = {token: index for index, token in enumerate(BERT_TOKENS)}
    return json.loads(tokenizers.BertWordPieceTokenizer(vocabulary).to_str())


def unigram_json():
    trained = tokenizers.SentencePieceUnigramTokenizer()
    trained.train_from_iterator(SENTENCES, 90, False, ["<unk>"], unk_token="<unk>")
    return json.loads(trained.to_str())


def vocabulary_and_merges():
    """The contents of `vocab.json` and `merges.txt`."""
    model = byte_level_json()["model"]
    merges = "".join(f"{left} {right}\n" for left, right in model["merges"])
    return json.dumps(model["vocab"], ensure_ascii=False), "#version: 0.2\n" + merges


def ranks():
    tokens = [bytes([byte]) for byte in range(256)] + [
        b"th",
        b"the",
        b" the",
        b"at",
        b" c",
        b" cat",
    ]
    return {token: rank for rank, token in enumerate(tokens)}


def tiktoken_file():
    return "".join(
        f"{base64.b64encode(token).decode()} {rank}\n" for token, rank in ranks().items()
    )


def write(folder, files):
    """Writes bytes as they are, a str as UTF-8, and anything else as JSON. Returns the folder."""
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def file_with(folder, name, content):
    return write(folder, {name: content}) / name


# The ways in which editors and other systems save one and the same text file.
SAVED_AS = {
    "plain": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian, unmarked": lambda text: text.encode("utf-16-be"),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "blank lines at the end": lambda text: (text + "\n\n").encode(),
}


def tekken_json():
    """Its size leaves the last two tokens out."""
    vocabulary = [
        {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
        for token, rank in ranks().items()
    ]
    config = {
        "pattern": TEKKEN_PATTERN.text,
        "default_vocab_size": len(vocabulary) + 28,
        "default_num_special_tokens": 30,
        "version": "v3",
    }
    return {"vocab": vocabulary, "config": config}


def read_texts(path, field=None, **options):
    batches = text_batches(str(path), ReadOptions(field, **options))
    return [text for batch in batches for text in batch.texts]
