"""The table of families: each one's rules, special tokens, and names in other libraries."""

import unicodedata
import warnings
from dataclasses import replace

from keras_tok import spec as s
from keras_tok.formats.ctc import CTC_ROLES, read_ctc
from keras_tok.formats.files import Place
from keras_tok.formats.marian import MARIAN_ROLES, read_marian
from keras_tok.formats.merges import MergesSource, byte_pair_model
from keras_tok.formats.sentencepiece_model import (
    ProtoSource,
    read_proto,
    sentencepiece_spec,
    without_dummy_prefix,
)
from keras_tok.formats.tiktoken_ranks import read_pattern
from keras_tok.formats.vocabularies import VocabularySource, read_vocabulary
from keras_tok.loading.comma_rule import comma_rule
from keras_tok.loading.family import Family
from keras_tok.options import whole_number
from keras_tok.spec import AddedToken, Roles, Spec
from keras_tok.spec.recipes import byte_level_spec, with_prefix_space
from keras_tok.spec.vocabulary import with_added_tokens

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
    return Spec(
        s.WordPiece(read_vocabulary(vocabulary)),
        (s.BertNormalize(split_on_cjk=split_on_cjk, strip_accents=strip, lowercase=lowercase),),
        (s.SplitCharacters("whitespace", "removed"), s.SplitCharacters("punctuation", "isolated")),
        decoders=(s.DecodeWordPiece(),),
    )


def _is_uncased(path: Place, is_named_bert: bool) -> bool:
    """Where nothing says, the vocabulary does: an uncased one has no word with a capital."""
    pieces = (token.removeprefix("##") for token in read_vocabulary(path) if token)
    words = [piece for piece in pieces if piece.isalpha()]
    unsaid = f"{path.parent} does not state do_lower_case."
    if any(word != word.lower() for word in words):
        if is_named_bert:
            warnings.warn(
                f"{unsaid} Its vocabulary has capitals, so case is kept, where transformers would "
                "lowercase. Pass `lowercase` to choose.",
                stacklevel=2,
            )
        return False
    # A script without case, such as Korean, shows nothing, and lowercasing also decomposes it.
    composed = sum(not unicodedata.is_normalized("NFD", word) for word in words)
    if composed > max(1, len(words) // 20):
        warnings.warn(
            f"{unsaid} Its vocabulary has no capitals, so text is lowercased and its accents are "
            f"stripped, as in transformers. But then {composed} of its tokens cannot occur. Pass "
            "`lowercase` or `strip_accents` to choose.",
            stacklevel=2,
        )
    return True


BERT = Family(
    name="BERT",
    class_name="BertTokenizer",
    in_transformers=("bert", "distilbert", "electra", "mobilebert", "squeezebert", "convbert"),
    in_keras_hub=("Bert", "Electra"),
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
    templates=_BERT_TEMPLATES,
)
DISTILBERT = BERT.relative("DistilBERT", in_keras_hub=("DistilBert",), segments_on_request=True)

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


def _llama3(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    model = replace(byte_pair_model(vocabulary, merges), ignore_merges=True)
    return byte_level_spec(model, s.Split(read_pattern("llama3")))


def _qwen(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    spec = byte_level_spec(byte_pair_model(vocabulary, merges), s.Split(read_pattern("qwen2")))
    return replace(spec, normalizers=_NFC)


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
LLAMA3 = _BYTE_PAIRS.relative(
    "Llama 3",
    in_keras_hub=("Llama3",),
    describe=_llama3,
    roles=Roles(start="<|begin_of_text|>", end="<|end_of_text|>"),
    templates=_START_FIRST,
    has_markers=True,
    told_by="<|begin_of_text|>",
)
QWEN = _BYTE_PAIRS.relative(
    "Qwen",
    in_transformers=("qwen2", "qwen2moe", "qwen3", "qwen3moe"),
    in_keras_hub=("Qwen", "QwenMoe"),
    describe=_qwen,
    roles=Roles(end=END_OF_TEXT),
    has_markers=True,
)
QWEN3 = QWEN.relative(
    "Qwen 3", in_keras_hub=("Qwen3",), roles=Roles(end="<|im_end|>", pad=END_OF_TEXT)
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


def albert_cleaning(lowercase: bool) -> tuple[s.Normalizer, ...]:
    # ALBERT's pre-training cleaned each text in Python before SentencePiece saw it.
    return s.CollapseWhitespace(), s.PythonFold(lowercase=lowercase)


def _albert(proto: ProtoSource, *, lowercase: bool = True) -> Spec:
    model = read_proto(proto)
    commas = comma_rule(model, always_starts_word=True)
    return replace(sentencepiece_spec(model), normalizers=albert_cleaning(lowercase), id_map=commas)


def xlnet_cleaning(lowercase: bool) -> tuple[s.Normalizer, ...]:
    spaces, fold = albert_cleaning(lowercase)
    return spaces, s.Replace(s.Pattern("``"), '"'), s.Replace(s.Pattern("''"), '"'), fold


def _xlnet(proto: ProtoSource, *, lowercase: bool = False) -> Spec:
    model = read_proto(proto)
    commas = comma_rule(model, always_starts_word=False)
    return replace(sentencepiece_spec(model), normalizers=xlnet_cleaning(lowercase), id_map=commas)


def t5_sentinels(extra_ids: int) -> tuple[str, ...]:
    # They follow the model's pieces and count backwards, so `<extra_id_0>` has the last id.
    count = whole_number("extra_ids", extra_ids, least=0, most=100_000)
    return tuple(f"<extra_id_{number}>" for number in reversed(range(count)))


def _t5(proto: ProtoSource, *, extra_ids: int = 100) -> Spec:
    return with_added_tokens(sentencepiece_spec(read_proto(proto)), t5_sentinels(extra_ids))


XLM_R_FIRST = ("<unk>", "<s>", "</s>")


def _xlm_roberta(proto: ProtoSource) -> Spec:
    # XLM-R was trained by fairseq, whose dictionaries always begin <s>, <pad>, </s>, <unk>.
    # SentencePiece begins with three symbols, in another order. So those three change places, every
    # ordinary piece moves up by one, and <mask> goes at the end. The proto is not touched.
    #
    #   SentencePiece   <unk> 0   <s> 1   </s> 2             "," 3   "." 4   ...
    #   XLM-R           <unk> 3   <s> 0   </s> 2   <pad> 1   "," 4   "." 5   ...   <mask> 250001
    model = read_proto(proto)
    if model.tokens[:3] != XLM_R_FIRST:
        raise ValueError(
            f"This SentencePiece model begins {', '.join(map(str, model.tokens[:3]))}, but XLM-R's "
            f"ids assume {', '.join(XLM_R_FIRST)}. Load it with SentencePieceTokenizer, or train "
            "one with XLMRobertaTokenizer.train."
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
    templates=("$A sep cls:2", "$A sep $B:1 sep:1 cls:2"),
    padding_side="left",  # XLNet classifies from the last position, where `<cls>` stands
)
T5 = Family(
    name="T5",
    class_name="T5Tokenizer",
    in_transformers=("t5",),
    in_keras_hub=("T5",),
    describe=_t5,
    files=("spiece.model",),
    settings={"extra_ids": "extra_ids"},
    roles=Roles(end="</s>", pad="<pad>"),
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
    roles=ROBERTA.roles,
    templates=ROBERTA.templates,
)
LLAMA = Family(
    name="Llama",
    in_transformers=("llama", "mistral", "mixtral"),
    in_keras_hub=("Llama", "Mistral", "Mixtral"),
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
    in_keras_hub=("Gemma",),
    roles=Roles(start="<bos>", end="<eos>", pad="<pad>"),
)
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

# Every family above, so a new one needs no second line.
FAMILIES = [entry for entry in list(vars().values()) if isinstance(entry, Family) and entry.name]
IN_TRANSFORMERS = {name: family for family in FAMILIES for name in family.in_transformers}
IN_KERAS_HUB = {f"{name}Tokenizer": family for family in FAMILIES for name in family.in_keras_hub}
