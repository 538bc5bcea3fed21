"""Downloads from the Hugging Face hub, through its client and into its cache."""

import contextlib
import errno
import hashlib
import json
import posixpath
import re
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from keras_tok.storage.files import Place, place
from keras_tok.storage.folder import Folder
from keras_tok.storage.writing import write_atomically

_LISTING_VERSION = 2
_REFUSALS = (401, 403, 404, 410)
_DISK_ERRORS = (errno.EROFS, errno.ENOSPC, errno.EDQUOT)
_CONFIGS = ("tokenizer_config.json", "config.json")
_TIMEOUT_SECONDS = 60
_TRIES, _LONGEST_WAIT_SECONDS = 5, 60
# As huggingface_hub reads it: a revision ends at the next slash, unless it is one of the hub's own.
_ADDRESS = re.compile(
    r"hf://(?:models/)?(\w[\w.-]*(?:/\w[\w.-]*+)?+)/?"
    r"(?:@(refs/convert/\w+|refs/pr/\d+|[^/\s]+))?(?:/(.*))?"
)
_COMMIT = re.compile(r"[0-9a-f]{40}")


def pinned_file(repository: str, commit: str, name: str, sha256: str) -> Path:
    """A file with this very content. Once it is cached, the network is not touched."""
    path = _download(repository, commit, name)
    if _sha256(path) == sha256:
        return path
    try:
        path = _download(repository, commit, name, again=True)
    except OSError as error:
        raise OSError(
            f"{path} does not have its pinned SHA-256 hash, so the cached copy is damaged. {error}"
        ) from error
    if (found := _sha256(path)) != sha256:
        raise OSError(
            f"{name} from hf://{repository} has the SHA-256 hash {found}, not the pinned {sha256}, "
            "even after a new download. Check the proxy or mirror (HF_ENDPOINT) that serves it."
        )
    return path


class _Listing(NamedTuple):
    commit: str
    names: list[str]


def is_model(url: str) -> bool:
    """The hub's other kinds of repository are read as any URL is."""
    others = tuple(f"hf://{kind}/" for kind in ("datasets", "spaces", "buckets"))
    return url.startswith("hf://") and not url.startswith(others)


def repository_file(address: str) -> Place:
    """The file `hf://owner/repo@revision/path`, through the cache."""
    if not _parts(address)[2]:
        raise IsADirectoryError(
            f"{address} is a repository. Name a file in it, or use from_preset."
        )
    folder, _, name = address.rpartition("/")
    return repository_folder(folder).required(name)


def _parts(address: str) -> tuple[str, str, str]:
    """The repository, the revision, and the path within it."""
    if not (match := _ADDRESS.fullmatch(address)) or ".." in address or "--" in match[1]:
        raise ValueError(
            f"{address!r} is not a hub address. Write hf://owner/repo, hf://owner/repo@revision or "
            "hf://owner/repo@revision/folder, with %2F for a slash within the revision."
        )
    return match[1], unquote(match[2] or "main"), (match[3] or "").strip("/")


def repository_folder(address: str, subfolder: str = ".") -> Folder:
    """The files of `hf://owner/repo@revision/folder`, all from one commit."""
    repository, revision, within = _parts(address)
    inner = posixpath.normpath(posixpath.join(within, subfolder))
    prefix = "" if inner == "." else f"{inner}/"
    commit, names = _listing(repository, revision, prefix)
    if inner in names:
        raise ValueError(f"{address} is a file. Pass its folder, or load it with from_file.")
    names = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
    if prefix and not names:
        raise FileNotFoundError(f"{address} has no subfolder {inner!r}. Check its name.")

    def fetch(name: str) -> Place:
        if name.lower().endswith(".gguf"):  # gigabytes, of which only the head is read
            return place(f"hf://{repository}@{commit}/{prefix}{name}")
        return _download(repository, commit, prefix + name)

    return Folder(f"{address}/{subfolder}" if subfolder != "." else address, tuple(names), fetch)


def _download(repository: str, commit: str, name: str, *, again: bool = False) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name, revision=commit)
    if isinstance(cached, str) and not again:
        return Path(cached)
    try:
        return Path(
            _patiently(hf_hub_download, repository, name, revision=commit, force_download=again)
        )
    # The client's errors have no common base, and vary with its version and its HTTP library.
    except Exception as error:
        raise _failure(f"download {name} from hf://{repository}", error) from error


def _patiently(request: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Asks again after the status 429, which the hub gives a cluster that starts all at once."""
    for attempt in range(1, _TRIES):
        try:
            return request(*args, **kwargs)
        except Exception as error:
            if _status(error) != 429:
                raise
            asked = _cause(error).response.headers.get("Retry-After", "")  # type: ignore[attr-defined]
            time.sleep(min(int(asked) if asked.isdecimal() else 2**attempt, _LONGEST_WAIT_SECONDS))
    return request(*args, **kwargs)


def _listing(repository: str, revision: str, prefix: str) -> _Listing:
    """The commit and its files: from the hub or, if that cannot be reached, from the cache."""
    import huggingface_hub

    if _COMMIT.fullmatch(revision) and (kept := _kept_listing(repository, revision, prefix)):
        return kept
    try:
        info = _patiently(
            huggingface_hub.model_info, repository, revision=revision, timeout=_TIMEOUT_SECONDS
        )
    except Exception as error:
        failure = _failure(f"download the file list of hf://{repository}@{revision}", error)
        if _status(error) in _REFUSALS:  # the hub answered, so what the cache has is out of date
            raise failure from error
        if (listing := _offline_listing(repository, revision, prefix)) is None:
            raise failure from error
        if not huggingface_hub.constants.HF_HUB_OFFLINE:
            warnings.warn(f"{failure} Using the cached commit {listing.commit}.", stacklevel=2)
        return listing
    listing = _Listing(str(info.sha), [file.rfilename for file in info.siblings or []])
    document = {"format_version": _LISTING_VERSION, "commit": info.sha, "files": listing.names}
    with contextlib.suppress(OSError):  # a read-only cache still serves
        for name in (revision, listing.commit):
            path = _listing_path(repository, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(document).encode())
    return listing


def _cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def _listing_path(repository: str, revision: str) -> Path:
    name = f"{quote(revision, safe='')}.json"
    return _cache() / ".keras_tok" / repository.replace("/", "--") / name


def _kept_listing(repository: str, revision: str, prefix: str) -> _Listing | None:
    """The hub's cache cannot tell a file that does not exist from one that was never fetched."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(_listing_path(repository, revision).read_bytes())
        names = list(kept["files"])
        # Version 1 lists only the top level, which is not enough where the files lie deeper.
        top_is_enough = not prefix and "metadata.json" not in names
        if kept["format_version"] == _LISTING_VERSION or (
            kept["format_version"] == 1 and top_is_enough
        ):
            return _Listing(str(kept["commit"]), names)
    return None


def _offline_listing(repository: str, revision: str, prefix: str) -> _Listing | None:
    """Our own list, unless another library has fetched the revision since."""
    root = _cache() / f"models--{repository.replace('/', '--')}"
    kept, reference = _kept_listing(repository, revision, prefix), root / "refs" / revision
    commit = reference.read_text().strip() if reference.is_file() else revision
    if kept and (
        not reference.is_file()
        or kept.commit == commit
        or reference.stat().st_mtime <= _listing_path(repository, revision).stat().st_mtime
    ):
        return kept
    snapshot = root / "snapshots" / commit
    names = [
        path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file()
    ]

    def is_known(name: str) -> bool:
        return prefix + name in names or (root / ".no_exist" / commit / prefix / name).exists()

    # Passing over a `tokenizer.json` would change the ids. transformers fetches it if there is
    # one, and a config with it. A preset fetches neither.
    if not any(map(is_known, ("keras_tok.json", "tokenizer.json", *_CONFIGS))):
        return kept
    unknown = [name for name in ("tokenizer.json", _CONFIGS[0]) if not is_known(name)]
    if unknown and prefix + "keras_tok.json" not in names:
        warnings.warn(
            f"The cache has no {unknown[0]} of hf://{repository}, and cannot tell whether there is "
            "one. If there is, the ids may differ: load it once with a connection.",
            stacklevel=2,
        )
    return _Listing(commit, names)


def _cause(error: BaseException) -> BaseException:
    """The client wraps the real cause in a general message about the connection."""
    wraps = type(error).__name__ == "LocalEntryNotFoundError"
    return error.__cause__ if wraps and error.__cause__ else error


def _status(error: BaseException) -> int | None:
    return getattr(getattr(_cause(error), "response", None), "status_code", None)


def _failure(action: str, error: BaseException) -> OSError:
    cause = _cause(error)
    if _status(error) in _REFUSALS:
        advice = "Check the name and the revision; a private or gated repository needs HF_TOKEN."
    elif _status(error) == 429:
        advice = "The hub limits how often it is asked. Wait, or set HF_TOKEN for a higher limit."
    elif isinstance(cause, PermissionError) or getattr(cause, "errno", None) in _DISK_ERRORS:
        advice = f"The cache, {_cache()}, cannot be written to. Set HF_HUB_CACHE to another folder."
    else:
        advice = "Check the connection and HF_HUB_OFFLINE, or pass a folder with the files."
    summary = str(cause).strip().partition("\n")[0][:200]
    return OSError(f"Could not {action} ({summary}). {advice}")


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
