"""Families that load from folders, and have no class of their own."""

from dataclasses import replace

from keras_tok.formats.merges import MergesSource, byte_pair_model
from keras_tok.formats.sentencepiece_model import (
    ProtoSource,
    read_proto,
    sentencepiece_spec,
    without_dummy_prefix,
)
from keras_tok.formats.tiktoken_ranks import read_pattern
from keras_tok.formats.vocabularies import VocabularySource
from keras_tok.loading.family import Family
from keras_tok.spec import AddedToken, Roles, Spec, Split, UnicodeNormalize
from keras_tok.spec.recipes import byte_level_spec
from keras_tok.spec.vocabulary import with_added_tokens

_END_OF_TEXT = "<|endoftext|>"
_NFC = (UnicodeNormalize("NFC"),)


def _proto_as_it_is(proto: ProtoSource, *, add_prefix_space: bool = True) -> Spec:
    model = read_proto(proto)
    return sentencepiece_spec(model if add_prefix_space else without_dummy_prefix(model))


def _as_gpt2(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    return byte_level_spec(byte_pair_model(vocabulary, merges))


def _as_neox(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    # Runs of 24 down to 2 spaces are added tokens. They follow the 50,254 tokens of the model, so
    # a vocabulary file may hold them or end before them.
    spec = replace(_as_gpt2(vocabulary, merges), normalizers=_NFC, trim_offsets=True)
    runs = [" " * count for count in range(24, 1, -1)]
    if len(spec.vocabulary) != 50_254:
        runs = [run for run in runs if run in spec.token_ids]
    tokens = [AddedToken(run, normalized=True, special=False) for run in runs]
    return with_added_tokens(spec, tokens)


def _as_llama3(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    model = replace(byte_pair_model(vocabulary, merges), ignore_merges=True)
    return byte_level_spec(model, Split(read_pattern("llama3")))


def _as_qwen(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    spec = byte_level_spec(byte_pair_model(vocabulary, merges), Split(read_pattern("qwen2")))
    return replace(spec, normalizers=_NFC)


LLAMA = Family(
    name="Llama",
    describe=_proto_as_it_is,
    class_name="SentencePieceTokenizer",
    files=("tokenizer.model",),
    known_as=("llama", "mistral", "mixtral", "gemma"),
    settings={"add_prefix_space": "add_prefix_space"},
    roles=Roles(start="<s>", end="</s>"),
    template="start $A",
    pair_template="start $A start:1 $B:1",
    roles_from_proto=True,
    ends_from_config=True,
    segments_on_request=True,
)
GEMMA = replace(LLAMA, name="Gemma", roles=Roles(start="<bos>", end="<eos>", pad="<pad>"))
PHI3 = replace(
    LLAMA,
    name="Phi-3",
    roles=Roles(start="<s>", end=_END_OF_TEXT),
    tokens=tuple(
        AddedToken(f"<|{name}|>", rstrip=True)
        for name in (
            "system",
            "user",
            "assistant",
            "end",
            *(f"placeholder{n}" for n in range(1, 7)),
        )
    ),
)
DEBERTA_V3 = Family(
    name="DeBERTa-v3",
    describe=_proto_as_it_is,
    class_name="SentencePieceTokenizer",
    roles=Roles(start="[CLS]", end="[SEP]", pad="[PAD]", mask="[MASK]", cls="[CLS]", sep="[SEP]"),
    template="cls $A sep",
    pair_template="cls $A sep $B:1 sep:1",
    segments_on_request=True,
)

GPT_NEOX = Family(
    name="GPT-NeoX",
    describe=_as_neox,
    class_name="BytePairTokenizer",
    roles=Roles(start=_END_OF_TEXT, end=_END_OF_TEXT),
    segments_on_request=True,
)
OPT = replace(
    GPT_NEOX,
    name="OPT",
    describe=_as_gpt2,
    roles=Roles(start="</s>", end="</s>", pad="<pad>"),
    template=LLAMA.template,
    pair_template=LLAMA.pair_template,
)
LLAMA3 = replace(
    OPT,
    name="Llama 3",
    describe=_as_llama3,
    roles=Roles(start="<|begin_of_text|>", end="<|end_of_text|>"),
)
QWEN = replace(GPT_NEOX, name="Qwen", describe=_as_qwen, roles=Roles(end=_END_OF_TEXT))
QWEN3 = replace(QWEN, roles=Roles(end="<|im_end|>", pad=_END_OF_TEXT))
WHISPER = replace(
    GPT_NEOX,
    name="Whisper",
    describe=_as_gpt2,
    roles=Roles(start="<|startoftranscript|>", end=_END_OF_TEXT, pad=_END_OF_TEXT),
    tokens=(AddedToken("<|notimestamps|>"),),
    template="start <|notimestamps|> $A end",
    pair_template="start <|notimestamps|> $A $B:1 end:1",
)
