"""`manifest.json`: which tokenizer wrote a folder's shards, and what each of them holds."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from keras_tok.formats.files import errors_in, read_json
from keras_tok.formats.nodes import Node
from keras_tok.formats.writing import write_atomically

MANIFEST = "manifest.json"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Shard:
    file: str
    texts: int
    tokens: int
    bytes: int  # of all its files
    input_sha256: str  # of its texts, by which a later run knows that its input is the same


@dataclass
class Manifest:
    format: str
    tokenizer_fingerprint: str | None  # None from version 1, whose hash covered more than the ids
    vocabulary_size: int
    complete: bool = False
    shards: list[Shard] = field(default_factory=list)

    @property
    def texts(self) -> int:
        return sum(shard.texts for shard in self.shards)

    @property
    def tokens(self) -> int:
        return sum(shard.tokens for shard in self.shards)

    def save(self, folder: Path) -> None:
        counts = {"texts": self.texts, "tokens": self.tokens}
        document = {"format_version": FORMAT_VERSION, **counts, **asdict(self)}
        write_atomically(folder / MANIFEST, (json.dumps(document, indent=2) + "\n").encode())


def read_manifest(folder: Path) -> Manifest:
    root = Node(read_json(folder / MANIFEST))
    with errors_in(folder / MANIFEST):
        if (version := root["format_version"].of(int)) not in (1, FORMAT_VERSION):
            raise ValueError(
                f"it has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade keras-tok, or choose another folder."
            )
        shards = [
            Shard(
                node["file"].of(str),
                node["texts"].count(),
                node["tokens"].of(int),
                node["bytes"].of(int),
                node["input_sha256"].of(str),
            )
            for node in root["shards"].items()
        ]
        return Manifest(
            root["format"].of(str),
            root["tokenizer_fingerprint"].of(str) if version > 1 else None,
            root["vocabulary_size"].of(int),
            root["complete"].of(bool),
            shards,
        )
