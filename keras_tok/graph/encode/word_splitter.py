"""The stages before the model: added tokens, normalizers, normalised ones, pre-tokenizers."""

from collections.abc import Callable, Iterable
from functools import partial

import tensorflow as tf

from keras_tok import spec
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.added_tokens import AddedTokens
from keras_tok.graph.encode.input_checks import MAX_BATCH_BYTES, checked_texts
from keras_tok.graph.encode.normalizers.compiler import all_to, fused, normalizer_steps
from keras_tok.graph.encode.pre_tokenizers.characters import split_at_spaces
from keras_tok.graph.encode.pre_tokenizers.compiler import leading_map, pre_tokenizer_steps
from keras_tok.graph.tensors.indexing import one_each_splits, positions, row_ids, splits_of
from keras_tok.graph.tensors.light_ops import gather
from keras_tok.graph.tensors.texts import Step, Texts, byte_splits, non_empty, run_steps
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.graph.tensors.words import Words
from keras_tok.spec import Added, Spec


def normalized_contents(description: Spec) -> dict[int, str]:
    """The text that each added token with `normalized=True` is matched as, by id."""
    chosen = [added for added in description.added if added.in_text and added.token.normalized]
    contents = [added.token.content for added in chosen]
    if chosen and description.normalizers:
        with tf.init_scope():
            steps = normalizer_steps(description.normalizers)
            strings = run_steps(steps, Texts(tf.constant(contents))).strings
            contents = [content.decode() for content in strings.numpy()]
    return {added.id: content for added, content in zip(chosen, contents, strict=True)}


class WordSplitter(tf.Module):
    """With `by_byte`, words stay bytes where the Spec spells them with printable characters."""

    def __init__(
        self, description: Spec, *, by_byte: bool = False, specials_as_text: bool = False
    ) -> None:
        in_text = [added for added in description.added if added.in_text]
        contents = normalized_contents(description)
        raw = ((added.token.content, added) for added in in_text if not added.token.normalized)
        normalized = ((contents[added.id], added) for added in in_text if added.token.normalized)
        self.raw_tokens = _matcher(raw, description, specials_as_text)
        self.normalized_tokens = _matcher(normalized, description, specials_as_text)
        splitters = description.splitters
        # "first" asks where a word was in its row, which only the alignments know.
        self.needs_alignments = any(getattr(step, "prepend", "") == "first" for step in splitters)
        steps = normalizer_steps(description.normalizers, asks_for_first=self.needs_alignments)
        spacing, replaced = leading_map(splitters)
        self.spacing: tuple[Step, ...] = (spacing,) if spacing else ()
        # Work may move between the normalizers and what follows, unless tokens are matched there.
        if self.normalized_tokens is None:
            if _collapses_spaces_twice(description):
                rest = normalizer_steps(description.normalizers[1:])
                steps = [all_to("python_whitespace", " "), *rest]
            steps, self.spacing = fused([*steps, *self.spacing]), ()
        self.normalize = partial(run_steps, steps)
        later = pre_tokenizer_steps(splitters[replaced:], stay_bytes=by_byte)
        self.pre_tokenize = partial(run_steps, [split_at_spaces, *later] if spacing else later)
        self.lacks_prefix = spec.ByteLevel() in splitters and spec.PrefixSpace() not in splitters

    def split(self, segments: Texts, *, presplit: bool) -> Words:
        words = Words.of(run_steps(self.spacing, segments), one_each_splits(segments.strings))
        if presplit and self.lacks_prefix:
            words = run_steps(pre_tokenizer_steps([spec.PrefixSpace()], stay_bytes=False), words)
        return self.pre_tokenize(words)

    def start(self, strings: tf.Tensor, *, track: bool) -> Texts:
        return Texts.tracked(strings) if track or self.needs_alignments else Texts(strings)

    def words(self, texts: tf.Tensor) -> tf.Tensor:
        """Every word that a model would see, for training one."""
        gaps = self.start(
            checked_texts(texts, strict=False, max_text_bytes=MAX_BATCH_BYTES), track=False
        )
        if self.raw_tokens:
            gaps = self.raw_tokens.find(gaps).gaps
        gaps = self.normalize(gaps)
        if self.normalized_tokens:
            gaps = self.normalized_tokens.find(gaps).gaps
        words = self.split(gaps, presplit=False).texts.strings
        return gather(words, positions(non_empty(words)))

    @property
    def has_normalized_specials(self) -> bool:
        """If so, `untrusted` bytes can be followed only in tracked texts."""
        return self.normalized_tokens is not None and self.normalized_tokens.special is not None

    def tokens(
        self,
        texts: Texts,
        encode: Callable[[Words], Tokens],
        *,
        presplit: bool,
        untrusted: tf.Tensor | None = None,
    ) -> Tokens:
        """Each text's tokens, where `encode` makes those of each segment."""

        def of_segments(segments: Texts, _: tf.Tensor | None = None) -> Tokens:
            return encode(self.split(segments, presplit=presplit))

        def of_gaps(gaps: Texts, gap_splits: tf.Tensor) -> Tokens:
            gaps, flags = self.normalize(gaps), None
            if not self.normalized_tokens:
                return of_segments(gaps)
            if untrusted is not None and self.has_normalized_specials:
                row_starts = gather(byte_splits(texts.strings), row_ids(gap_splits))
                flags = _from_untrusted(gaps, row_starts, untrusted)
            return self.normalized_tokens.around(gaps, of_segments, flags)

        if not self.raw_tokens:
            return of_gaps(texts, one_each_splits(texts.strings))
        return self.raw_tokens.around(texts, of_gaps, untrusted)


def _from_untrusted(gaps: Texts, row_starts: tf.Tensor, untrusted: tf.Tensor) -> tf.Tensor:
    """Which bytes of the normalised gaps came from an untrusted byte of their rows."""
    sources = gaps.alignments + gather(row_starts, row_ids(byte_splits(gaps.strings)))[:, None]
    before = gather(splits_of(tf.cast(untrusted, tf.int32)), sources)
    return before[:, 1] > before[:, 0]


def _matcher(
    pairs: Iterable[tuple[str, Added]], description: Spec, specials_as_text: bool
) -> AddedTokens | None:
    # Of tokens that normalise alike, `tokenizers` picks one at random; here the lowest id wins.
    contents = dict(sorted(pairs, key=lambda pair: -pair[1].id))
    if all(specials_as_text and added.token.special for added in contents.values()):
        return None
    if "" in contents:
        raise UnsupportedTokenizerError(
            f"The normalizer leaves nothing of the added token {contents[''].token.content!r}."
        )
    return AddedTokens(
        contents, specials_as_text=specials_as_text, trim_spans=description.trim_offsets
    )


def _collapses_spaces_twice(description: Spec) -> bool:
    """Whether the first step and the proto both do, and no step between can tell."""

    def ignores_runs(step: spec.Normalizer) -> bool:
        match step:
            case spec.Replace(spec.Pattern(text, "literal")):
                return " " not in text
        return isinstance(step, spec.PythonFold)

    model, normalizers = description.model, description.normalizers
    return (
        normalizers[:1] == (spec.CollapseWhitespace(),)
        and all(map(ignores_runs, normalizers[1:]))
        and not description.splitters
        and isinstance(model, spec.SentencePiece)
        and model.message.normalizer_spec.remove_extra_whitespaces
    )
