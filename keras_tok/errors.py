"""The errors that the package raises by name."""


class UnsupportedTokenizerError(ValueError):
    """A tokenizer has a component that the graph cannot reproduce exactly."""


class UnknownPresetError(ValueError, FileNotFoundError):
    """The name may have been meant as a preset or as a folder."""


class UnknownTokenError(ValueError, KeyError):
    """keras-hub's tokenizers raise one or the other of these, depending on their kind."""

    __str__ = ValueError.__str__
