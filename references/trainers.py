"""The libraries' own trainers. Each gives a function that counts the tokens of texts."""

import io

import sentencepiece
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, trainers

BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def _trained(texts, model, normalizer, pre_tokenizer, trainer):
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.train_from_iterator(texts, trainer)
    return lambda held_out: sum(len(encoding.ids) for encoding in tokenizer.encode_batch(held_out))


def their_words(texts, size):
    trainer = trainers.WordLevelTrainer(
        vocab_size=size, special_tokens=["<unk>"], show_progress=False
    )
    model = models.WordLevel(unk_token="<unk>")
    return _trained(texts, model, None, pre_tokenizers.BertPreTokenizer(), trainer)


def their_word_pieces(texts, size):
    trainer = trainers.WordPieceTrainer(
        vocab_size=size, special_tokens=BERT_TOKENS, show_progress=False
    )
    normalizer = normalizers.BertNormalizer(lowercase=False)
    model = models.WordPiece(unk_token="[UNK]")
    return _trained(texts, model, normalizer, pre_tokenizers.BertPreTokenizer(), trainer)


def their_byte_pairs(texts, size):
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return _trained(texts, models.BPE(), None, splitter, trainer)


def their_sentence_pieces(texts, size, model_type):
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=proto,
        vocab_size=size,
        model_type=model_type,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    return lambda held_out: sum(map(len, processor.encode(held_out)))
