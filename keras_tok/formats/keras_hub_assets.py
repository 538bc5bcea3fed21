"""The classes of keras-hub that follow no other library's rules, so their own code is the rule.

Each reader takes the folder and the `config` of its `tokenizer.json`, and gives the whole Spec.
"""

import ast
import string
from dataclasses import replace

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.fields import Field
from keras_tok.formats.sentencepiece_model import read_proto, sentencepiece_spec
from keras_tok.formats.vocabularies import read_vocabulary, vocabulary_from_ids
from keras_tok.patterns.re2 import escaped
from keras_tok.spec.roles import with_roles
from keras_tok.storage.files import Folder, decode, read_bytes, split_lines
from keras_tok.unicode.byte_level import BYTE_CHARACTERS, spell_all

ASSETS = "assets/tokenizer"

_FORMS = ("NFC", "NFKC", "NFD", "NFKD")
_CJK = (
    "\u4e00-\u9fff\u3400-\u4dbf\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf"
    "\U0002f800-\U0002fa1f"
)
_NO_TOKEN = "<no token>"  # no text spells it in bytes, where a space is `Ġ`


def _regex(text: str) -> s.Pattern:
    return s.Pattern(text, "oniguruma")


def _lines(folder: Folder) -> list[str]:
    path = folder.required(f"{ASSETS}/vocabulary.txt")
    return split_lines(decode(read_bytes(path), path))


def _folding(config: Field) -> tuple[s.Normalizer, ...]:
    form = config["normalization_form"]
    after = () if form.is_null else (s.UnicodeNormalize(form.choice(_FORMS), 17),)
    return (s.CaseFold(), *after) if config["lowercase"].of(bool, True) else after


def read_bytes_tokenizer(_: Folder, config: Field) -> s.Spec:
    return s.Spec(s.Bytes(), _folding(config), decoders=(s.DecodeByteFallback(), s.DecodeFuse()))


def read_codepoints(_: Folder, config: Field) -> s.Spec:
    config["input_encoding"].choice(["UTF-8"], "UTF-8")
    model: s.Model = s.Codepoints()
    if 0 < (size := config["vocabulary_size"].of(int, 0)) < len(model.tokens):
        # A character beyond the vocabulary gets its last id.
        tokens = (*model.tokens[: size - 1], model.tokens[size - 1] or _NO_TOKEN)
        model = s.BytePair(tokens, (), unknown_token=tokens[-1])
    return s.Spec(model, _folding(config), decoders=(s.DecodeFuse(),))


def read_sentence_pieces(folder: Folder, _: Field) -> s.Spec:
    spec = sentencepiece_spec(read_proto(folder.required(f"{ASSETS}/vocabulary.spm")))
    return replace(spec, roles=replace(spec.roles, pad=None))  # keras-hub pads with 0 all the same


def read_word_pieces(folder: Folder, config: Field) -> s.Spec:
    tokens = read_vocabulary(folder.required(f"{ASSETS}/vocabulary.txt"))
    prefix, unknown = config["suffix_indicator"].of(str, "##"), config["oov_token"].of(str, "[UNK]")
    stripping = (s.UnicodeNormalize("NFD", 17), s.Replace(_regex(r"\p{Mn}"), ""))
    splitters: list[s.Splitter] = []
    if splits := config["split"].of(bool, True):
        scripts = _CJK if config["split_on_cjk"].of(bool, True) else ""
        splitters.append(s.Split(_regex(r"[ \p{Cc}\p{Cf}]"), "removed"))
        splitters.append(s.Split(_regex(rf"[!-/:-@\[-`{{-~\p{{P}}{scripts}]")))
    spec = s.Spec(
        s.WordPiece(tokens, unknown, prefix, counts_bytes=True),
        stripping if config["strip_accents"].of(bool, False) else (),
        (*splitters, *[s.FoldWords()] * config["lowercase"].of(bool, False)),
        decoders=(s.DecodeWordPiece(prefix, cleanup=False),),
    )
    in_text = splits and config["special_tokens_in_strings"].of(bool, False)
    names = config["special_tokens"].strings()
    ids = {name: spec.token_ids[name] for name in names if name in spec.token_ids}
    added = tuple(s.Added(id_, s.AddedToken(name), in_text) for name, id_ in ids.items())
    return with_roles(replace(spec, added=added), {"unknown": s.AddedToken(unknown)})


def read_rwkv(folder: Folder, config: Field) -> s.Spec:
    """The longest token that fits, again and again: WordPiece of the text's bytes as one word."""
    listed = config["vocabulary"]
    lines = listed.strings() if isinstance(listed.value, list) else _lines(folder)
    raws = dict(map(_rwkv_entry, filter(str.strip, lines)))
    tokens = vocabulary_from_ids(dict(zip(spell_all(list(raws.values())), raws, strict=True)))
    tokens = tokens if tokens[0] else (_NO_TOKEN, *tokens[1:])  # the files count from 1
    if not set(BYTE_CHARACTERS).issubset(tokens):
        raise UnsupportedTokenizerError(
            "some bytes are no token, so some texts could not be encoded. Is the vocabulary whole?"
        )
    ids = {role: config[f"{role}_token_id"].optional(int) for role in ("start", "end", "pad")}
    roles = {role: tokens[id_ or 0] for role, id_ in ids.items() if id_ in range(len(tokens))}
    return s.Spec(
        s.WordPiece(tokens, str(tokens[0]), "", None),
        splitters=(s.ByteLevel(),),
        added=(s.Added(0, s.AddedToken(_NO_TOKEN), in_text=False),) * (tokens[0] == _NO_TOKEN),
        decoders=(s.DecodeByteLevel(),),
        roles=s.Roles(**roles),
    )


def _rwkv_entry(line: str) -> tuple[int, bytes]:
    """`"261 '\\\\n\\\\n' 2"` is an id, the token as Python writes it, and its length."""
    try:
        number, rest = line.split(" ", 1)
        token = ast.literal_eval(rest.strip().rpartition(" ")[0].strip())
        return int(number), token if isinstance(token, bytes) else token.encode()
    except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"{line[:60]!r} is not an id, a quoted token and its length.") from None


def read_parseq(folder: Folder, config: Field) -> s.Spec:
    """A token for each character. Others are dropped, and a label has a greatest length."""
    letters = "".join(line.rstrip() for line in _lines(folder))
    steps: list[s.Normalizer] = []
    if config["normalize_unicode"].of(bool, True):
        steps += [s.UnicodeNormalize("NFKD", 17), s.Replace(_regex("[^!-~]"), "")]
    elif not letters.isascii():
        raise config["normalize_unicode"].unsupported(
            "False", "With letters beyond ASCII, PARSeq cuts a label inside a character."
        )
    if letters in (letters.lower(), letters.upper()):
        others = string.ascii_uppercase if letters == letters.lower() else string.ascii_lowercase
        steps += [s.Replace(s.Pattern(letter), letter.swapcase()) for letter in others]
    length = config["max_label_length"].of(int, 25)
    spec = s.Spec(
        s.BytePair(("[E]", *letters, "[B]", "[P]"), ()),
        (*steps, s.Replace(_regex(f"[^{escaped(letters)}]"), "")),
        (s.Split(_regex(rf"\A[\s\S]{{1,{length}}}"), "removed", invert=True),),
        decoders=(s.DecodeFuse(),),
        template=(s.Slot(len(letters) + 1), s.Slot("A"), s.Slot(0)),
    )
    names = {"start": "[B]", "end": "[E]", "pad": "[P]"}
    return with_roles(spec, {role: s.AddedToken(name) for role, name in names.items()})
