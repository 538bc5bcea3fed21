"""The model, and the steps around it, for each value of `tokenizer.ggml.model`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.fields import Field
from keras_tok.formats.gguf.splitting import SPLITTINGS
from keras_tok.formats.merges import merge_ids
from keras_tok.formats.tiktoken_ranks import read_pattern
from keras_tok.spec.recipes import bert_spec
from keras_tok.spec.sentencepiece_messages import ModelProto, Piece, TrainerSpec
from keras_tok.unicode.byte_level import BYTE_TOKENS, UTF8_BYTES

_NEVER_IN_UTF8 = {chr(byte) for byte in range(256) if byte not in UTF8_BYTES}


@dataclass(frozen=True)
class Listing:
    """GGUF numbers the kinds of token as SentencePiece does."""

    keys: Field  # those under `tokenizer.ggml`
    texts: tuple[str, ...]
    kinds: list[int]
    unknown_id: int | None
    pattern: str | None  # the caller's, for a file that does not say how text is split


def listed(node: Field, kind: type, count: int | None = None) -> list[Any]:
    if not set(map(type, node.of(list))) <= {kind} or len(node.value) < (count or 1):
        raise node.damaged(f"a list of {count or 'some'} values of type {kind.__name__}")
    return node.value[:count]


def _merges(tokens: Listing) -> tuple[int, ...]:
    lines = dict.fromkeys(listed(node, str) if (node := tokens.keys["merges"]).value != [] else [])
    # A left part may be a space itself.
    pairs = [(line[:1] + line[1:].partition(" ")[0], line[1:].partition(" ")[2]) for line in lines]
    return merge_ids(pairs, tokens.texts, lambda index: f"{node.path}[{index}]")


def _byte_pairs(tokens: Listing) -> s.Spec:
    node = tokens.keys["pre"]
    if not (name := tokens.pattern or node.of(str, "")):
        raise UnsupportedTokenizerError(
            f"it has no {node.path}, so it does not say how its model splits text. Convert the "
            "model again, or pass this file itself, and not its folder, with `pattern=`: "
            'a value of that key, such as "llama3", or a regular expression.'
        )
    if (rule := SPLITTINGS.get(name)) is None and tokens.pattern is None:
        raise node.unsupported(
            f"The splitting rule {name!r}",
            f"Load the model's own tokenizer.json. These are known: {', '.join(SPLITTINGS)}.",
        )
    merges = _merges(tokens)
    merged = {
        tokens.texts[a] + tokens.texts[b] for a, b in zip(merges[::2], merges[1::2], strict=True)
    }
    parts = set(merges)

    def is_unspelled(index: int, text: str) -> bool:
        """A token that a user added is not spelled in bytes, and no merge makes it."""
        is_apart = text in _NEVER_IN_UTF8 or (len(text) > 1 and text not in merged)
        return tokens.kinds[index] == Piece.USER_DEFINED and is_apart and index not in parts

    own = tuple(
        None if is_unspelled(index, text) else text for index, text in enumerate(tokens.texts)
    )
    patterns = [s.Pattern(p, "oniguruma") for p in rule.patterns] if rule else [read_pattern(name)]
    return s.Spec(
        s.BytePair(own, merges, ignore_merges=bool(rule and rule.ignore_merges)),
        splitters=(*map(s.Split, patterns), s.ByteLevel()),
        decoders=(s.DecodeByteLevel(),),
    )


def _gemma4(tokens: Listing) -> s.Spec:
    """BPE of characters, as its `tokenizer.json` has it."""
    model = s.BytePair(tokens.texts, _merges(tokens), byte_fallback=True)
    spaces = s.DecodeReplace(s.Pattern(s.SPACE_MARK), " ")
    decoders = (spaces, s.DecodeByteFallback(), s.DecodeFuse())
    return s.Spec(model, (s.Replace(s.Pattern(" "), s.SPACE_MARK),), decoders=decoders)


def _proto(tokens: Listing, model_type: int, has_prefix: bool) -> s.Spec:
    keys, count = tokens.keys, len(tokens.texts)
    node = keys["scores"]
    scores = listed(node, int if node.value and type(node.value[0]) is int else float, count)
    unknown = tokens.unknown_id
    if unknown is None:
        unknown = tokens.kinds.index(Piece.UNKNOWN) if Piece.UNKNOWN in tokens.kinds else 0
    message = ModelProto()
    message.trainer_spec.model_type = model_type
    has_bytes = model_type == TrainerSpec.BPE and set(BYTE_TOKENS).issubset(tokens.texts)
    message.trainer_spec.byte_fallback = has_bytes
    for index, (text, kind) in enumerate(zip(tokens.texts, tokens.kinds, strict=True)):
        # Text is searched for a user's tokens before the model sees it.
        kind = Piece.NORMAL if kind in (Piece.NORMAL, Piece.USER_DEFINED) else Piece.CONTROL
        kind = Piece.BYTE if has_bytes and text.startswith("<0x") and text in BYTE_TOKENS else kind
        message.pieces.add(piece=text, score=scores[index], type=kind)
    message.pieces[unknown].type = Piece.UNKNOWN
    rules = message.normalizer_spec
    rules.add_dummy_prefix = keys["add_space_prefix"].of(bool, has_prefix)
    rules.remove_extra_whitespaces = keys["remove_extra_whitespaces"].of(bool, False)
    if (charsmap := keys["precompiled_charsmap"]).value:
        rules.precompiled_charsmap = bytes(byte % 256 for byte in listed(charsmap, int))
    model = s.SentencePiece(message.SerializeToString())
    roles = s.Roles(unknown=tokens.texts[unknown])
    return s.Spec(model, decoders=(s.DecodeSentencePiece(),), roles=roles)


def _word_pieces(tokens: Listing) -> s.Spec:
    """GGUF marks the piece that begins a word, where BERT marks those that go on with one."""

    def as_berts(text: str, kind: int) -> str:
        if text.startswith(s.SPACE_MARK) and len(text) > 1:
            return text[1:]
        is_whole = kind != Piece.NORMAL or (text[0], text[-1]) == ("[", "]")
        return text if is_whole else f"##{text}"

    texts = tuple(map(as_berts, tokens.texts, tokens.kinds))
    lowercase = tokens.keys["normalizer.lowercase"].of(bool, True)
    strip_accents = tokens.keys["normalizer.strip_accents"].of(bool, lowercase)
    unknown = "[UNK]" if tokens.unknown_id is None else texts[tokens.unknown_id]
    cleaning = s.BertNormalize(strip_accents=strip_accents, lowercase=lowercase)
    spec = bert_spec(s.WordPiece(texts, unknown, max_chars_per_word=None), cleaning)
    return replace(spec, roles=s.Roles(unknown=unknown))


MODELS: dict[str, Callable[[Listing], s.Spec]] = {
    "gpt2": _byte_pairs,
    "llama": lambda tokens: _proto(tokens, TrainerSpec.BPE, True),
    "t5": lambda tokens: _proto(tokens, TrainerSpec.UNIGRAM, False),
    "bert": _word_pieces,
    "gemma4": _gemma4,
}
