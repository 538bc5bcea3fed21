"""Downloads from the Hugging Face hub, through its client and into its cache.

The client's cache cannot tell a file that does not exist from one that was never fetched. So we
keep each commit's list of files beside it, and for each revision the last commit that loaded.
"""

import contextlib
import errno
import json
import posixpath
import re
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import huggingface_hub

from keras_tok.storage.files import Folder
from keras_tok.storage.paths import AnyPath, as_path, sha256_of
from keras_tok.storage.publishing import write_files

_LISTING_VERSION = 2
_REFUSALS = (401, 403, 404, 410)
_DISK_ERRORS = (errno.EROFS, errno.ENOSPC, errno.EDQUOT)
_TIMEOUT_SECONDS = 60
_TRIES, _LONGEST_WAIT_SECONDS = 5, 60
# As huggingface_hub reads it: a revision ends at the next slash, unless it is one of the hub's own.
_ADDRESS = re.compile(
    r"hf://(?:models/)?(\w[\w.-]*(?:/\w[\w.-]*+)?+)/?"
    r"(?:@(refs/convert/\w+|refs/pr/\d+|[^/\s]+))?(?:/(.*))?"
)


class _Listing(NamedTuple):
    commit: str
    files: list[str]
    time: float = 0  # when it was cached


def pinned_file(repository: str, commit: str, name: str, sha256: str) -> Path:
    """Returns a file with this very content. Once it is cached, the network is not touched."""
    for again in (False, True):  # a cached copy may be damaged
        path = _download(repository, commit, name, again=again)
        if (found := sha256_of([path])) == sha256:
            return path
    raise OSError(
        f"{name} from hf://{repository} has the SHA-256 hash {found}, not the pinned {sha256}, "
        "even after a new download. Check the proxy or mirror (HF_ENDPOINT) that serves it."
    )


def is_model(url: str) -> bool:
    """The hub's other kinds of repository are read as any URL is."""
    others = tuple(f"hf://{kind}/" for kind in ("datasets", "spaces", "buckets"))
    return url.startswith("hf://") and not url.startswith(others)


def repository_file(address: str) -> AnyPath:
    """Returns the file `hf://owner/repo@revision/path`, through the cache."""
    repository, revision, name = _parts(address)
    if not name:
        raise IsADirectoryError(f"{address} is a repository. Name its file, or use from_preset.")
    with _commit(repository, revision, name) as listing:
        if name not in listing.files:
            raise FileNotFoundError(f"{address} does not exist. Check its name.")
        return _fetch(repository, listing.commit, name)


@contextlib.contextmanager
def repository_folder(address: str, subfolder: str = ".") -> Iterator[Folder]:
    """Yields the files of `hf://owner/repo@revision/folder`, all from one commit."""
    repository, revision, within = _parts(address)
    inner = posixpath.normpath(posixpath.join(within, subfolder))
    prefix = "" if inner == "." else f"{inner}/"
    with _commit(repository, revision, prefix) as (commit, files, _):
        if inner in files:
            raise ValueError(f"{address} is a file. Pass its folder, or load it with from_file.")
        names = tuple(name.removeprefix(prefix) for name in files if name.startswith(prefix))
        if prefix and not names:
            raise FileNotFoundError(f"{address} has no subfolder {inner!r}. Check its name.")
        label = address if subfolder == "." else f"{address}/{subfolder}"
        yield Folder(label, names, lambda name: _fetch(repository, commit, prefix + name))


def _parts(address: str) -> tuple[str, str, str]:
    """Returns the repository, the revision, and the path within it."""
    if not (match := _ADDRESS.fullmatch(address)) or ".." in address or "--" in match[1]:
        raise ValueError(
            f"{address!r} is not a hub address. Write hf://owner/repo, hf://owner/repo@revision or "
            "hf://owner/repo@revision/folder, with %2F for a slash within the revision."
        )
    return match[1], unquote(match[2] or "main"), (match[3] or "").strip("/")


def _fetch(repository: str, commit: str, name: str) -> AnyPath:
    if _is_gguf(name) and not _cached(repository, commit, name):
        return as_path(f"hf://{repository}@{commit}/{name}")  # of its gigabytes, we read the head
    return _download(repository, commit, name)


def _is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def _cached(repository: str, commit: str, name: str) -> Path | None:
    found = huggingface_hub.try_to_load_from_cache(repository, name, revision=commit)
    return Path(found) if isinstance(found, str) else None


def _download(repository: str, commit: str, name: str, *, again: bool = False) -> Path:
    if not again and (path := _cached(repository, commit, name)):
        return path
    download = huggingface_hub.hf_hub_download
    try:
        return Path(
            _with_retries(download, repository, name, revision=commit, force_download=again)
        )
    # The client's errors have no common base, and vary with its version and its HTTP library.
    except Exception as error:
        raise _failure(
            f"{name} from hf://{repository}" + ", whose cached copy is damaged" * again, error
        ) from error


def _with_retries(request: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Asks again after the status 429, which the hub gives a cluster that starts all at once."""
    for attempt in range(1, _TRIES):
        try:
            return request(*args, **kwargs)
        except Exception as error:
            if _status(error) != 429:
                raise
            asked = _cause(error).response.headers.get("Retry-After", "")
            time.sleep(min(int(asked) if asked.isdecimal() else 2**attempt, _LONGEST_WAIT_SECONDS))
    return request(*args, **kwargs)


@contextlib.contextmanager
def _commit(repository: str, revision: str, path: str) -> Iterator[_Listing]:
    """Yields the commit to read `path` from. Only if the block succeeds is it used offline."""
    key = f"{revision}/{path}" if path else revision
    listing = _stored(repository, revision)
    if listing is None or listing.commit != revision:  # a branch or a tag can move
        try:
            options = {"revision": revision, "timeout": _TIMEOUT_SECONDS}
            info = _with_retries(huggingface_hub.model_info, repository, **options)
        except Exception as error:
            failure = _failure(f"the file list of hf://{repository}@{revision}", error)
            listing = _offline(repository, revision, path, _stored(repository, key) or listing)
            if listing is None or _status(error) in _REFUSALS:  # then the cache is out of date
                raise failure from error
            if not _settings().HF_HUB_OFFLINE:
                warnings.warn(f"{failure} Using the cached commit {listing.commit}.", stacklevel=2)
        else:
            listing = _Listing(str(info.sha), [file.rfilename for file in info.siblings or []])
            _store(repository, listing.commit, listing)
    yield listing
    if not listing.time:
        _store(repository, key, listing)


def _settings() -> Any:
    from huggingface_hub import constants  # late, since importing it reads the environment

    return constants


def _listing_path(repository: str, key: str) -> Path:
    name = f"{quote(key, safe='')}.json"
    return Path(_settings().HF_HUB_CACHE, ".keras_tok", repository.replace("/", "--"), name)


def _store(repository: str, key: str, listing: _Listing) -> None:
    path = _listing_path(repository, key)
    document = {"format_version": _LISTING_VERSION, "commit": listing.commit}
    with contextlib.suppress(OSError):  # a read-only cache still serves
        write_files(path.parent, {path.name: json.dumps(document | {"files": listing.files})})


def _stored(repository: str, key: str) -> _Listing | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((path := _listing_path(repository, key)).read_bytes())
        if stored["format_version"] == _LISTING_VERSION:
            return _Listing(str(stored["commit"]), list(stored["files"]), path.stat().st_mtime)
    return None


def _offline(repository: str, revision: str, path: str, ours: _Listing | None) -> _Listing | None:
    """Returns the last commit that we loaded, or a later one that another library left whole."""
    try:
        options: Any = {"revision": revision, "local_files_only": True, "allow_patterns": []}
        folder = Path(huggingface_hub.snapshot_download(repository, **options))
    except OSError:
        return ours
    files = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    names = {name.removeprefix(path) for name in files if name.startswith(path)}
    theirs = _Listing(folder.name, files, folder.stat().st_mtime)
    if ours and ours.commit != theirs.commit and ours.time >= theirs.time:
        return ours
    if path in files or "keras_tok.json" in names or any(map(_is_gguf, names)):
        return theirs  # one file holds the whole tokenizer
    if listed := _stored(repository, theirs.commit):  # our own download of it may have failed
        return ours or listed

    def is_known(name: str) -> bool:  # to be there, or not to exist
        return bool(huggingface_hub.try_to_load_from_cache(repository, path + name, None, revision))

    # transformers asks for both, and they decide the ids. keras-hub's folders have no such config.
    has_config = is_known("tokenizer_config.json") or "metadata.json" in names
    return theirs if is_known("tokenizer.json") and has_config else ours


def _cause(error: BaseException) -> Any:
    """The client wraps the real cause in a general message about the connection."""
    wraps = type(error).__name__ == "LocalEntryNotFoundError"
    return error.__cause__ if wraps and error.__cause__ else error


def _status(error: BaseException) -> int | None:
    return getattr(getattr(_cause(error), "response", None), "status_code", None)


def _failure(what: str, error: BaseException) -> OSError:
    cause = _cause(error)
    if _status(error) in _REFUSALS:
        advice = "Check the name and the revision; a private or gated repository needs HF_TOKEN."
    elif _status(error) == 429:
        advice = "The hub limits how often it is asked. Wait, or set HF_TOKEN for a higher limit."
    elif isinstance(cause, PermissionError) or getattr(cause, "errno", None) in _DISK_ERRORS:
        advice = "The hub's cache cannot be written to. Set HF_HUB_CACHE to another folder."
    else:
        advice = "Check the connection and HF_HUB_OFFLINE, or pass a folder with the files."
    summary = str(cause).strip().partition("\n")[0][:200]
    return OSError(f"Could not download {what} ({summary}). {advice}")
