"""A Spec as the two files that `tokenizers` and transformers load."""

from dataclasses import asdict, replace
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.tokenizer_json.lowering import lowered
from keras_tok.formats.tokenizer_json.read_model import MODEL_KEYS
from keras_tok.formats.tokenizer_json.write_config import as_json, config_files
from keras_tok.formats.tokenizer_json.write_steps import step_differences, steps_json
from keras_tok.spec.templates import BARE_PAIR
from keras_tok.storage.paths import PathLike
from keras_tok.storage.publishing import output_folder, remove, write_files


def write_for_transformers(spec: s.Spec, folder: PathLike, special_in_strings: bool) -> list[str]:
    """Returns a sentence or two for each rule that the files cannot express."""
    spec, differences = lowered(spec)
    differences += step_differences(spec)
    if hidden := [added.token.content for added in spec.added if not added.in_text]:
        differences.append(
            f"Typed in a text, {', '.join(hidden[:8])} will be found as special tokens; "
            "this tokenizer does not look for them."
        )
    if spec.sampling is not None:
        differences.append("Sampling is left out, since `tokenizers` would sample in every call.")
    if not special_in_strings:
        differences.append(
            "special_tokens_in_strings=False reaches only transformers, as split_special_tokens; "
            "with `tokenizers`, set `encode_special_tokens = True`."
        )
    named = [added for added in spec.added if added.token.content == spec.vocabulary[added.id]]
    if aliases := [added.token.content for added in sorted(set(spec.added) - set(named), key=repr)]:
        differences.append(f"{', '.join(aliases[:8])} shares its id with another, and is left out.")
        spec = replace(spec, added=tuple(named))
    path = output_folder(folder)
    files, leftovers = config_files(spec, path, special_in_strings)
    files = {"tokenizer.json": as_json(_tokenizer_json(spec))} | files
    write_files(path, {name: content for name, content in files.items() if content is not None})
    for name in (name for name, content in files.items() if content is None):
        remove(path / name)
    return differences + leftovers


def _tokenizer_json(spec: s.Spec) -> dict[str, Any]:
    added = sorted(spec.added, key=lambda entry: entry.id)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": entry.id, **asdict(entry.token)} for entry in added],
        **steps_json(spec),
        "post_processor": _post_processor_json(spec),
        "model": _model_json(_with_pinned_ids(spec)),
    }


def _with_pinned_ids(spec: s.Spec) -> Any:
    """`tokenizers` numbers added tokens itself. Across a gap, only the model can state an id."""
    model: Any = spec.model
    known = set(model.tokens)
    outside = sorted(entry.id for entry in spec.added if entry.token.content not in known)
    count = len(known - {None}) if not isinstance(model, s.Unigram) else len(model.tokens)
    if not outside or (count == len(model.tokens) and outside == [*range(count, outside[-1] + 1)]):
        return model
    if isinstance(model, s.Unigram):
        more = (min(model.scores),) * (len(spec.vocabulary) - len(model.scores))
        model = replace(model, scores=model.scores + more)
    return replace(model, tokens=spec.vocabulary)


def _model_json(model: Any) -> dict[str, Any]:
    found = {key: getattr(model, name) for key, name in MODEL_KEYS.items() if hasattr(model, name)}
    found["vocab"] = {token: index for index, token in enumerate(model.tokens) if token is not None}
    if isinstance(model, s.Unigram):
        names = (f"<unused id {n}>" if t is None else t for n, t in enumerate(model.tokens))
        found["vocab"] = list(zip(names, model.scores, strict=True))
    elif isinstance(model, s.WordPiece):
        found["max_input_chars_per_word"] = model.max_chars_per_word or 2**32 - 1
    elif isinstance(model, s.BytePair):
        parts = [model.tokens[part] for part in model.merges or ()]
        found = {key: None if value == "" else value for key, value in found.items()}
        found |= {"dropout": None, "merges": list(zip(parts[::2], parts[1::2], strict=True))}
    return {"type": "BPE" if isinstance(model, s.BytePair) else type(model).__name__, **found}


def _post_processor_json(spec: s.Spec) -> dict[str, Any] | None:
    single, pair, spaced = spec.template, spec.pair_template, s.PrefixSpace() in spec.splitters
    trimming = {"type": "ByteLevel", "add_prefix_space": spaced, "trim_offsets": True}
    if single == (s.Slot("A"),) and (spec.leading_ids or spec.trailing_ids):
        before, after = tuple(map(s.Slot, spec.leading_ids)), tuple(map(s.Slot, spec.trailing_ids))
        single = (*before, s.Slot("A"), *after)
        second = (*before, s.Slot("B"), *after)
        pair = (*single, *(replace(slot, segment=pair[-1].segment) for slot in second))
    if (single, pair) == ((s.Slot("A"),), BARE_PAIR) and spec.segments_on_request:
        return trimming if spec.trim_offsets else None
    names = {
        slot.content: spec.vocabulary[slot.content]
        for slot in (*single, *pair)
        if isinstance(slot.content, int)
    }

    def piece(slot: s.Slot) -> dict[str, Any]:
        if isinstance(slot.content, str):
            return {"Sequence": {"id": slot.content, "type_id": slot.segment}}
        return {"SpecialToken": {"id": names[slot.content], "type_id": slot.segment}}

    template = {
        "type": "TemplateProcessing",
        "single": list(map(piece, single)),
        "pair": list(map(piece, pair)),
        "special_tokens": {
            name: {"id": name, "ids": [id_], "tokens": [name]} for id_, name in names.items()
        },
    }
    both = {"type": "Sequence", "processors": [trimming, template]}
    return both if spec.trim_offsets else template
