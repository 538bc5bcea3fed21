"""What the labels of a tagging model mean, in IOB1, IOB2, BIOES, BILOU or bare."""

from collections.abc import Mapping
from typing import Any

OUTSIDE = "O"
_PREFIXES = {"B-": "B", "I-": "I", "E-": "E", "L-": "E", "S-": "S", "U-": "S"}
# The tags that serve for a token, best first, by whether it begins and whether it ends its span.
_WANTED = ("IBES", "EIBS", "BIES", "SBEI")


class Tags:
    """`labels` is a list, or a dict from each place to its label, such as `config.id2label`."""

    def __init__(self, labels: Any) -> None:
        if isinstance(labels, Mapping) and {*map(str, labels)} == {*map(str, range(len(labels)))}:
            labels = [labels[key] for key in sorted(labels, key=int)]
        if not isinstance(labels, list | tuple) or not all(isinstance(s, str) for s in labels):
            raise TypeError(f'`labels` is a list such as ["O", "B-PER", "I-PER"], not {labels!r}.')
        if not labels or "" in labels or len(set(labels)) < len(labels):
            raise ValueError(f"`labels` is {labels!r}. Give each of the model's labels once.")
        self.labels = list(labels)
        has_prefixes = any(label.startswith(("B-", "I-")) for label in labels)  # not "E-MAIL" alone
        is_split = [has_prefixes and label[:2] in _PREFIXES for label in labels]
        pairs = list(zip(labels, is_split, strict=True))
        self.tags = [_PREFIXES[label[:2]] if split else "I" for label, split in pairs]
        self.names = [label[2:] if split else label for label, split in pairs]

    def places(self, name: str) -> list[int]:
        """The label of a token of such a span: inside it, last, first, and alone."""
        own = {self.tags[place]: place for place, each in enumerate(self.names) if each == name}
        return [next(own[tag] for tag in wanted if tag in own) for wanted in _WANTED]
