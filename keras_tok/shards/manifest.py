"""What shards hold: batches of ids, and the `manifest.json` that lists them and their tokenizer."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_tok.formats.fields import Field
from keras_tok.storage.files import errors_in, read_json
from keras_tok.storage.paths import AnyPath, PathLike, as_path, is_same, sha256_of, size_of
from keras_tok.storage.publishing import write_files

MANIFEST = "manifest.json"
FORMAT_VERSION = 3
_WITHOUT_CHAT = 2  # which an earlier release can still read
SHARD_FORMATS = ("jsonl", "npy", "parquet", "tfrecord")  # each is also its main file's suffix
MASK = "assistant_mask"
ROWS_AT_ONCE = 1024  # when shards are read


@dataclass(frozen=True)
class Shard:
    file: str
    texts: int
    tokens: int
    bytes: int  # of all its files
    input_sha256: str  # of its texts and kept values, by which a later run knows its input
    sha256: str | None = None  # of its files, end to end. Version 1 has none.

    def fault(self, paths: Sequence[AnyPath]) -> Exception | None:
        """What is wrong with the shard's files, if anything."""
        way_out = "Run the same `keras-tok encode` again, which makes it anew."
        if missing := [path for path in paths if not path.exists()]:
            return FileNotFoundError(f"{missing[0]} is missing. {way_out}")
        if total_size(paths) != self.bytes or (self.sha256 and sha256_of(paths) != self.sha256):
            names = " or ".join(map(str, reversed(paths)))
            return ValueError(f"{names} has changed since it was written. {way_out}")
        return None


def total_size(paths: Sequence[AnyPath]) -> int:
    return sum(size_of(path) or 0 for path in paths)


@dataclass
class Manifest:
    format: str
    tokenizer_fingerprint: str | None  # None from version 1, whose hash covered more than the ids
    vocabulary_size: int
    complete: bool = False
    shards: list[Shard] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # those kept beside `token_ids`
    # For conversations: the time that their template read, which a resumed run keeps.
    rendered_at: str | None = None

    @property
    def texts(self) -> int:
        return sum(shard.texts for shard in self.shards)

    @property
    def tokens(self) -> int:
        return sum(shard.tokens for shard in self.shards)

    def paths(self, folder: AnyPath, index: int) -> list[AnyPath]:
        """A shard's files, the main one last."""
        others = ["row_splits", *[MASK] * bool(self.rendered_at)] if self.format == "npy" else []
        return [folder / f"shard-{index:05}.{suffix}" for suffix in (*others, self.format)]

    def save(self, folder: AnyPath) -> None:
        counts = {"texts": self.texts, "tokens": self.tokens}
        version = FORMAT_VERSION if self.rendered_at else _WITHOUT_CHAT
        stated = {key: value for key, value in asdict(self).items() if value is not None}
        document = {"format_version": version, **counts, **stated}
        write_files(folder, {MANIFEST: json.dumps(document, indent=2) + "\n"})


def read_manifest(folder: AnyPath) -> Manifest:
    root = Field(read_json(folder / MANIFEST))
    with errors_in(folder / MANIFEST):
        if (version := root["format_version"].of(int)) not in range(1, FORMAT_VERSION + 1):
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
                node["sha256"].optional(str),
            )
            for node in root["shards"].items()
        ]
        return Manifest(
            root["format"].choice(SHARD_FORMATS),
            root["tokenizer_fingerprint"].of(str) if version > 1 else None,
            root["vocabulary_size"].of(int),
            root["complete"].of(bool),
            shards,
            root["columns"].strings(),
            root["rendered_at"].optional(str),
        )


def is_part_of(folder: PathLike, path: str) -> bool:
    """Whether the path is one of the files that a run writes into `folder`."""
    name = Path(path).name
    is_ours = name == MANIFEST or re.fullmatch(r"shard-\d{5,}\.\w+", name)
    return bool(is_ours) and is_same(as_path(path).parent, as_path(folder))


class IdBatch(NamedTuple):
    """Text `i` has the ids `ids[splits[i]:splits[i + 1]]`, and the kept values `kept[i]`."""

    ids: NDArray[np.int32]
    splits: NDArray[np.int64]
    kept: Sequence[tuple[Any, ...]] = ()
    mask: NDArray[np.bool_] | None = None  # for conversations, beside each id
    errors: NDArray[np.object_] | None = None  # if asked for: why each has no ids, or b""

    @classmethod
    def of(cls, ids: Any, splits: Any, *of_chats: Any) -> "IdBatch":
        return cls(ids.numpy(), splits.numpy(), (), *(each.numpy() for each in of_chats))
