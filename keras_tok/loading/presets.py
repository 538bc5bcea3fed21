"""The built-in presets: the original projects' files, pinned to a commit and a SHA-256."""

import difflib
import re
from dataclasses import dataclass, field, replace
from typing import Any

from keras_tok.errors import UnknownPresetError
from keras_tok.loading import families
from keras_tok.loading.family import Family, Loaded, Request
from keras_tok.spec import SentencePiece
from keras_tok.storage import hub
from keras_tok.storage.paths import PathLike, as_path, url_in


@dataclass(frozen=True, kw_only=True)
class Preset:
    family: Family
    description: str
    repository: str
    commit: str
    files: dict[str, str]  # name: SHA-256, in the order of the family's arguments
    options: dict[str, Any] = field(default_factory=dict)
    max_length: int = 512
    aliases: tuple[str, ...] = ()  # keras-hub's names for other models with the same vocabulary

    def load(self, request: Request) -> Loaded:
        family = self.family
        files: list[Any] = [
            hub.pinned_file(self.repository, self.commit, file, sha256)
            for file, sha256 in self.files.items()
        ]
        if family.reads_proto:  # its hash vouches for it, and checking is slow
            files = [SentencePiece(files[0].read_bytes())]
        spec = family.describe(*files, **self.options | family.take_options(request.options))
        spec = replace(family.finish(spec), max_length=self.max_length)
        return Loaded(spec, str(family.class_name))


_GPT2_MERGES = "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5"

PRESETS = {
    "bert_base_en_uncased": Preset(
        family=families.BERT,
        description="BERT for English, lowercased and without accents; 30,522 tokens.",
        repository="google-bert/bert-base-uncased",
        commit="86b5e0934494bd15c9632b12f734a8a67f723594",
        files={"vocab.txt": "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"},
        options={"lowercase": True},
        aliases=(
            "bert_tiny_en_uncased",
            "bert_tiny_en_uncased_sst2",
            "bert_small_en_uncased",
            "bert_medium_en_uncased",
            "bert_large_en_uncased",
            *(
                f"electra_{size}_{part}_uncased_en"
                for size in ("small", "base", "large")
                for part in ("discriminator", "generator")
            ),
            "all_minilm_l6_v2_en",
            "all_minilm_l12_v2_en",
            "multi_qa_minilm_l6_cos_v1_en",
        ),
    ),
    "bert_base_en": Preset(
        family=families.BERT,
        description="BERT for English, with case; 28,996 tokens.",
        repository="google-bert/bert-base-cased",
        commit="cd5ef92a9fb2f889e972770a36d4ed042daf221e",
        files={"vocab.txt": "eeaa9875b23b04b4c54ef759d03db9d1ba1554838f8fb26c5d96fa551df93d02"},
        aliases=("bert_large_en",),
    ),
    "bert_base_multi": Preset(
        family=families.BERT,
        description="BERT for 104 languages, with case; 119,547 tokens.",
        repository="google-bert/bert-base-multilingual-cased",
        commit="3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
        files={"vocab.txt": "fe0fda7c425b48c516fc8f160d594c8022a0808447475c1a7c6d6479763f310c"},
    ),
    "gpt2_base_en": Preset(
        family=families.GPT2,
        description="GPT-2's byte-level BPE; 50,257 tokens.",
        repository="openai-community/gpt2",
        commit="607a30d783dfa663caf39e06633721c8d4cfcd7e",
        files={
            "vocab.json": "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
            "merges.txt": _GPT2_MERGES,
        },
        max_length=1024,
        aliases=(
            "gpt2_medium_en",
            "gpt2_large_en",
            "gpt2_extra_large_en",
            "gpt2_base_en_cnn_dailymail",
        ),
    ),
    "roberta_base_en": Preset(
        family=families.ROBERTA,
        description="RoBERTa: GPT-2's merges with ids of its own; 50,265 tokens.",
        repository="FacebookAI/roberta-base",
        commit="e2da8e2f811d1448a5b465c236feacd80ffbac7b",
        files={
            "vocab.json": "9e7f63c2d15d666b52e21d250d2e513b87c9b713cfa6987a82ed89e5e6e50655",
            "merges.txt": _GPT2_MERGES,
        },
        aliases=("roberta_large_en",),
    ),
    "xlm_roberta_base_multi": Preset(
        family=families.XLM_ROBERTA,
        description="XLM-R for 100 languages, SentencePiece; 250,002 tokens.",
        repository="FacebookAI/xlm-roberta-base",
        commit="e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
        files={
            "sentencepiece.bpe.model": (
                "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865"
            )
        },
        aliases=("xlm_roberta_large_multi",),
    ),
    "albert_base_en_uncased": Preset(
        family=families.ALBERT,
        description="ALBERT for English, lowercased, SentencePiece; 30,000 tokens.",
        repository="albert/albert-base-v2",
        commit="8e2f239c5f8a2c0f253781ca60135db913e5c80c",
        files={"spiece.model": "fefb02b667a6c5c2fe27602d28e5fb3428f66ab89c7d6f388e7c8d44a02d0336"},
        aliases=(
            "albert_large_en_uncased",
            "albert_extra_large_en_uncased",
            "albert_extra_extra_large_en_uncased",
        ),
    ),
    "t5_small_multi": Preset(
        family=families.T5,
        description="T5 and Flan-T5, SentencePiece with 100 sentinels; 32,100 tokens.",
        repository="google-t5/t5-small",
        commit="df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
        files={"spiece.model": "d60acb128cf7b7f2536e8f38a5b18a05535c9e14c7a355904270e15b0945ea86"},
        aliases=(
            "t5_base_multi",
            "t5_large_multi",
            *(f"t5_1.1_{size}" for size in ("small", "base", "large", "xl", "xxl")),
            "flan_small_multi",
            "flan_base_multi",
            "flan_large_multi",
        ),
    ),
}

_NO_SEGMENTS = {"family": families.DISTILBERT}
_OPT_AS_ROBERTA = replace(
    families.OPT, class_name="RobertaTokenizer", describe=families.ROBERTA.describe
)
_OPT = {"max_length": 2048, "family": _OPT_AS_ROBERTA}
# keras-hub's names for models that have a preset's files, and differ from it in these fields.
RELATIVES: dict[str, tuple[str, dict[str, Any]]] = {
    "distil_bert_base_en_uncased": ("bert_base_en_uncased", _NO_SEGMENTS),
    "distil_bert_base_en": ("bert_base_en", _NO_SEGMENTS),
    "distil_bert_base_multi": ("bert_base_multi", _NO_SEGMENTS),
    "bart_base_en": ("roberta_base_en", {"max_length": 1024}),
    "bart_large_en": ("roberta_base_en", {"max_length": 1024}),
    "bart_large_en_cnn": ("roberta_base_en", {"max_length": 1024}),
    "falcon_refinedweb_1b_en": ("gpt2_base_en", {"max_length": 2048}),
    **{f"opt_{size}_en": ("roberta_base_en", _OPT) for size in ("125m", "1.3b", "2.7b", "6.7b")},
}

BY_ANY_NAME = {
    alias: preset for name, preset in PRESETS.items() for alias in (name, *preset.aliases)
} | {name: replace(PRESETS[base], **fields) for name, (base, fields) in RELATIVES.items()}

_SIZE = re.compile(r"tiny|small|medium|base|large|extra|\d+[mb]")


def other_names(name: str) -> list[str]:
    """Every other name that loads a preset's files."""
    relatives = [relative for relative, (base, _) in RELATIVES.items() if base == name]
    return [*PRESETS[name].aliases, *relatives]


def check_source(name: PathLike) -> None:
    """Raises unless it is a preset, a hub address, or something that exists."""
    if isinstance(name, str) and (name in BY_ANY_NAME or name.startswith("hf://")):
        return
    if name != "" and as_path(name).exists():
        return
    if url := url_in(name):
        raise UnknownPresetError(
            f"{url} does not exist, or may not be seen with these credentials."
        )
    name = str(name)
    message = f"{name!r} is not a preset, and no folder of that name exists."
    if near := _nearest(name):
        message += f" Did you mean {near!r}?"
    if name.count("/") == 1 and name[0].isalnum():
        message += f" For a hub repository, write 'hf://{name}'."
    raise UnknownPresetError(f"{message} The presets are {', '.join(PRESETS)}.")


def _nearest(name: str) -> str | None:
    """The nearest name of the same model, since sizes and languages look alike in all of them."""
    typed = name.rpartition("/")[2].lower().replace("-", "_")
    typed = typed.replace("_cased", "").replace("multilingual", "multi")
    models = {known: _model_in(known) for known in BY_ANY_NAME}
    model = difflib.get_close_matches(_model_in(typed), set(models.values()), 1, 0.75)
    relatives = [known for known in models if [models[known]] == model]
    if relatives and not _SIZE.search(typed):
        return relatives[0]
    return next(iter(difflib.get_close_matches(typed, relatives, 1, 0)), None)


def _model_in(name: str) -> str:
    """`"distil_bert_base_en"` and `"distilbert_large"` both give `"distilbert"`."""
    return _SIZE.split(name)[0].replace("_", "")
