"""How a template writes a reply, as the few strings and RE2 patterns that the parser needs."""

from typing import NamedTuple

JSON_STRING = r'"(?:[^"\\]|\\.)*"'


class JsonFields(NamedTuple):
    """For a call that is one JSON object: the keys that lead to each of its parts."""

    name: tuple[str, ...] | None  # None if the name is the object's only key
    arguments: tuple[str, ...]
    id: tuple[str, ...] | None
    key_count: int


class Tags(NamedTuple):
    """For arguments that each stand between tags."""

    opening: str  # of an argument, with its key as group 1, and a tag that says "string" as 2
    closing: str  # of a value


class CallFormat(NamedTuple):
    """A call is a head, a body and a tail. The body is JSON, unless `tags` or `quote` is set."""

    head: str  # with the name as group 1 and the id as group 2, where those are outside the body
    body: str
    tail: str
    unfinished_body: str  # up to the end of a reply that is cut off within a string
    fields: JsonFields | None = None
    tags: Tags | None = None
    quote: str | None = None  # stands round raw strings, and keys are then bare
    writes_python: bool = False  # such as `None` and `['a']`


class ReplyFormat(NamedTuple):
    reasoning: tuple[str, str] | None = None  # the markers that open and close it
    before_content: tuple[str, ...] = ()  # patterns of what belongs to no part of the message
    after_content: tuple[str, ...] = ()
    calls: CallFormat | None = None
