"""Writes a folder of shards, so that a run can be killed at any moment and then resumed.

A shard is published whole, and counts once the manifest lists it. A later run reads the input
again, checks that the listed shards came from it, and goes on after them.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_tok.corpus.batches import Cursor, Records, enlarged
from keras_tok.formats.saved import fingerprint
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.shards.jsonl import kept_bytes
from keras_tok.shards.manifest import MANIFEST, IdBatch, Manifest, Shard, read_manifest, total_size
from keras_tok.shards.parquet import misfits
from keras_tok.shards.reading import FORMATS
from keras_tok.storage.paths import AnyPath, names_in, sha256_of
from keras_tok.storage.publishing import STAGE_PREFIX, output_folder, remove, staged

Encode = Callable[[Iterable[Records]], Iterator[IdBatch]]

_WAY_OUT = "Choose another --output, or empty this one to start again."


def new_manifest(
    kind: str, tokenizer: Tokenizer, columns: list[str], chat_rules: list[Any], time: str | None
) -> Manifest:
    """`chat_rules` is JSON data, of all beside the tokenizer that decides the ids and the mask."""
    engine = engine_of(tokenizer)
    described = fingerprint(engine.spec)
    if not engine.options.special_tokens_in_strings:
        described = hashlib.sha256(f"{described} with plain special tokens".encode()).hexdigest()
    if chat_rules:
        described = hashlib.sha256(json.dumps([described, *chat_rules]).encode()).hexdigest()
    return Manifest(kind, described, tokenizer.vocabulary_size(), columns=columns, rendered_at=time)


def write_shards(
    output: str, batches: Iterable[Records], wanted: Manifest, encode: Encode, shard_bytes: int
) -> Manifest:
    folder, source = output_folder(output), Cursor(batches)
    with ExitStack() as stack:
        if isinstance(folder, Path):  # a store has no locks
            _lock(folder, stack)
        manifest = _resumed(folder, wanted, source, encode)
        _add_shards(folder, manifest, source, shard_bytes, encode)
        if manifest.format == "parquet" and manifest.columns:
            _make_alike(folder, manifest)
        manifest.complete = True
        manifest.save(folder)
    return manifest


def _add_shards(
    folder: AnyPath, manifest: Manifest, source: Cursor, shard_bytes: int, encode: Encode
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


def _make_alike(folder: AnyPath, manifest: Manifest) -> None:
    """A run killed in here leaves a shard with another hash, which the next one makes anew."""
    shards = [manifest.paths(folder, index) for index in range(len(manifest.shards))]
    for index, rewrite in misfits(shards).items():
        with staged(folder) as stage:
            rewrite(partials := [stage / path.name for path in shards[index]])
            facts = total_size(partials), sha256_of(partials)
        manifest.shards[index] = replace(manifest.shards[index], bytes=facts[0], sha256=facts[1])
        manifest.save(folder)


def _resumed(folder: AnyPath, wanted: Manifest, source: Cursor, encode: Encode) -> Manifest:
    """The folder's manifest, with each shard that it lists in place. Their texts are used up.

    A shard is replaced only once its own texts have shown that the input is the same.
    """
    if not (folder / MANIFEST).exists():
        if any(name.startswith("shard-") for name in names_in(folder)):
            raise FileExistsError(f"{folder} has shards but no {MANIFEST}. {_WAY_OUT}")
        return wanted
    found = read_manifest(folder)
    kept = f"with --keep {' '.join(found.columns)}" if found.columns else "without --keep"
    is_chat, rules = bool(found.rendered_at), ", chat template or --reply" * bool(found.rendered_at)
    is_known = found.tokenizer_fingerprint in (None, wanted.tokenizer_fingerprint)
    is_known &= found.vocabulary_size == wanted.vocabulary_size
    for is_same, difference in (
        (found.format == wanted.format, f"has shards in the format {found.format}"),
        (found.columns == wanted.columns, f"was written {kept}"),
        (is_chat == bool(wanted.rendered_at), f"was written with{'out' * (not is_chat)} --chat"),
        (is_known, f"has shards from another tokenizer{rules}"),
    ):
        if not is_same:
            raise ValueError(f"{folder} {difference}. Pass the same. {_WAY_OUT}")
    for index, shard in enumerate(found.shards):
        paths, batches = found.paths(folder, index), list(source.texts(shard.texts))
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
                was = sha256_of(paths) if is_whole else again.sha256
                is_same = (was, shard.bytes) == (again.sha256, again.bytes)
                if found.tokenizer_fingerprint is None and not is_same:
                    raise ValueError(f"{folder} has shards from another tokenizer. {_WAY_OUT}")
                found.shards[index] = again
    found.tokenizer_fingerprint = wanted.tokenizer_fingerprint
    # A run that was killed may have left the shard that the manifest does not list yet.
    unlisted = [path.name for path in found.paths(folder, len(found.shards))]
    for name in names_in(folder):
        if name in unlisted or name.startswith(STAGE_PREFIX):
            remove(folder / name)
    return found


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
    folder: AnyPath,
    manifest: Manifest,
    index: int,
    batches: Iterable[Records],
    encode: Encode,
    keep: bool = True,
) -> Iterator[Callable[[], Shard]]:
    """Writes a shard, and yields what describes it. A kept one is published after the block."""
    digest, kind = _InputHash(), FORMATS[manifest.format]
    texts = tokens = 0

    def counted() -> Iterator[IdBatch]:
        nonlocal texts, tokens
        for rows in encode(map(digest.add, enlarged(batches))):
            texts, tokens = texts + len(rows.splits) - 1, tokens + len(rows.ids)
            yield rows

    paths = manifest.paths(folder, index)
    with staged(folder, last=paths[-1].name) as stage:
        partials = [stage / path.name for path in paths]
        kind.write(counted(), partials, manifest.columns)
        name, size = paths[-1].name, total_size(partials)
        yield lambda: Shard(name, texts, tokens, size, digest.hexdigest(), sha256_of(partials))
        for path in () if keep else partials:
            path.unlink()


def _lock(folder: Path, stack: ExitStack) -> None:
    """Until the stack closes."""
    stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise FileExistsError(
            f"Another run is writing to {folder}. Wait for it, or choose another --output."
        ) from None
    except OSError:  # some network file systems have no locks
        pass
