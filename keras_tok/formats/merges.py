"""BPE merges from `merges.txt` or a list, as the ids of a `BytePair`."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from keras_tok.formats.vocabularies import VocabularySource, read_vocabulary
from keras_tok.spec import BytePair, Vocabulary
from keras_tok.storage.files import decode, read_bytes, split_lines
from keras_tok.storage.paths import PathLike
from keras_tok.unicode.byte_level import unspell

MergesSource = PathLike | Iterable[str | Sequence[str]]


def byte_pair_model(vocabulary: VocabularySource, merges: MergesSource) -> BytePair:
    tokens = read_vocabulary(vocabulary)
    if isinstance(merges, PathLike):
        return BytePair(tokens, _read_file(merges, tokens))
    if isinstance(merges, bytes | set) or not isinstance(merges, Iterable):
        raise TypeError(f"Merges are a path or a list, not {type(merges).__name__}.")
    return BytePair(tokens, merge_ids(merges, tokens, lambda index: f"merges[{index}]"))


def merge_ids(
    merges: Iterable[Any], tokens: Vocabulary, where: Callable[[int], str], prefix: str = ""
) -> tuple[int, ...]:
    """Each merge is `"left right"` or a pair. `prefix` is what a right part loses in merging."""
    ids = {token: index for index, token in enumerate(tokens)}
    pairs = []
    for index, merge in enumerate(merges):
        if isinstance(merge, str) and (not merge or merge.startswith("#version")):
            continue
        try:
            left, right = merge.split(" ") if isinstance(merge, str) else merge
            ids[left + right[len(prefix) :]]
            pairs.append((ids[left], ids[right]))
        except KeyError as error:
            raise ValueError(
                f"{where(index)}: the merge {merge!r} needs the token {error.args[0]!r}, which the "
                "vocabulary lacks. Is one of the two cut off, or from another tokenizer?"
            ) from None
        except (TypeError, ValueError):
            raise ValueError(
                f"{where(index)}: {merge!r:.60} is not a pair of tokens. Is the file cut off, of "
                "another kind, or saved by an editor that changes spaces?"
            ) from None
    # A repeated merge has the rank of its last mention, as in `tokenizers`.
    return tuple(chain.from_iterable(reversed(dict.fromkeys(reversed(pairs)))))


def _read_file(path: PathLike, tokens: Vocabulary) -> tuple[int, ...]:
    lines = [line.strip(" \t\r") for line in split_lines(decode(read_bytes(path), path))]
    if not any(lines):
        raise ValueError(f"{path} is empty but for blank lines. Download or copy it again.")
    merges = merge_ids(lines, tokens, lambda index: f"{path}, line {index + 1}")
    if orphans := _tokens_without_merge(lines, tokens):
        problem = (
            f"{path} has no merge for {len(orphans):,} tokens of the vocabulary, such as "
            f"{orphans[0]!r}. It seems cut off: download or copy it again. If that is meant, pass "
            "the merges as a list."
        )
        # A few can be words that someone added to the vocabulary by hand.
        if len(orphans) >= 100 or len(orphans) >= max(10, len(merges) // 8):
            raise ValueError(problem)
        warnings.warn(problem, stacklevel=2)
    return merges


def _tokens_without_merge(lines: list[str], tokens: Vocabulary) -> list[str]:
    """The tokens that look like the work of a merge, though no line makes them."""
    known = set(tokens)
    made = {line.replace(" ", "") for line in lines}
    return [
        token
        for token in tokens
        if token not in made
        and token
        and 1 < len(token) <= 256
        and token[0] + token[-1] not in ("<>", "[]")
        and unspell(token) is not None
        and any(token[:cut] in known and token[cut:] in known for cut in range(1, len(token)))
    ]
