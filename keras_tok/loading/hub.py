"""Downloads from the Hugging Face hub, through its client and into its cache."""

import contextlib
import hashlib
import json
import re
from pathlib import Path
from urllib.parse import quote

from keras_tok.formats.files import write_atomically

_LISTING_VERSION = 1
_TIMEOUT_SECONDS = 60
_ADDRESS = re.compile(r"hf://(\w[\w.-]*(?:/\w[\w.-]*)?)/?(?:@(\S+))?")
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


class Repository:
    """The files of `hf://owner/repo@revision`, all from one commit."""

    def __init__(self, address: str) -> None:
        if not (match := _ADDRESS.fullmatch(address)) or ".." in address or "--" in match[1]:
            raise ValueError(
                f"{address!r} is not a hub address. Write hf://owner/repo or hf://owner/repo@revision."
            )
        self._repository = match[1]
        self._commit, self.names = _listing(match[1], match[2] or "main")

    def find(self, name: str) -> Path | None:
        return _download(self._repository, self._commit, name) if name in self.names else None


def _download(repository: str, commit: str, name: str, *, again: bool = False) -> Path:
    import huggingface_hub

    if not again:
        cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=commit)
        if isinstance(cached, str):
            return Path(cached)
    try:
        return Path(
            huggingface_hub.hf_hub_download(repository, name, revision=commit, force_download=again)
        )
    # The client's errors have no common base, and vary with its version and its HTTP library.
    except Exception as error:
        raise _failure(f"download {name} from hf://{repository}", error) from error


def _listing(repository: str, revision: str) -> tuple[str, list[str]]:
    """The commit and its top-level files.

    The list is kept for use offline. The hub's cache alone cannot tell a file that does not exist
    from one that was never fetched, and passing over a `tokenizer.json` would change the ids.
    """
    import huggingface_hub
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, ".keras_tok", repository.replace("/", "--"))
    path = folder / f"{quote(revision, safe='')}.json"
    kept = _kept_listing(path)
    if kept and _COMMIT.fullmatch(revision):
        return kept
    try:
        info = huggingface_hub.model_info(repository, revision=revision, timeout=_TIMEOUT_SECONDS)
    except Exception as error:
        if kept:
            return kept
        raise _failure(f"download the file list of hf://{repository}@{revision}", error) from error
    commit = str(info.sha)
    names = [file.rfilename for file in info.siblings or [] if "/" not in file.rfilename]
    listing = {"format_version": _LISTING_VERSION, "commit": commit, "files": names}
    with contextlib.suppress(OSError):  # a read-only cache still serves
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(listing).encode())
    return commit, names


def _kept_listing(path: Path) -> tuple[str, list[str]] | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        listing = json.loads(path.read_bytes())
        if listing["format_version"] == _LISTING_VERSION:
            return str(listing["commit"]), list(listing["files"])
    return None


def _failure(action: str, error: BaseException) -> OSError:
    # The client wraps the real cause in a general message about the connection.
    cause = error.__cause__ if type(error).__name__ == "LocalEntryNotFoundError" else None
    cause = cause or error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    advice = (
        "Check the name and the revision; a private or gated repository needs HF_TOKEN."
        if status in (401, 403, 404)
        else "Check the connection and HF_HUB_OFFLINE, or pass a folder with the files."
    )
    summary = str(cause).strip().partition("\n")[0][:200]
    return OSError(f"Could not {action} ({summary}). {advice}")


def _sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
