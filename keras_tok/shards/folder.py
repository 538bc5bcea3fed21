"""Writes a folder of shards, so that a run can be killed at any moment and then resumed.

A shard is written under a hidden name, synced and renamed; then the manifest is replaced. A later
run reads the input again, checks that the listed shards came from it, and goes on after them.
"""

import errno
import fcntl
import filecmp
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

from keras_tok.corpus.batches import BATCH_BYTES, batched
from keras_tok.formats.saved import fingerprint
from keras_tok.formats.writing import output_folder
from keras_tok.layers.engine import engine_of
from keras_tok.shards.encoders import Encoder, Rows
from keras_tok.shards.files import FORMATS
from keras_tok.shards.manifest import MANIFEST, Manifest, Shard, read_manifest


def write_shards(
    output: str,
    texts: Iterator[bytes],
    tokenizer: Any,
    encode: Encoder,
    kind: str,
    shard_bytes: int,
) -> Manifest:
    folder = output_folder(output)
    wanted = Manifest(kind, _fingerprint(tokenizer), tokenizer.vocabulary_size())
    with _locked(folder), _full_disk_explained(folder):
        manifest = _resumed(folder, wanted, texts, encode)
        batches = batched(texts, min(BATCH_BYTES, shard_bytes))
        for first in batches:
            if manifest.complete or not manifest.shards:
                manifest.complete = False
                manifest.save(folder)
            part = _up_to(shard_bytes, chain([first], batches))
            manifest.shards.append(_write_shard(folder, len(manifest.shards), kind, part, encode))
            manifest.save(folder)
        manifest.complete = True
        manifest.save(folder)
    return manifest


def _fingerprint(tokenizer: Any) -> str:
    """Covers all that decides the ids."""
    engine = engine_of(tokenizer)
    described = fingerprint(engine.spec)
    if engine.options.special_tokens_in_strings:
        return described
    return hashlib.sha256(f"{described} with plain special tokens".encode()).hexdigest()


def _resumed(folder: Path, wanted: Manifest, texts: Iterator[bytes], encode: Encoder) -> Manifest:
    """The manifest of the shards that can stay. Their texts are used up."""
    way_out = "Choose another --output, or empty this one to start again."
    if not (folder / MANIFEST).exists():
        if any(folder.glob("shard-*")):
            raise FileExistsError(f"{folder} has shards but no {MANIFEST}. {way_out}")
        return wanted
    found = read_manifest(folder)
    if found.format != wanted.format:
        raise ValueError(f"{folder} has shards in the format {found.format}. {way_out}")
    other_tokenizer = ValueError(f"{folder} has shards from another tokenizer. {way_out}")
    if found.vocabulary_size != wanted.vocabulary_size or found.tokenizer_fingerprint not in (
        None,
        wanted.tokenizer_fingerprint,
    ):
        raise other_tokenizer

    def is_whole(entry: tuple[int, Shard]) -> bool:
        paths = _paths(folder, entry[0], found.format)
        return all(map(Path.exists, paths)) and _size(paths) == entry[1].bytes

    whole = [shard for _, shard in takewhile(is_whole, enumerate(found.shards))]
    for index, shard in enumerate(whole):
        digest = hashlib.sha256()
        batches = list(batched(islice(texts, shard.texts)))
        for batch in batches:
            _add_texts(digest, batch)
        if digest.hexdigest() != shard.input_sha256:
            raise ValueError(
                f"{folder / shard.file} came from other input than this, so the run cannot be "
                f"resumed. Pass the same input and --field. {way_out}"
            )
        # Without a fingerprint to go by, only the ids can show that the tokenizer is the same.
        if found.tokenizer_fingerprint is None and not _holds(
            folder, index, found.format, encode(batches)
        ):
            raise other_tokenizer
    found.tokenizer_fingerprint = wanted.tokenizer_fingerprint
    if len(whole) < len(found.shards):
        found.shards, found.complete = whole, False
        found.save(folder)
    # What the manifest does not list is made again, so none of it may linger.
    listed = {path for index in range(len(whole)) for path in _paths(folder, index, found.format)}
    for suffix in FORMATS[found.format][0]:
        for path in set(folder.glob(f"shard-{'[0-9]' * 5}{suffix}")) - listed:
            path.unlink()
    for path in folder.glob(f".{MANIFEST}.*.partial"):
        path.unlink()
    return found


def _holds(folder: Path, index: int, kind: str, rows: Iterable[Rows]) -> bool:
    paths = _paths(folder, index, kind)
    with tempfile.TemporaryDirectory() as scratch:
        again = [Path(scratch, path.name) for path in paths]
        FORMATS[kind][1](rows, again)
        return all(filecmp.cmp(*pair, shallow=False) for pair in zip(paths, again, strict=True))


def _write_shard(
    folder: Path, index: int, kind: str, batches: Iterable[list[bytes]], encode: Encoder
) -> Shard:
    digest = hashlib.sha256()
    texts = tokens = 0

    def hashed() -> Iterator[list[bytes]]:
        for batch in batches:
            _add_texts(digest, batch)
            yield batch

    def counted() -> Iterator[Rows]:
        nonlocal texts, tokens
        for rows in encode(hashed()):
            texts, tokens = texts + len(rows.splits) - 1, tokens + len(rows.ids)
            yield rows

    paths = _paths(folder, index, kind)
    partials = [folder / f".writing-{number}" for number in range(len(paths))]
    try:
        FORMATS[kind][1](counted(), partials)
        for partial in partials:
            _sync(partial)
        for partial, path in zip(partials, paths, strict=True):
            partial.replace(path)
        _sync(folder)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)
    return Shard(paths[-1].name, texts, tokens, _size(paths), digest.hexdigest())


def _up_to(most_bytes: int, batches: Iterable[list[bytes]]) -> Iterator[list[bytes]]:
    size = 0
    for batch in batches:
        yield batch
        size += sum(map(len, batch)) + len(batch)
        if size >= most_bytes:
            return


def _add_texts(digest: Any, batch: list[bytes]) -> None:
    digest.update(b"\xff".join([*batch, b""]))  # that byte is in no UTF-8 text


def _paths(folder: Path, index: int, kind: str) -> list[Path]:
    return [folder / f"shard-{index:05}{suffix}" for suffix in FORMATS[kind][0]]


def _size(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileExistsError(
                f"Another run is writing to {folder}. Wait for it, or choose another --output."
            ) from None
        except OSError:  # some network file systems have no locks
            pass
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _full_disk_explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if not full and error.strerror != os.strerror(errno.EFBIG):
            raise
        raise OSError(
            f"Could not write to {folder}: {error.strerror}. The disk is full, or a limit is "
            "reached. Free some space and run the same command again: finished shards are kept."
        ) from None
