"""Writes a folder of shards, so that a run can be killed at any moment and then resumed.

A shard is written under a hidden name, synced and renamed; then the manifest is replaced. A later
run reads the input again, checks that the listed shards came from it, and goes on after them.
A store has no rename, so there a shard is written on this machine and then uploaded. Either way,
only the manifest makes it count.
"""

import errno
import fcntl
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from keras_tok.corpus.batches import Cursor, Records, enlarged
from keras_tok.formats.saved import fingerprint
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.shards.encoders import RecordsToRows, Rows
from keras_tok.shards.files import format_of
from keras_tok.shards.jsonl import kept_bytes
from keras_tok.shards.manifest import MANIFEST, Manifest, Shard, hash_of, read_manifest, total_size
from keras_tok.storage.files import Place
from keras_tok.storage.urls import Url
from keras_tok.storage.writing import output_folder

_WAY_OUT = "Choose another --output, or empty this one to start again."


class ChatRun(NamedTuple):
    rules: list[Any]  # all beside the tokenizer that decides the ids and the mask, as JSON data
    rendered_at: str


def write_shards(
    output: str,
    batches: Iterable[Records],
    tokenizer: Tokenizer,
    encode: RecordsToRows,
    kind: str,
    shard_bytes: int,
    columns: Sequence[str] = (),
    chat: ChatRun | None = None,
) -> Manifest:
    folder, source = output_folder(output), Cursor(batches)
    wanted = Manifest(
        kind, _fingerprint(tokenizer), tokenizer.vocabulary_size(), columns=[*columns]
    )
    if chat is not None:
        rules = json.dumps([wanted.tokenizer_fingerprint, *chat.rules]).encode()
        wanted.tokenizer_fingerprint = hashlib.sha256(rules).hexdigest()
        wanted.rendered_at = chat.rendered_at
    with _locked(folder), _full_disk_explained(folder):
        manifest = _resumed(folder, wanted, source, encode)
        _add_shards(folder, manifest, source, shard_bytes, encode)
        _make_alike(folder, manifest)
        manifest.complete = True
        manifest.save(folder)
    return manifest


def _add_shards(
    folder: Place, manifest: Manifest, source: Cursor, shard_bytes: int, encode: RecordsToRows
) -> None:
    """Each shard is hashed, synced or uploaded, and listed while the next one is encoded."""

    def finish(staging: ExitStack, describe: Callable[[], Shard]) -> None:
        with staging:
            shard = describe()
        manifest.shards.append(shard)
        manifest.save(folder)

    if source.has_more():
        manifest.complete = False
        manifest.save(folder)
    index = len(manifest.shards)
    with ThreadPoolExecutor(1) as pool:
        finishing: Future[None] = pool.submit(lambda: None)
        while source.has_more():
            with ExitStack() as staging:
                part = source.bytes(shard_bytes)
                describe = staging.enter_context(_written(folder, manifest, index, part, encode))
                finishing.result()
                finishing = pool.submit(finish, staging.pop_all(), describe)
            index += 1
        finishing.result()


def _make_alike(folder: Place, manifest: Manifest) -> None:
    """A run killed in here leaves a shard with another hash, which the next one makes anew."""
    kind = format_of(manifest)
    shards = [kind.paths(folder, index) for index in range(len(manifest.shards))]
    for index, rewrite in (kind.misfits(shards) if manifest.columns else {}).items():
        with _staged(folder, index, shards[index]) as partials:
            rewrite(partials)
            facts = total_size(partials), hash_of(partials)
        manifest.shards[index] = replace(manifest.shards[index], bytes=facts[0], sha256=facts[1])
        manifest.save(folder)


def _fingerprint(tokenizer: Tokenizer) -> str:
    """Covers all that decides the ids."""
    engine = engine_of(tokenizer)
    described = fingerprint(engine.spec)
    if engine.options.special_tokens_in_strings:
        return described
    return hashlib.sha256(f"{described} with plain special tokens".encode()).hexdigest()


def _resumed(folder: Place, wanted: Manifest, source: Cursor, encode: RecordsToRows) -> Manifest:
    """The folder's manifest, with each shard that it lists in place. Their texts are used up.

    A shard is replaced only once its own texts have shown that the input is the same.
    """
    if not (folder / MANIFEST).exists():
        if any(folder.glob("shard-*")):
            raise FileExistsError(f"{folder} has shards but no {MANIFEST}. {_WAY_OUT}")
        return wanted
    found = read_manifest(folder)
    _check_is_the_same_run(folder, found, wanted)
    kind = format_of(found)
    for index, shard in enumerate(found.shards):
        paths, batches = kind.paths(folder, index), list(source.texts(shard.texts))
        digest = _InputHash()
        for batch in batches:
            digest.add(batch)
        if digest.hexdigest() != shard.input_sha256:
            raise ValueError(
                f"{folder / shard.file} came from other input than this, so the run cannot be "
                f"resumed. Pass the same input and --field. {_WAY_OUT}"
            )
        is_whole = shard.fault(paths) is None
        # Version 1 has no fingerprint to go by, so only its ids can show the tokenizer to be ours.
        if found.tokenizer_fingerprint is None or not is_whole:
            with _written(folder, found, index, batches, encode, keep=not is_whole) as describe:
                again = describe()
                was = hash_of(paths) if is_whole else again.sha256
                is_same = (was, shard.bytes) == (again.sha256, again.bytes)
                if found.tokenizer_fingerprint is None and not is_same:
                    raise ValueError(f"{folder} has shards from another tokenizer. {_WAY_OUT}")
                found.shards[index] = again
    found.tokenizer_fingerprint = wanted.tokenizer_fingerprint
    # A run that was killed may have left the shard that the manifest does not list yet.
    for path in (*kind.paths(folder, len(found.shards)), *folder.glob(".writing-*")):
        path.unlink(missing_ok=True)
    return found


def _check_is_the_same_run(folder: Place, found: Manifest, wanted: Manifest) -> None:
    if found.format != wanted.format:
        raise ValueError(f"{folder} has shards in the format {found.format}. {_WAY_OUT}")
    if found.columns != wanted.columns:
        kept = f"with --keep {' '.join(found.columns)}" if found.columns else "without --keep"
        raise ValueError(f"{folder} was written {kept}. Pass the same. {_WAY_OUT}")
    if bool(found.rendered_at) != bool(wanted.rendered_at):
        how = "with" if found.rendered_at else "without"
        raise ValueError(f"{folder} was written {how} --chat. Pass the same. {_WAY_OUT}")
    is_known = found.tokenizer_fingerprint in (None, wanted.tokenizer_fingerprint)
    if not is_known or found.vocabulary_size != wanted.vocabulary_size:
        others = ", chat template or --reply" * bool(found.rendered_at)
        raise ValueError(f"{folder} has shards from another tokenizer{others}. {_WAY_OUT}")


class _InputHash:
    """Of texts and kept values, however they are cut into batches."""

    def __init__(self) -> None:
        self._texts, self._kept, self._has_kept = hashlib.sha256(), hashlib.sha256(), False

    def add(self, batch: Records) -> Records:
        self._texts.update(b"\xff".join([*batch.texts, b""]))  # that byte is in no UTF-8 text
        self._kept.update(kept_bytes(batch.kept))
        self._has_kept |= bool(batch.kept)
        return batch

    def hexdigest(self) -> str:
        both = self._texts.copy()
        both.update(self._kept.digest() * self._has_kept)
        return both.hexdigest()


@contextmanager
def _written(
    folder: Place,
    manifest: Manifest,
    index: int,
    batches: Iterable[Records],
    encode: RecordsToRows,
    *,
    keep: bool = True,
) -> Iterator[Callable[[], Shard]]:
    """Gives what describes the shard. With `keep`, it takes its place unless the caller raises."""
    digest, kind = _InputHash(), format_of(manifest)
    texts = tokens = 0

    def counted() -> Iterator[Rows]:
        nonlocal texts, tokens
        for rows in encode(map(digest.add, enlarged(batches))):
            texts, tokens = texts + len(rows.splits) - 1, tokens + len(rows.ids)
            yield rows

    paths = kind.paths(folder, index)
    with _staged(folder, index, paths, keep=keep) as partials:
        kind.write(counted(), partials, manifest.columns)
        name, size = paths[-1].name, total_size(partials)
        yield lambda: Shard(name, texts, tokens, size, digest.hexdigest(), hash_of(partials))


@contextmanager
def _staged(
    folder: Place, index: int, paths: list[Place], *, keep: bool = True
) -> Iterator[list[Path]]:
    """Local files to write. With `keep`, they become `paths` unless the caller raises."""
    if isinstance(folder, Url):
        with tempfile.TemporaryDirectory(prefix="keras-tok-") as stage:
            yield (partials := [Path(stage, path.name) for path in paths])
            for partial in partials if keep else ():
                (folder / partial.name).upload(partial)
        return
    partials = [folder / f".writing-{index * len(paths) + n}" for n in range(len(paths))]
    try:
        yield partials
        if keep:
            for partial in partials:
                _sync(partial)
            for partial, path in zip(partials, paths, strict=True):
                partial.replace(path)
            _sync(folder)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Place) -> Iterator[None]:
    if isinstance(folder, Url):  # a store has no locks
        yield
        return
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
def _full_disk_explained(folder: Place) -> Iterator[None]:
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
