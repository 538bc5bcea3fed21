"""GPT-2."""

from typing import Any

from keras_tok import training
from keras_tok.formats.merges import MergesSource, byte_pair_model
from keras_tok.formats.vocabularies import VocabularySource
from keras_tok.layers.constructors import BytePairTokenizer
from keras_tok.loading.family import Family
from keras_tok.options import switch
from keras_tok.spec import AddedToken, Roles, Spec
from keras_tok.spec.recipes import byte_level_spec, with_prefix_space

END = "<|endoftext|>"


def describe(
    vocabulary: VocabularySource, merges: MergesSource, *, add_prefix_space: bool = False
) -> Spec:
    spec = byte_level_spec(byte_pair_model(vocabulary, merges))
    return with_prefix_space(spec, switch("add_prefix_space", add_prefix_space))


class GPT2Tokenizer(BytePairTokenizer):
    """GPT-2's byte-level BPE. Its one special token, `<|endoftext|>`, starts and ends documents.

    Args:
        vocabulary: A `vocab.json`, a list of tokens, or a dict from token to id.
        merges: A `merges.txt`, or a list of `"left right"` strings or pairs.
        add_prefix_space: Put a space before a text that does not begin with one.
        **options: Those of `Tokenizer`.

    Examples:
        >>> tokenizer = kt.models.GPT2Tokenizer.from_preset("gpt2_base_en")
        >>> tokenizer("Hello world").numpy().tolist()
        [15496, 995]
    """

    _family: Family = Family(
        name="GPT-2",
        describe=describe,
        files=("vocab.json", "merges.txt"),
        known_as=("gpt2", "gptneo", "gptj"),
        shown_by=(),
        settings={"add_prefix_space": "add_prefix_space"},
        roles=Roles(start=END, end=END),
        tokens=(AddedToken(END, normalized=True),),
        ends_from_config=True,
        segments_on_request=True,
    )

    def __init__(
        self,
        vocabulary: VocabularySource,
        merges: MergesSource,
        *,
        add_prefix_space: bool = False,
        **options: Any,
    ) -> None:
        spec = self._family.spec(vocabulary, merges, add_prefix_space=add_prefix_space)
        super().__init__(spec, merges, **options)

    @classmethod
    def _learn(cls, job: training.Job, **options: Any) -> tuple[Any, ...]:
        return training.byte_pairs(job, cls._family.spec([END], [], **options))
