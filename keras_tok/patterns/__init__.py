"""Regular expressions of other libraries, read exactly or refused."""

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.patterns.classes import compile_pattern
from keras_tok.spec import Pattern
from keras_tok.spec.known_patterns import is_gpt2_pattern


def check_pattern(pattern: Pattern, *, for_replace: bool = False) -> None:
    """Raises `UnsupportedTokenizerError` for a pattern that the graph cannot follow."""
    if not pattern.text:
        action = "replace" if for_replace else "split at"
        raise UnsupportedTokenizerError(f"The pattern is empty, so there is nothing to {action}.")
    if pattern.syntax != "literal" and not is_gpt2_pattern(pattern):
        compile_pattern(pattern)
