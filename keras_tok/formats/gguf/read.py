"""A GGUF file's keys to a Spec."""

from dataclasses import replace

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.chat_templates import DEFAULT
from keras_tok.formats.checks import check_spec
from keras_tok.formats.fields import Field
from keras_tok.formats.gguf.metadata import read_metadata
from keras_tok.formats.gguf.models import MODELS, Listing, listed
from keras_tok.formats.gguf.splitting import SPLITTINGS
from keras_tok.spec.roles import with_roles
from keras_tok.spec.sentencepiece_messages import Piece
from keras_tok.storage.files import errors_in
from keras_tok.storage.paths import PathLike

_PREFIX, _TEMPLATE = "tokenizer.ggml", "tokenizer.chat_template"
_ROLES = {
    "start": "bos",
    "end": "eos",
    "unknown": "unknown",
    "pad": "padding",
    "mask": "mask",
    "cls": "cls",
    "sep": "seperator",  # so spelled in the format
}
_USUAL_IDS = {
    "llama": {"bos": 1, "eos": 2},
    "t5": {"eos": 1, "padding": 0},
    "bert": {"cls": 101, "seperator": 102, "padding": 0, "mask": 103},
}
# No key has the flags of added tokens, so llama.cpp tells these models by their names.
_MASK_TAKES_A_SPACE = ("jina-v2-", "jina-bert-v3", "nomic-bert-moe", "modern-bert")
_PHI3, _PHI3_KEEPS_SPACES = ("phi-3", "phi3"), ("<unk>", "<s>", "<|endoftext|>")
# llama.cpp stops at the token of each of these keys, or else at the first of its names that exists.
_STOP_KEYS = {
    "eot": "",
    "eom": "",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|>",
}
# And at every one of these.
_STOP_TOKENS = (
    "<|eot_id|> <|eom_id|> <|eot|> <|im_end|> <|ifm|im_end|> <|end|> <|return|> <|call|> <|calls|> "
    "<|flush|> <end_of_turn> <end_of_utterance> <|endoftext|> <|end_of_text|> </s> <eos> <turn|> "
    "<|tool_response> <EOT> _<EOT> [EOT] [EOS] <｜end▁of▁sentence｜> [e~["
)


def read_gguf(path: PathLike, pattern: str | None = None) -> s.Spec:
    with errors_in(path):
        metadata = read_metadata(path)
        own = {key.removeprefix(f"{_PREFIX}."): value for key, value in metadata.items()}
        root, keys = Field(metadata), Field(own, _PREFIX)
        if not keys["tokens"].value or keys["model"].value in ("none", "no_vocab"):
            raise UnsupportedTokenizerError(
                "this GGUF file has no vocabulary. Is it a projector, an adapter or a later part "
                "of a split model? Pass the language model, or its `...-00001-of-....gguf`."
            )
        if pattern is not None and (keys["pre"].value or keys["model"].value != "gpt2"):
            raise ValueError("it says how text is split, so leave `pattern` out.")
        describe = keys["model"].choice(MODELS)
        texts = [text or f"[EMPTY_{n}]" for n, text in enumerate(listed(keys["tokens"], str))]
        count, node = len(texts), keys["token_type"]
        kinds = [Piece.NORMAL] * count if node.is_null else listed(node, int, count)
        ids = _named_ids(keys, count)
        spec = describe(Listing(keys, tuple(texts), kinds, ids.get("unknown"), pattern))
        spec = _with_added(spec, texts, kinds, root)
        names = {role: str(spec.vocabulary[ids[key]]) for role, key in _ROLES.items() if key in ids}
        names |= {"unknown": spec.roles.unknown} if spec.roles.unknown else {}
        spec = with_roles(spec, {role: s.AddedToken(name) for role, name in names.items()})
        spec = _with_templates(spec, keys, pattern)
        if keys["metaspace.prepend_scheme"].of(str, "never") != "never":
            raise keys["metaspace.prepend_scheme"].unsupported("A prefix", "Load a tokenizer.json.")
        if keys["normalizer.nfc"].of(bool, False):
            spec = replace(spec, normalizers=(s.UnicodeNormalize("NFC"), *spec.normalizers))
        length = root[f"{root['general.architecture'].value}.context_length"].optional(int)
        spec = replace(
            spec,
            chat_templates=tuple(_chat_templates(root).items()),
            stop_ids=_stop_ids(spec, ids),
            max_length=length if length and 0 < length < 2**31 else None,
        )
        check_spec(spec)
        return spec


def _named_ids(keys: Field, count: int) -> dict[str, int]:
    """As in llama.cpp, an id beyond the vocabulary stands for none."""
    stated = {
        name: keys[f"{name}_token_id"].optional(int) for name in (*_ROLES.values(), *_STOP_KEYS)
    }
    ids = _USUAL_IDS.get(keys["model"].value, {}) | {
        name: id_ for name, id_ in stated.items() if id_ is not None and 0 <= id_ < count
    }
    if keys["model"].value == "bert":  # its ends go by either name
        ids |= {"cls": ids.get("bos", ids["cls"]), "bos": ids.get("bos", ids["cls"])}
        ids["eos"] = ids["seperator"]
    return {name: id_ for name, id_ in ids.items() if id_ < count}


def _stop_ids(spec: s.Spec, ids: dict[str, int]) -> tuple[int, ...]:
    known = spec.token_ids
    stops = {name: known[name] for name in _STOP_TOKENS.split() if name in known}
    for key, names in _STOP_KEYS.items():
        found = [ids[key]] if key in ids else [known[n] for n in names.split() if n in known]
        stops |= {str(spec.vocabulary[id_]): id_ for id_ in found[:1]}
    # In gpt-oss's format, <|end|> closes the reasoning, and the answer is still to come.
    if {"<|return|>", "<|call|>"} <= stops.keys() or {"<|calls|>", "<|flush|>"} <= stops.keys():
        stops.pop("<|end|>", None)
    if "<|tool_response>" in stops:  # Gemma 4 has </s> as an HTML tag
        stops.pop("</s>", None)
    return tuple(sorted(stops.values()))


def _with_added(spec: s.Spec, texts: list[str], kinds: list[int], root: Field) -> s.Spec:
    name = root["general.name"].of(str, "").lower()
    names = f"{name} {root['general.architecture'].value} {root[f'{_PREFIX}.pre'].value}"
    mask_strips = any(part in names for part in _MASK_TAKES_A_SPACE)
    is_phi3 = any(part in name for part in _PHI3)

    def added(index: int) -> s.Added:
        text = spec.model.tokens[index] or texts[index]
        token = s.AddedToken(
            text,
            lstrip=mask_strips and text in ("<mask>", "[MASK]"),
            rstrip=is_phi3 and text not in _PHI3_KEEPS_SPACES,
            special=kinds[index] != Piece.USER_DEFINED,
        )
        return s.Added(index, token)

    found = Piece.CONTROL, Piece.UNKNOWN, Piece.USER_DEFINED
    return replace(spec, added=tuple(added(n) for n, kind in enumerate(kinds) if kind in found))


def _with_templates(spec: s.Spec, keys: Field, pattern: str | None) -> s.Spec:
    def slots(token: str | None, is_wanted: bool, segment: int = 0) -> list[s.Slot]:
        return [s.Slot(spec.token_ids[token], segment)] if token and is_wanted else []

    roles, is_bert = spec.roles, isinstance(spec.model, s.WordPiece)
    kind = keys["model"].value
    rule = SPLITTINGS.get(pattern or keys["pre"].value) if kind == "gpt2" else None
    adds_start = rule.adds_start if rule else kind in ("llama", "gemma4")
    has_start = is_bert or keys["add_bos_token"].of(bool, adds_start)
    has_end = is_bert or keys["add_eos_token"].of(bool, kind == "t5")
    single = [*slots(roles.start, has_start), s.Slot("A"), *slots(roles.end, has_end)]
    if is_bert:
        second = [s.Slot("B", 1), *slots(roles.end, True, 1)]
    elif has_end:  # RoBERTa's pair, or T5's where there is no separator
        second = [*slots(roles.sep, True), s.Slot("B"), *slots(roles.end, True)]
    else:
        second = [*slots(roles.start, has_start, 1), s.Slot("B", 1)]
    has_segments = is_bert and keys["token_type_count"].of(int, 2) > 1
    return replace(
        spec,
        template=tuple(single),
        pair_template=(*single, *second),
        segments_on_request=not has_segments,
    )


def _chat_templates(root: Field) -> dict[str, str]:
    return {
        key.removeprefix(_TEMPLATE)[1:] or DEFAULT: root[key].of(str)
        for key in root.value
        if (key == _TEMPLATE or key.startswith(f"{_TEMPLATE}.")) and root[key].value
    }
