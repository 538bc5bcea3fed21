"""SentencePiece training, on an even sample of the corpus that has a stated size."""

import heapq
import io
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from keras_tok.options import one_of, share, switch, whole_number
from keras_tok.spec import Bytes, Spec
from keras_tok.spec.vocabulary import with_added_tokens
from keras_tok.training.corpus import Job, no_text

SENTENCEPIECE_OPTIONS = ("model_type", "character_coverage", "byte_fallback", "sample_bytes")

_MODEL_TYPES = ("unigram", "bpe", "word", "char")
_ROLES = {"unk": "<unk>", "bos": "<s>", "eos": "</s>", "pad": "<pad>"}
_PASSAGE_BYTES = 4000  # the trainer skips anything longer than 4192
_COVERAGES = (1.0, 0.99999, 0.9999, 0.9995)  # the last is the trainer's own default
_THREADS = 8  # fixed, since the order of its sums depends on the number


def sentence_pieces(
    job: Job,
    symbols: tuple[str, ...],
    family: Spec | None = None,
    *,
    model_type: str = "unigram",
    character_coverage: float | None = None,
    byte_fallback: bool = False,
    sample_bytes: int = 32 * 2**20,
) -> bytes:
    """A proto that begins with `symbols`.

    `family` has a family's cleaning, those symbols, and the tokens that it adds beyond the proto.
    Its layer will find all of these in text, so they are cut out of what is learned from.
    """
    one_of("model_type", model_type, _MODEL_TYPES)
    switch("byte_fallback", byte_fallback)
    whole_number("sample_bytes", sample_bytes, least=_PASSAGE_BYTES, most=None)
    if character_coverage is not None and share("character_coverage", character_coverage) < 0.98:
        raise ValueError(f"`character_coverage` is {character_coverage}. Pass at least 0.98.")
    reserved = list(family.token_ids) if family else []
    outside = set(reserved) - set(symbols)
    spec = Spec(Bytes(), family.normalizers if family else ())
    spec = with_added_tokens(spec, [*reserved, *job.special_tokens])
    extra = (token.content for token in job.special_tokens if token.content not in outside)
    symbols = tuple(dict.fromkeys([*symbols, *extra]))
    passages = _sample(job, spec, sample_bytes)
    if not passages:
        raise no_text()

    # A size that cannot even hold the symbols is raised to one whose error names the real minimum.
    size = max(job.vocabulary_size - len(outside), len(symbols) + 256 * byte_fallback + 1)
    if sys.stderr.isatty():  # the trainer reports no progress
        print(f"Learning from {sum(map(len, passages)) / 1e6:.1f} MB", file=sys.stderr)
    # Every character gets a token if the size has room, unless bytes can spell it.
    coverages = [character_coverage] if character_coverage else _COVERAGES[-1 * byte_fallback :]
    for coverage in coverages:
        try:
            proto = _train(
                passages,
                symbols,
                vocab_size=min(size, 2**24),
                model_type=model_type,
                character_coverage=coverage,
                byte_fallback=byte_fallback,
                hard_vocab_limit=not job.size_is_cap,
            )
            break
        except RuntimeError as error:
            if coverage == coverages[-1] or "smaller than required_chars" not in str(error):
                raise _explained(error, job, len(outside)) from None
    if size + len(outside) > job.vocabulary_size:
        raise job.too_small(size + len(outside))
    return proto


def _train(passages: list[bytes], symbols: tuple[str, ...], **settings: Any) -> bytes:
    from sentencepiece import SentencePieceTrainer

    for role, name in _ROLES.items():
        settings[f"{role}_id"] = symbols.index(name) if name in symbols else -1
    proto = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(passages),
        model_writer=proto,
        control_symbols=[name for name in symbols if name not in _ROLES.values()],
        num_threads=_THREADS,
        minloglevel=2,
        **settings,
    )
    return proto.getvalue()


def _sample(job: Job, spec: Spec, budget: int) -> list[bytes]:
    """Returns a reservoir sample of at most `budget` bytes, in the corpus's order."""
    priorities = random.Random(0)
    kept: list[tuple[float, int, bytes]] = []
    size, characters = 0, set[str]()
    for index, passage in enumerate(_passages(job, spec)):
        characters.update(passage.decode())
        heapq.heappush(kept, (priorities.random(), index, passage))
        size += len(passage)
        while size > budget:
            size -= len(heapq.heappop(kept)[2])
    sample = [passage for _, _, passage in sorted(kept, key=lambda entry: entry[1])]
    # The characters that it misses are added, and those too rare for the trainer's float32 share.
    counts, unseen = Counter(b"".join(sample).decode()), size // 2**23
    rare = " ".join(sorted(each for each in characters if counts[each] <= unseen))
    return sample + [part for part in _cut(rare.encode()) if part.strip()] * (unseen + 1)


def _passages(job: Job, spec: Spec) -> Iterator[bytes]:
    for segments, counts in job.corpus.words(spec):
        for segment, count in zip(segments, counts, strict=True):
            for passage in _cut(segment):
                if passage.strip():
                    yield from [passage] * count


def _cut(text: bytes) -> Iterator[bytes]:
    """Pieces short enough for the trainer, cut at a space or else between two characters."""
    start = 0
    while len(text) - start > _PASSAGE_BYTES:
        end = text.rfind(b" ", start + 1, start + _PASSAGE_BYTES)
        if end < 0:
            end = start + _PASSAGE_BYTES
            while text[end] & 0xC0 == 0x80:
                end -= 1
        yield text[start:end]
        start = end
    yield text[start:]


def _explained(error: RuntimeError, job: Job, outside: int) -> ValueError:
    if match := re.search(r"set it to a value <= (\d+)", str(error)):
        return job.too_large(int(match[1]) + outside)
    if match := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
        return job.too_small(int(match[1]) + outside)
    if re.search(r"(sentences_|required_chars_)\.empty", str(error)):
        return no_text()
    return ValueError(f"sentencepiece could not train on this data: {error}")
