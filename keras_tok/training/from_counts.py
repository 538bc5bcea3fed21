"""The trainers that need only each word's count, so their memory follows the distinct words."""

import itertools
import json
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from keras_tok.spec import ByteLevel, BytePair, Spec, WordPiece
from keras_tok.spec.vocabulary import with_added_tokens
from keras_tok.training.corpus import Job, no_text
from keras_tok.unicode.byte_level import BYTE_CHARACTERS, BYTE_TOKENS, UTF8_BYTES

# A merge rewrites every word that holds its pair, so one huge word would make training quadratic.
_LONGEST_WORD = 1000
_REPLAY_CHARACTERS = 2**14


def words(job: Job, blank: Spec) -> list[str]:
    """The special tokens, then the words by falling count. A tie goes to the one seen first."""
    first, counts = _count(job, blank)
    if job.vocabulary_size <= len(first):
        raise job.too_small(len(first) + 1, "the special tokens and one word")
    tokens = list(dict.fromkeys([*first, *(word for word, _ in counts.most_common())]))
    job.check_filled(len(tokens))
    return tokens[: job.vocabulary_size]


def word_pieces(job: Job, blank: Spec) -> list[str]:
    assert isinstance(model := blank.model, WordPiece)
    import_trainers()
    first, counts = _count(job, blank)
    longest = min(model.max_chars_per_word or _LONGEST_WORD, _LONGEST_WORD)
    usable = {word: count for word, count in counts.items() if len(word) <= longest}
    # The trainer breaks ties by id, and would number the `##` characters in hash order. Given the
    # whole alphabet up front, it repeats.
    alphabet = sorted(set("".join(counts)))
    inner = sorted(set("".join(word[1:] for word in usable)))
    start = [*first, *alphabet, *(model.continuing_prefix + character for character in inner)]
    return merged(job, usable, start, model.continuing_prefix)[0]


def byte_pairs(
    job: Job, blank: Spec, like: BytePair | None = None
) -> tuple[list[str], list[list[str]]]:
    """Returns tokens and merges. `like` gives the affixes, and whether bytes are the fallback."""
    import_trainers()
    like, by_byte = like or BytePair((), ()), ByteLevel() in blank.splitters
    first = list(map(str, with_added_tokens(blank, job.special_tokens).vocabulary))
    job.check_room([*first, *BYTE_CHARACTERS * by_byte])  # before any reading
    counts = short_words(job, blank)
    alphabet = sorted(BYTE_CHARACTERS if by_byte else set("".join(counts)))
    if like.byte_fallback and not by_byte:  # only those that some text can need
        first += [BYTE_TOKENS[b] for b in UTF8_BYTES if b >= 0x80 or chr(b) not in alphabet]
    prefix, suffix = like.continuing_prefix, like.end_of_word_suffix
    affixes = dict.fromkeys((before, after) for after in ("", suffix) for before in ("", prefix))
    start = [before + character + after for before, after in affixes for character in alphabet]
    return merged(job, counts, first + start, prefix, suffix)


def short_words(job: Job, blank: Spec) -> Counter[str]:
    """Each word's count, with the very long ones cut into parts."""
    counts: Counter[str] = Counter()
    for word, count in _count(job, blank)[1].items():
        for offset in range(0, len(word), _LONGEST_WORD):
            counts[word[offset : offset + _LONGEST_WORD]] += count
    return counts


def _count(job: Job, blank: Spec) -> tuple[list[str], Counter[str]]:
    spec = with_added_tokens(blank, job.special_tokens)
    counts: dict[bytes, int] = {}
    for distinct, numbers in job.corpus.words(spec):
        for word, number in zip(distinct, numbers, strict=True):
            counts[word] = counts.get(word, 0) + number
    if not counts:
        raise no_text()
    decoded = Counter({word.decode(): count for word, count in counts.items()})
    return list(map(str, spec.vocabulary)), decoded


def merged(
    job: Job, counts: dict[str, int], start: list[str], prefix: str = "", suffix: str = ""
) -> tuple[list[str], list[list[str]]]:
    """Grows the vocabulary `start` to its size, by joining the commonest pair again and again."""
    job.check_room(start)
    # The trainer reserves memory for the size that it is given, and each merge uses up a character.
    size = min(job.vocabulary_size, len(start) + sum(map(len, counts)))
    trainer = import_trainers().trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=list(dict.fromkeys(start)),
        show_progress=sys.stderr.isatty(),
        **({"continuing_subword_prefix": prefix} if prefix else {}),
        **({"end_of_word_suffix": suffix} if suffix else {}),
    )
    model = _learned("BPE", trainer, counts)
    job.check_filled(len(model["vocab"]))
    return sorted(model["vocab"], key=model["vocab"].get), model["merges"]


def scored_pieces(job: Job, counts: dict[str, int], start: list[str]) -> dict[str, float]:
    """A Unigram model's tokens with their scores, after those of `start`."""
    job.check_room([*start, *set("".join(counts))])
    trainer = import_trainers().trainers.UnigramTrainer(
        vocab_size=min(job.vocabulary_size, 2**24),
        special_tokens=start,
        show_progress=sys.stderr.isatty(),
    )
    learned = dict(_learned("Unigram", trainer, counts)["vocab"])
    job.check_filled(len(learned))
    return dict.fromkeys(start, 0.0) | learned


def _learned(kind: str, trainer: Any, counts: dict[str, int]) -> dict[str, Any]:
    tokenizers, alphabet = import_trainers(), set("".join(counts))
    gap = next(c for c in map(chr, itertools.count(ord(" "))) if c not in alphabet)
    learner = tokenizers.Tokenizer(getattr(tokenizers.models, kind)())
    learner.pre_tokenizer = tokenizers.pre_tokenizers.CharDelimiterSplit(gap)
    learner.train_from_iterator(_replay(counts, gap), trainer)
    return json.loads(learner.to_str())["model"]


def _replay(counts: dict[str, int], gap: str) -> Iterator[str]:
    """Each word as often as it was seen, since the trainer takes text and not counts."""
    parts: list[str] = []
    size = 0
    for word, count in counts.items():
        most = _REPLAY_CHARACTERS // len(word)
        for done in range(0, count, most):
            parts.append((word + gap) * min(most, count - done))
            size += len(parts[-1])
            if size >= _REPLAY_CHARACTERS:
                yield "".join(parts)
                parts, size = [], 0
    yield "".join(parts)


def import_trainers() -> Any:
    try:
        import tokenizers
    except ImportError:
        raise ImportError(
            "Training WordPiece and BPE uses the `tokenizers` trainer, which is not installed. "
            "Run: pip install 'keras-tok[train]'"
        ) from None
    if not hasattr(getattr(tokenizers, "trainers", None), "BpeTrainer"):
        raise ImportError(
            f"Training WordPiece and BPE needs `tokenizers` 0.x, and {tokenizers.__version__} has "
            "no trainers. Run: pip install 'tokenizers>=0.23,<1'"
        )
    return tokenizers
