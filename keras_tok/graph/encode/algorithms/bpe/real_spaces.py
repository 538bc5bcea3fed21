"""Spares Llama 2's kind of tokenizer the writing of "▁" for every space.

The text keeps its spaces, which are a third as long, and the vocabulary is respelled instead:

    as published   "a b▁c"  ->  "▁a▁b▁c"   with the tokens "▁a", "▁b" and "▁c"
    here           "a b▁c"  ->  " a b c"   with the tokens " a", " b" and " c"
"""

from dataclasses import replace

from keras_tok import spec
from keras_tok.spec import SPACE_MARK, Spec

# A token with a real space could never be found. With "▁" in its place, it still cannot.
_SWAP = str.maketrans(" " + SPACE_MARK, SPACE_MARK + " ")
_TO_MARK = spec.Replace(spec.Pattern(" "), SPACE_MARK)
_TO_SPACE = spec.Replace(spec.Pattern(SPACE_MARK), " ")


def with_real_spaces(description: Spec) -> Spec | None:
    """A Spec that gives the same ids, if its last step writes the marks. They must be tokens."""
    model = description.model
    assert isinstance(model, spec.BytePair)
    if any(added.in_text and added.token.normalized for added in description.added):
        return None  # they are matched among the marks, which `lstrip` does not take for spaces
    splitters: tuple[spec.Splitter, ...]
    match description.normalizers, description.splitters:
        case (*earlier, last), () if last == _TO_MARK:
            splitters = ()
            if earlier[-1:] == [spec.Prepend(SPACE_MARK)]:
                earlier[-1] = spec.Prepend(" ")
        case (*earlier,), (spec.Metaspace("▁", prepend, False),):
            splitters = (spec.Metaspace(" ", prepend, False),)
        case _:
            return None
    model = replace(
        model,
        tokens=tuple(token and token.translate(_SWAP) for token in model.tokens),
        unknown_token=model.unknown_token and model.unknown_token.translate(_SWAP),
    )
    return replace(description, model=model, normalizers=(*earlier, _TO_SPACE), splitters=splitters)
