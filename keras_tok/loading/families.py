"""The table of families: each one's rules, special tokens, and names in other libraries."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.formats import keras_hub_assets as assets
from keras_tok.formats.ctc import CTC_ROLES, read_ctc
from keras_tok.formats.marian import MARIAN_ROLES, read_marian
from keras_tok.formats.merges import MergesSource, byte_pair_model
from keras_tok.formats.sentencepiece_model import (
    ProtoSource,
    comma_rule,
    read_proto,
    sentencepiece_spec,
    without_dummy_prefix,
)
from keras_tok.formats.vocabularies import VocabularySource, read_vocabulary
from keras_tok.loading.family import Family
from keras_tok.options import whole_number
from keras_tok.spec import AddedToken, Roles, Spec
from keras_tok.spec.known_patterns import (
    BLOOM_PATTERN,
    NAMED_PATTERNS,
    QWEN35_PATTERN,
    TEKKEN_PATTERN,
)
from keras_tok.spec.recipes import TRIMMED, bert_spec, byte_level_spec, with_prefix_space
from keras_tok.spec.vocabulary import with_added_tokens
from keras_tok.storage.paths import AnyPath

END_OF_TEXT = "<|endoftext|>"
_NFC = (s.UnicodeNormalize("NFC"),)
_CLS_SEP = Roles(start="[CLS]", end="[SEP]", pad="[PAD]", mask="[MASK]", cls="[CLS]", sep="[SEP]")
_BERT_TEMPLATES = ("cls $A sep", "cls $A sep $B:1 sep:1")
NO_PUNCTUATION = s.Replace(s.Pattern(r"[!-/:-@\[-`{-~]", "oniguruma"), "")  # of ASCII
_START_FIRST = ("start $A", "start $A start:1 $B:1")

# WordPiece


def _bert(
    vocabulary: VocabularySource,
    *,
    lowercase: bool = False,
    strip_accents: bool | None = None,
    split_on_cjk: bool = True,
) -> Spec:
    strip = lowercase if strip_accents is None else strip_accents
    cleaning = s.BertNormalize(split_on_cjk=split_on_cjk, strip_accents=strip, lowercase=lowercase)
    return bert_spec(s.WordPiece(read_vocabulary(vocabulary)), cleaning)


def _is_uncased(path: AnyPath) -> bool:
    """Where nothing says, the vocabulary does: an uncased one has no word with a capital."""
    pieces = (token.removeprefix("##") for token in read_vocabulary(path) if token)
    words = [piece for piece in pieces if piece.isalpha()]
    if any(word != word.lower() for word in words):
        return False
    # A script without case, such as Korean, shows nothing, and lowercasing also decomposes it.
    composed = sum(not unicodedata.is_normalized("NFD", word) for word in words)
    if composed > max(1, len(words) // 20):
        raise ValueError(
            f"{path.parent} does not state do_lower_case. Its vocabulary has no capitals, but "
            f"{composed} of its tokens cannot occur once accents are stripped. Pass `lowercase`, "
            "and with True also `strip_accents`."
        )
    return True


BERT = Family(
    name="BERT",
    class_name="BertTokenizer",
    in_transformers=("bert", "distilbert", "electra", "mobilebert", "squeezebert", "convbert"),
    in_keras_hub=("Bert", "Electra", "RoformerV2"),
    shown_by=(),
    describe=_bert,
    files=("vocab.txt",),
    inferred={"lowercase": _is_uncased},
    settings={
        "do_lower_case": "lowercase",
        "strip_accents": "strip_accents",
        "tokenize_chinese_chars": "split_on_cjk",
    },
    roles=replace(_CLS_SEP, unknown="[UNK]"),
    first_tokens=("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    templates=_BERT_TEMPLATES,
)
DISTILBERT = BERT.relative("DistilBERT", in_keras_hub=("DistilBert",), segments_on_request=True)


def _esm(
    vocabulary: VocabularySource,
    *,
    lowercase: bool = False,
    split: bool = True,
    suffix_indicator: str = "##",
) -> Spec:
    # Each residue of a protein is a token, with or without spaces between them.
    spec = _bert(vocabulary, lowercase=lowercase)
    tokens = [token for token in spec.model.tokens if token]
    if any(len(token) > 1 and token[0] != "<" for token in tokens):  # not a protein's letters
        return replace(
            spec, model=s.WordPiece(spec.model.tokens, continuing_prefix=suffix_indicator)
        )
    spec = replace(spec, splitters=spec.splitters[:1], decoders=None)
    residues = [AddedToken(t, normalized=lowercase, special=False) for t in tokens if len(t) == 1]
    return with_added_tokens(spec, residues)


ESM = Family(
    name="ESM",
    in_keras_hub=("ESM",),
    describe=_esm,
    files=("vocab.txt",),
    roles=Roles("<cls>", "<eos>", "<pad>", "<mask>", "<unk>", cls="<cls>", sep="<eos>"),
    templates=("cls $A sep", "cls $A sep $B sep"),
)

# Byte-level BPE


def _gpt2(
    vocabulary: VocabularySource, merges: MergesSource, *, add_prefix_space: bool = False
) -> Spec:
    return with_prefix_space(byte_level_spec(byte_pair_model(vocabulary, merges)), add_prefix_space)


def _roberta(
    vocabulary: VocabularySource, merges: MergesSource, *, add_prefix_space: bool = False
) -> Spec:
    return replace(_gpt2(vocabulary, merges, add_prefix_space=add_prefix_space), trim_offsets=True)


def _falcon(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    # Falcon's vocabulary looks like GPT-2's, but its words are cut further: before GPT-2's rule at
    # runs of punctuation, and after it into groups of three digits. So "1000" is "100", "0".
    spec = _gpt2(vocabulary, merges)
    splitters = (
        s.SplitCharacters("punctuation", "contiguous"),
        *spec.splitters,
        s.SplitCharacters("digits", "contiguous"),
        s.Split(s.Pattern("[0-9][0-9][0-9]", "oniguruma")),
    )
    return replace(spec, splitters=splitters)


def _neox(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    # Runs of 24 down to 2 spaces are added tokens. They follow the 50,254 tokens of the model, so
    # a vocabulary file may hold them or end before them.
    spec = replace(_roberta(vocabulary, merges), normalizers=_NFC)
    runs = [" " * count for count in range(24, 1, -1)]
    if len(spec.vocabulary) != 50_254:
        runs = [run for run in runs if run in spec.token_ids]
    tokens = [AddedToken(run, normalized=True, special=False) for run in runs]
    return with_added_tokens(spec, tokens)


def _split_by(
    pattern: s.Pattern, *normalizers: s.Normalizer, ignore_merges: bool = False
) -> Callable[..., Spec]:
    def describe(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
        model = replace(byte_pair_model(vocabulary, merges), ignore_merges=ignore_merges)
        return replace(byte_level_spec(model, s.Split(pattern)), normalizers=normalizers)

    return describe


def _named(name: str) -> s.Pattern:
    return s.Pattern(NAMED_PATTERNS[name], "fancy_regex")


def _tekken(vocabulary: VocabularySource, merges: MergesSource, *, split_pattern: str = "") -> Spec:
    pattern = s.Pattern(split_pattern or TEKKEN_PATTERN.text, "oniguruma")
    return _split_by(pattern, ignore_merges=True)(vocabulary, merges)


def _clip(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    # CLIP drops the spaces, and marks the end of each word instead.
    model = byte_pair_model(vocabulary, merges)
    words = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
    return Spec(
        replace(model, unknown_token=END_OF_TEXT, end_of_word_suffix="</w>"),
        (*_NFC, s.Lowercase()),
        (s.Split(s.Pattern(words, "oniguruma"), "removed", invert=True), s.ByteLevel()),
        decoders=(s.DecodeByteLevel(), s.DecodeReplace(s.Pattern("</w>"), " "), TRIMMED),
    )


_BYTE_PAIRS = Family(
    name="",
    describe=_gpt2,
    files=("vocab.json", "merges.txt"),
    roles=Roles(start=END_OF_TEXT, end=END_OF_TEXT),
    ends_from_config=True,
    segments_on_request=True,
)
GPT2 = _BYTE_PAIRS.relative(
    "GPT-2",
    class_name="GPT2Tokenizer",
    in_transformers=("gpt2", "gptneo", "gptj"),
    in_keras_hub=("GPT2", "Falcon"),  # its one Falcon is RefinedWeb 1B
    shown_by=(),
    settings={"add_prefix_space": "add_prefix_space"},
    tokens=(AddedToken(END_OF_TEXT, normalized=True),),
)
ROBERTA = Family(
    name="RoBERTa",
    class_name="RobertaTokenizer",
    in_transformers=("roberta", "bart", "longformer", "led"),
    in_keras_hub=("Roberta", "Bart"),
    shown_by=("<s>", "</s>", "<pad>", "<mask>"),
    describe=_roberta,
    files=GPT2.files,
    settings=GPT2.settings,
    roles=Roles(start="<s>", end="</s>", pad="<pad>", mask="<mask>", unknown="<unk>"),
    # A word's token includes the space before it, so the mask that hides one takes it too.
    tokens=tuple(
        AddedToken(name, lstrip=name == "<mask>", normalized=True)
        for name in ("<s>", "<pad>", "</s>", "<unk>", "<mask>")
    ),
    templates=("start $A end", "start $A end end $B end"),
    decoder_start="end",  # BART's
)
_SECTIONS = (
    "TITLE ABSTRACT INTRODUCTION SUMMARY COMMENT ANSWER QUESTION DOMAIN PREFIX SUFFIX MIDDLE"
)
FALCON = _BYTE_PAIRS.relative(
    "Falcon",
    class_name="FalconTokenizer",
    in_transformers=("falcon", "refinedweb", "refinedwebmodel"),
    shown_by=(">>TITLE<<",),
    describe=_falcon,
    tokens=(*(AddedToken(f">>{name}<<") for name in _SECTIONS.split()), AddedToken(END_OF_TEXT)),
)
GPT_NEOX = _BYTE_PAIRS.relative(
    "GPT-NeoX", in_keras_hub=("GPTNeoX",), describe=_neox, has_markers=True
)
OPT = _BYTE_PAIRS.relative(
    "OPT",
    in_keras_hub=("OPT",),
    roles=Roles(start="</s>", end="</s>", pad="<pad>"),
    templates=_START_FIRST,
)
BLIP2_OPT = OPT.relative(
    "BLIP-2 with OPT",
    in_keras_hub=("BLIP2OPT",),
    named={"image_token": "<image>"},
    hub_roles={"end": "Ċ"},  # a caption ends with its line
)
BLOOM = _BYTE_PAIRS.relative(
    "BLOOM",
    in_keras_hub=("Bloom",),
    describe=_split_by(BLOOM_PATTERN),
    roles=Roles(start="<s>", end="</s>", pad="<pad>"),
)
CLIP = _BYTE_PAIRS.relative(
    "CLIP",
    in_keras_hub=("CLIP",),
    describe=_clip,
    roles=Roles(start="<|startoftext|>", end=END_OF_TEXT),
    templates=ROBERTA.templates,
)
SAM3 = CLIP.relative("SAM 3", in_keras_hub=("SAM3",), hub_roles={"pad": END_OF_TEXT})
GPT_OSS = _BYTE_PAIRS.relative(
    "GPT-OSS",
    in_keras_hub=("GptOss",),
    describe=_split_by(_named("o200k"), ignore_merges=True),
    roles=Roles(end=END_OF_TEXT),
    has_markers=True,
)
TEKKEN = _BYTE_PAIRS.relative(
    "Tekken",
    in_keras_hub=("MistralTekken",),
    describe=_tekken,
    roles=Roles(start="<s>", end="</s>"),
    templates=_START_FIRST,
)
LLAMA3 = _BYTE_PAIRS.relative(
    "Llama 3",
    in_keras_hub=("Llama3",),
    describe=_split_by(_named("llama3"), ignore_merges=True),
    roles=Roles(start="<|begin_of_text|>", end="<|end_of_text|>"),
    templates=_START_FIRST,
    has_markers=True,
    told_by="<|begin_of_text|>",
)
QWEN = _BYTE_PAIRS.relative(
    "Qwen",
    in_transformers=("qwen2", "qwen2moe", "qwen3", "qwen3moe"),
    in_keras_hub=("Qwen", "QwenMoe"),
    describe=_split_by(_named("qwen2"), *_NFC),
    roles=Roles(end=END_OF_TEXT),
    has_markers=True,
)
_TAGS = tuple(
    AddedToken(f"<{slash}{name}>", special=False)
    for name in ("think", "tool_call", "tool_response")
    for slash in ("", "/")
)
QWEN3 = QWEN.relative(
    "Qwen 3",
    in_keras_hub=("Qwen3", "Qwen3Moe"),
    roles=Roles(end="<|im_end|>", pad=END_OF_TEXT),
    tokens=_TAGS,
)
QWEN35 = QWEN3.relative(
    "Qwen 3.5",
    in_keras_hub=("Qwen3_5", "Qwen3_5Moe"),
    describe=_split_by(QWEN35_PATTERN, *_NFC),
    named={
        "im_start_token": "<|im_start|>",
        "vision_start_token": "<|vision_start|>",
        "vision_end_token": "<|vision_end|>",
        "image_token": "<|image_pad|>",
        "video_token": "<|video_pad|>",
    },
)
SMOLLM3 = _BYTE_PAIRS.relative(
    "SmolLM3",
    in_keras_hub=("SmolLM3",),
    describe=LLAMA3.describe,
    roles=Roles(end="<|end_of_text|>"),
    tokens=_TAGS[2:],
    has_markers=True,
    named={
        "bos_token": "<|begin_of_text|>",
        "start_think_token": "<think>",
        "end_think_token": "</think>",
    },
)
WHISPER = _BYTE_PAIRS.relative(
    "Whisper",
    in_keras_hub=("Whisper",),
    roles=Roles(start="<|startoftranscript|>", end=END_OF_TEXT, pad=END_OF_TEXT),
    tokens=(AddedToken("<|notimestamps|>"),),
    templates=("start <|notimestamps|> $A end", "start <|notimestamps|> $A $B:1 end:1"),
    has_markers=True,
)

# SentencePiece


def _proto_as_it_is(proto: ProtoSource, *, add_prefix_space: bool = True) -> Spec:
    model = read_proto(proto)
    return sentencepiece_spec(model if add_prefix_space else without_dummy_prefix(model))


def _albert(proto: ProtoSource, *, lowercase: bool = True) -> Spec:
    # ALBERT's pre-training cleaned each text in Python before SentencePiece saw it.
    model, cleaning = read_proto(proto), (s.CollapseWhitespace(), s.PythonFold(lowercase=lowercase))
    commas = comma_rule(model, always_starts_word=True)
    return replace(sentencepiece_spec(model), normalizers=cleaning, id_map=commas)


def _xlnet(proto: ProtoSource, *, lowercase: bool = False) -> Spec:
    quotes = (s.Replace(s.Pattern(pair), '"') for pair in ("``", "''"))
    cleaning: Any = s.CollapseWhitespace(), *quotes, s.PythonFold(lowercase=lowercase)
    commas = comma_rule(model := read_proto(proto), always_starts_word=False)
    return replace(sentencepiece_spec(model), normalizers=cleaning, id_map=commas)


def _t5(proto: ProtoSource, *, extra_ids: int = 100) -> Spec:
    # They follow the model's pieces and count backwards, so `<extra_id_0>` has the last id.
    count = whole_number("extra_ids", extra_ids, least=0, most=100_000)
    sentinels = [f"<extra_id_{number}>" for number in reversed(range(count))]
    return with_added_tokens(sentencepiece_spec(read_proto(proto)), sentinels)


PROTO_SYMBOLS = ("<unk>", "<s>", "</s>")  # what a model begins with by default


def _xlm_roberta(proto: ProtoSource) -> Spec:
    # XLM-R was trained by fairseq, whose dictionaries always begin <s>, <pad>, </s>, <unk>.
    # SentencePiece begins with three symbols, in another order. So those three change places, every
    # ordinary piece moves up by one, and <mask> goes at the end. The proto is not touched.
    #
    #   SentencePiece   <unk> 0   <s> 1   </s> 2             "," 3   "." 4   ...
    #   XLM-R           <unk> 3   <s> 0   </s> 2   <pad> 1   "," 4   "." 5   ...   <mask> 250001
    model = read_proto(proto)
    if model.tokens[:3] != PROTO_SYMBOLS:
        raise ValueError(
            f"This SentencePiece model begins {', '.join(map(str, model.tokens[:3]))}, but XLM-R's "
            f"ids assume {', '.join(PROTO_SYMBOLS)}. Load it with SentencePieceTokenizer, or "
            "train one with XLMRobertaTokenizer.train."
        )
    spec = sentencepiece_spec(model)
    own = {"<pad>": 1, "<mask>": len(model.tokens) + 1}
    moved = {0: 3, 1: 0, 2: 2}
    added = [
        replace(entry, id=moved.get(entry.id, entry.id + 1))
        for entry in spec.added
        if entry.token.content not in own
    ]
    added += [s.Added(id_, AddedToken(name), in_text=False) for name, id_ in own.items()]
    return replace(spec, id_map=s.IdMap(shift=1, moves=tuple(moved.items())), added=tuple(added))


def _without_mask(proto: ProtoSource) -> Spec:
    spec = _xlm_roberta(proto)
    return replace(spec, added=tuple(a for a in spec.added if a.id <= len(spec.model.tokens)))


def _siglip(proto: ProtoSource, *, canonicalize_text: bool = False) -> Spec:
    cleaning = (s.PythonFold(strip_accents=False), NO_PUNCTUATION, s.CollapseWhitespace())
    return replace(_proto_as_it_is(proto), normalizers=cleaning if canonicalize_text else ())


ALBERT = Family(
    name="ALBERT",
    class_name="AlbertTokenizer",
    in_transformers=("albert",),
    in_keras_hub=("Albert",),
    shown_by=("[CLS]", "[SEP]", "<pad>"),
    describe=_albert,
    files=("spiece.model",),
    settings={"do_lower_case": "lowercase"},
    roles=replace(_CLS_SEP, pad="<pad>"),
    first_tokens=("<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"),
    templates=_BERT_TEMPLATES,
)
XLNET = ALBERT.relative(
    "XLNet",
    class_name="XLNetTokenizer",
    in_transformers=("xlnet",),
    shown_by=("<cls>", "<sep>", "<eod>"),
    describe=_xlnet,
    roles=Roles(start="<s>", end="</s>", pad="<pad>", mask="<mask>", cls="<cls>", sep="<sep>"),
    tokens=(AddedToken("<eod>"), AddedToken("<eop>")),
    first_tokens=("<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"),
    templates=("$A sep cls:2", "$A sep $B:1 sep:1 cls:2"),
    padding_side="left",  # XLNet classifies from the last position, where `<cls>` stands
)
T5 = Family(
    name="T5",
    class_name="T5Tokenizer",
    in_transformers=("t5",),
    in_keras_hub=("T5", "BLIP2FlanT5"),
    hub_roles={"start": "</s>"},
    describe=_t5,
    files=("spiece.model",),
    settings={"extra_ids": "extra_ids"},
    roles=Roles(end="</s>", pad="<pad>"),
    first_tokens=("<pad>", "</s>", "<unk>"),
    templates=("$A end", "$A end $B end"),
    decoder_start="pad",
)
XLM_ROBERTA = Family(
    name="XLM-R",
    class_name="XLMRobertaTokenizer",
    in_transformers=("xlmroberta", "xlmrobertaxl"),
    in_keras_hub=("XLMRoberta",),
    describe=_xlm_roberta,
    files=("sentencepiece.bpe.model",),
    first_tokens=PROTO_SYMBOLS,
    roles=ROBERTA.roles,
    templates=ROBERTA.templates,
)
METACLIP2 = XLM_ROBERTA.relative(
    "MetaCLIP 2",
    class_name=None,
    in_keras_hub=("MetaCLIP2",),
    describe=_without_mask,
    roles=replace(ROBERTA.roles, mask=None),
)
LLAMA = Family(
    name="Llama",
    in_transformers=("llama", "mistral", "mixtral"),
    in_keras_hub=("Llama", "Mistral", "Mixtral", "Moonshine"),
    describe=_proto_as_it_is,
    files=("tokenizer.model",),
    settings={"add_prefix_space": "add_prefix_space"},
    roles=Roles(start="<s>", end="</s>"),
    templates=_START_FIRST,
    roles_from_proto=True,
    ends_from_config=True,
    segments_on_request=True,
)
GEMMA = LLAMA.relative(
    "Gemma",
    in_transformers=("gemma",),
    in_keras_hub=("Gemma", "PaliGemma"),
    roles=Roles(start="<bos>", end="<eos>", pad="<pad>"),
)


def _marks(medium: str, start: str, placeholder: str, end: str) -> dict[str, str]:
    names = f"start_of_{medium}_token", f"{medium}_placeholder", f"end_of_{medium}_token"
    return dict(zip(names, (start, placeholder, end), strict=True))


GEMMA3 = GEMMA.relative(
    "Gemma 3",
    in_keras_hub=("Gemma3",),
    named=_marks("image", "<start_of_image>", "<img>", "<end_of_image>"),
)
GEMMA3N = GEMMA.relative(
    "Gemma 3n",
    in_keras_hub=("Gemma3n",),
    roles=replace(GEMMA.roles, mask="<mask>"),
    named={
        **_marks("image", "<start_of_image>", "<image_soft_token>", "<end_of_image>"),
        **_marks("audio", "<start_of_audio>", "<audio_soft_token>", "<end_of_audio>"),
        "start_of_turn_token": "<start_of_turn>",
        "end_of_turn_token": "<end_of_turn>",
        "multimodal_token": "[multimodal]",
    },
)
GEMMA4 = GEMMA.relative(
    "Gemma 4",
    in_keras_hub=("Gemma4",),
    named={
        **_marks("image", "<|image>", "<|image|>", "<image|>"),
        **_marks("audio", "<|audio>", "<|audio|>", "<audio|>"),
        "video_placeholder": "<|video|>",
    },
)
T5GEMMA = GEMMA.relative(
    "T5Gemma", in_keras_hub=("T5Gemma", "T5Gemma2"), templates=T5.templates, decoder_start="start"
)
SIGLIP = Family(
    name="SigLIP",
    in_keras_hub=("SigLIP",),
    describe=_siglip,
    files=("spiece.model",),
    roles=Roles(end="</s>", pad="</s>"),
    templates=T5.templates,
)
FNET = ALBERT.relative("FNet", class_name=None, in_keras_hub=("FNet",), describe=_proto_as_it_is)
_PHI3_MARKERS = ("system", "user", "assistant", "end", *(f"placeholder{n}" for n in range(1, 7)))
PHI3 = LLAMA.relative(
    "Phi-3",
    in_keras_hub=("Phi3",),
    roles=Roles(start="<s>", end=END_OF_TEXT),
    tokens=tuple(AddedToken(f"<|{name}|>", rstrip=True) for name in _PHI3_MARKERS),
)
DEBERTA_V3 = Family(
    name="DeBERTa-v3",
    in_keras_hub=("DebertaV3",),
    describe=_proto_as_it_is,
    files=("spm.model",),
    roles=_CLS_SEP,
    appended=("[MASK]",),
    templates=_BERT_TEMPLATES,
    segments_on_request=True,
)

# Folders of their own

MARIAN = Family(
    name="Marian",
    in_transformers=("marian",),
    describe=read_marian,
    files=("source.spm", "target.spm", "vocab.json"),
    roles=MARIAN_ROLES,
    reads_folder=True,
)
WAV2VEC2 = Family(
    name="wav2vec2",
    in_transformers=(
        *("wav2vec2ctc", "wav2vec2", "wav2vec2bert", "wav2vec2conformer", "data2vecaudio"),
        *("hubert", "wavlm", "unispeech", "unispeechsat", "sew", "sewd"),
    ),
    describe=read_ctc,
    files=("vocab.json",),
    roles=CTC_ROLES,
    reads_folder=True,
)


def _own_rules(*names: str, read: Callable[..., Spec], class_name: str | None = None) -> Family:
    return Family(
        name=names[0], in_keras_hub=names, describe=read, class_name=class_name, reads_folder=True
    )


BYTE_PAIR = _BYTE_PAIRS.relative("BytePair", in_keras_hub=("BytePair",), roles=Roles())
WORD_PIECE = _own_rules("WordPiece", read=assets.read_word_pieces, class_name="WordPieceTokenizer")
SENTENCE_PIECE = _own_rules(
    "SentencePiece",
    "VideoPrism",
    read=assets.read_sentence_pieces,
    class_name="SentencePieceTokenizer",
)
BYTES = _own_rules("Byte", read=assets.read_bytes_tokenizer, class_name="ByteTokenizer")
CODEPOINTS = _own_rules(
    "UnicodeCodepoint", read=assets.read_codepoints, class_name="UnicodeCodepointTokenizer"
)
RWKV = _own_rules("RWKV", read=assets.read_rwkv)
PARSEQ = _own_rules("PARSeq", read=assets.read_parseq)

# Every family above, so a new one needs no second line.
FAMILIES = [entry for entry in list(vars().values()) if isinstance(entry, Family) and entry.name]
IN_TRANSFORMERS = {name: family for family in FAMILIES for name in family.in_transformers}
IN_KERAS_HUB = {f"{name}Tokenizer": family for family in FAMILIES for name in family.in_keras_hub}
