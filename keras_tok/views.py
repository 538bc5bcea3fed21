"""A text and its tokens, for a terminal, a notebook and a web page."""

import html
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

# Pale backgrounds under black text, which read on light and dark themes alike.
_TERMINAL_COLOURS = (153, 223, 157, 218, 189)
# What can give orders to a terminal, or reorder what a reader sees: controls, the line and
# paragraph separators, and the marks, embeddings and isolates of bidirectional text.
_ACTIVE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_IN_PROSE = re.compile(rf"(?!\r\n)[{_ACTIVE}]")
_IN_A_LINE = re.compile(rf"[\t\n{_ACTIVE}]")
_ON_A_PAGE = re.compile(rf"(?![\x01-\x1f])[{_ACTIVE}]")  # a browser gives those no meaning

_FRAGMENT = """<div class="keras-tok">
<style>
.keras-tok pre {{ font-size: 1.2em; line-height: 1.7 }}
.keras-tok pre {{ white-space: pre-wrap; overflow-wrap: anywhere }}
.keras-tok td, .keras-tok th {{ padding: 0.1rem 0.8rem; text-align: left; white-space: pre }}
.keras-tok [class^="c"] {{ color: #000 }}
.keras-tok .c0 {{ background: #afd7ff }} .keras-tok .c1 {{ background: #ffd7af }}
.keras-tok .c2 {{ background: #afffaf }} .keras-tok .c3 {{ background: #ffafd7 }}
.keras-tok .c4 {{ background: #d7d7ff }} .keras-tok .untrained {{ color: #666 }}
</style>
<pre id="text" dir="auto"><span>{text}</span></pre>
<table class="tex2jax_ignore mathjax_ignore">
<tr><th>id</th><th>characters</th>{trained}<th>token</th></tr>
{rows}
</table>
</div>"""
_PAGE = """<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<title>{title}</title>
<style>
body {{ font-family: system-ui, sans-serif; margin: 2rem; color: #000; background: #fff }}
</style>
</head>
<body>
<h1>{title}</h1>
{fragment}
</body>
</html>
"""


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    start: int
    end: int
    is_trained: bool | None = None  # in a conversation


@dataclass(frozen=True, repr=False)
class View:
    """A text with its tokens. It prints in a terminal, and a notebook renders it."""

    text: str
    tokens: list[Token]

    def __repr__(self) -> str:
        colour = bool(os.environ.get("FORCE_COLOR")) or sys.stdout.isatty()
        colour &= not os.environ.get("NO_COLOR")

        def painted(part: str, index: int) -> str:
            shade = _TERMINAL_COLOURS[index % len(_TERMINAL_COLOURS)]
            if not colour or self.tokens[index].is_trained is False:
                return _one_line(part)
            return f"\x1b[30;48;5;{shade}m{_one_line(part)}\x1b[0m"

        line = ""
        for is_trained, run in groupby(_stretches(self.text, self.tokens), self._is_trained):
            text = "".join(painted(p, owners[0]) if owners else _one_line(p) for p, owners in run)
            line += f"⟦{text}⟧" if is_trained else text
        rows = [
            f"{token.id:>7}  {f'{token.start}:{token.end}':<11} "
            + f"{'*' * bool(token.is_trained):<8}" * self._is_chat
            + painted(token.name, index)
            for index, token in enumerate(self.tokens)
        ]
        head = f"{'id':>7}  {'characters':<11} {'trained ' * self._is_chat}token"
        return "\n".join([line, "", head, *rows])

    @property
    def _is_chat(self) -> bool:
        return bool(self.tokens) and self.tokens[0].is_trained is not None

    def _is_trained(self, stretch: tuple[str, list[int]]) -> bool:
        return any(self.tokens[index].is_trained for index in stretch[1])

    def _repr_html_(self) -> str:
        def marked(part: str, owners: list[int]) -> str:
            escaped = html.escape(_ON_A_PAGE.sub(_escape, part))
            escaped = escaped.replace("\r", "&#13;")  # a parser would read CR as LF
            if not owners:
                return escaped
            ids = " ".join(str(self.tokens[index].id) for index in owners)
            span = f'<span class="{self._class_of(owners[0])}" title="{ids}">{escaped}</span>'
            return f"<u>{span}</u>" if self._is_trained((part, owners)) else span

        rows = (
            f"<tr><td>{token.id}</td><td>{token.start}:{token.end}</td>"
            + f"<td>{'*' * bool(token.is_trained)}</td>" * self._is_chat
            + f'<td class="{self._class_of(index)}">{html.escape(_one_line(token.name))}</td></tr>'
            for index, token in enumerate(self.tokens)
        )
        text = "".join(marked(*stretch) for stretch in _stretches(self.text, self.tokens))
        trained = "<th>trained</th>" * self._is_chat
        return _FRAGMENT.format(text=text, rows="\n".join(rows), trained=trained)

    def _class_of(self, index: int) -> str:
        return "untrained" if self.tokens[index].is_trained is False else f"c{index % 5}"

    def page(self, source: str) -> str:
        """A self-contained web page. `source` names the tokenizer."""
        title = html.escape(_one_line(f"{len(self.tokens)} tokens from {source}"))
        return _PAGE.format(title=title, fragment=self._repr_html_())


def readable(text: str) -> str:
    """The text with its lines and tabs, and with escapes for whatever else would act."""
    return _IN_PROSE.sub(_escape, text)


def json_line(value: object, default: Callable[[Any], Any] | None = None) -> str:
    """JSON that keeps letters readable, and is safe to print."""
    line = json.dumps(value, ensure_ascii=False, default=default)
    return _IN_A_LINE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def _one_line(text: str) -> str:
    return _IN_A_LINE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def _stretches(text: str, tokens: list[Token]) -> Iterator[tuple[str, list[int]]]:
    """The whole text, once, in parts with the tokens of each. Several can share one character."""
    spans: list[tuple[int, int, list[int]]] = []
    for index, token in enumerate(tokens):
        if spans and token.start < spans[-1][1]:
            start, end, owners = spans.pop()
            spans.append((start, max(end, token.end), [*owners, index]))
        elif token.start < token.end:
            spans.append((token.start, token.end, [index]))
    done = 0
    for start, end, owners in spans:
        if done < start:
            yield text[done:start], []
        yield text[start:end], owners
        done = end
    yield text[done:], []
