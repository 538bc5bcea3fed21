"""What the right ids and texts are, from the libraries that define them. No keras_tok in here."""

import base64
import json
import re
import unicodedata

import sentencepiece
import tiktoken
import tokenizers
from sentencepiece import sentencepiece_model_pb2 as proto_types

# As Qwen's own code has it.
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Reference:
    scores = None  # for a Unigram model, each id's token and score

    def with_template(self, ids):
        return ids

    def is_tie(self, ids, other):
        """Whether both are segmentations of one text, with scores equal within float32."""
        if self.scores is None:
            return False
        spelled = ["".join(self.scores[id_][0] for id_ in row) for row in (ids, other)]
        one, two = (sum(self.scores[id_][1] for id_ in row) for row in (ids, other))
        return spelled[0] == spelled[1] and abs(one - two) <= abs(one) * 2**-22


class JsonReference(Reference):
    name = "tokenizers"

    def __init__(self, path):
        with open(path, encoding="utf-8") as file:
            document = json.load(file)
        self.library = tokenizers.Tokenizer.from_file(str(path))
        self.library.no_padding()
        self.library.no_truncation()
        self.suffix = document["model"].get("end_of_word_suffix")
        if isinstance(document["model"]["vocab"], list):
            added = {token["id"]: (token["content"], 0.0) for token in document["added_tokens"]}
            self.scores = dict(enumerate(document["model"]["vocab"])) | added
        normalizer = document["normalizer"] or {}
        steps = normalizer.get("normalizers", [normalizer])
        if any(step.get("type") == "Precompiled" for step in steps):
            self.library.normalizer = tokenizers.normalizers.Sequence(list(map(_normalizer, steps)))
        # What the template puts around a text, found by giving it one.
        probe = self.library.encode("a")
        own = [place for place, sequence in enumerate(probe.sequence_ids) if sequence == 0]
        self.around = probe.ids[: own[0]], probe.ids[own[-1] + 1 :]

    def encode(self, text):
        return self.library.encode(text, add_special_tokens=False).ids

    def with_template(self, ids):
        return self.around[0] + ids + self.around[1]

    def decode(self, ids):
        text = self.library.decode(ids, skip_special_tokens=False)
        # As transformers' CLIPTokenizer mends it.
        return text.replace(self.suffix, " ").strip() if self.suffix else text


def _normalizer(step):
    if step["type"] == "Precompiled":
        charsmap = base64.b64decode(step["precompiled_charsmap"])
        return tokenizers.normalizers.Normalizer.custom(_CharacterMap(charsmap))
    model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
    document = {"version": "1.0", "normalizer": step, "model": model}
    return tokenizers.Tokenizer.from_str(json.dumps(document)).normalizer


class _CharacterMap:
    """`tokenizers` misapplies the map to combining sequences, so sentencepiece applies it."""

    def __init__(self, charsmap):
        only_map = dict.fromkeys(
            ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"), False
        )
        message = proto_types.ModelProto(
            normalizer_spec={"precompiled_charsmap": charsmap, **only_map}
        )
        self.library = sentencepiece.SentencePieceNormalizer(
            model_proto=message.SerializeToString()
        )

    def normalize(self, text):
        if (mapped := self.library.normalize(text.normalized)) != text.normalized:
            text.replace(tokenizers.Regex(r"[\s\S]+"), mapped)


class TiktokenReference(Reference):
    name = "tiktoken"

    def __init__(self, path, pattern):
        with open(path) as lines:
            ranks = {base64.b64decode(token): int(rank) for token, rank in map(str.split, lines)}
        self.library = tiktoken.Encoding(
            "reference", pat_str=pattern, mergeable_ranks=ranks, special_tokens={}
        )
        self.encode, self.decode = self.library.encode_ordinary, self.library.decode


class ProtoReference(Reference):
    """sentencepiece on each stretch of text between the `special` tokens."""

    name = "sentencepiece"

    def __init__(self, path, special=(), before=(), after=()):
        with open(path, "rb") as file:
            message = proto_types.ModelProto.FromString(file.read())
        self.library = sentencepiece.SentencePieceProcessor(model_file=str(path))
        # For printing: a model with the added tokens, in which every token shows its name.
        known = {piece.piece for piece in message.pieces}
        for name in (name for name in special if name not in known):
            message.pieces.add(piece=name)
        for piece in message.pieces:
            if piece.type == piece.CONTROL:
                piece.type = piece.USER_DEFINED
        message.trainer_spec.unk_surface = "<unk>"
        self.printer = sentencepiece.SentencePieceProcessor(model_proto=message.SerializeToString())
        self.special = {name: self.printer.piece_to_id(name) for name in special}
        self.around = [[self.special[name] for name in side] for side in (before, after)]

    def encode(self, text):
        parts = re.split(f"({'|'.join(map(re.escape, self.special)) or '(?!)'})", text)
        ids = []
        for place, part in enumerate(parts):
            ids += [self.special[part]] if place % 2 else self.encode_stretch(part)
        return ids

    def encode_stretch(self, text):
        return self.library.encode(text)

    def with_template(self, ids):
        return self.around[0] + ids + self.around[1]

    def decode(self, ids):
        return self.printer.decode(ids)


class XLNetReference(ProtoReference):
    name = "XLNet's rules"

    def __init__(self, path):
        special = ("<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>")
        super().__init__(path, special, after=("<sep>", "<cls>"))

    def encode_stretch(self, text):
        text = " ".join(text.split()).replace("``", '"').replace("''", '"')
        decomposed = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in decomposed if not unicodedata.combining(c))
        pieces = []
        for piece in self.library.encode(text, out_type=str):
            if not (piece.endswith(",") and piece[-2:-1].isdigit()):
                pieces.append(piece)
                continue
            again = self.library.encode(piece[:-1].replace("▁", ""), out_type=str)
            if not piece.startswith("▁"):
                again[0] = again[0].removeprefix("▁")
            pieces += [*filter(None, again), ","]
        return [self.library.piece_to_id(piece) for piece in pieces]


class T5Reference(ProtoReference):
    def __init__(self, path):
        sentinels = [f"<extra_id_{number}>" for number in range(99, -1, -1)]
        super().__init__(path, ("<pad>", "</s>", "<unk>", *sentinels), after=("</s>",))
