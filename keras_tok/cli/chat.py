"""What `--chat` changes in a command."""

import os
import re
from argparse import Namespace
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from keras_tok.cli.quiet import start_tensorflow
from keras_tok.corpus.conversations import as_conversations, header_keys
from keras_tok.corpus.messages import parse_json
from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.corpus.rows import ReadOptions, read_rows
from keras_tok.formats.chat_templates import is_jinja, read_template
from keras_tok.shards.manifest import MANIFEST, read_manifest
from keras_tok.storage.paths import as_path


def template_in(path: str) -> str:
    source = read_template(path).removesuffix("\n")
    if not is_jinja(source) or re.match(r'\s*\{\s*"', source):
        raise ValueError(f"{path} is JSON or holds no Jinja source. Pass a chat_template.jinja.")
    return source


def chat_layer(
    tokenizer: Any, arguments: Namespace, output: str | None = None, outputs: Sequence[str] = ()
) -> Any:
    """A run that resumes has the date of its beginning, for a template that writes it."""
    template = template_in(arguments.chat_template) if arguments.chat_template else None
    if template is None and tokenizer.chat_template is None:
        raise ValueError("This tokenizer has no chat template. Pass --chat-template FILE.")
    has_begun = output is not None and (as_path(output) / MANIFEST).exists()
    made_at = read_manifest(as_path(output)).rendered_at if output and has_begun else None
    return start_tensorflow().ChatPreprocessor(
        tokenizer,
        chat_template=template,
        padding="none",
        outputs=["token_ids", "assistant_mask", *outputs],
        made_at=made_at or datetime.now().isoformat(),
    )


def call_options(arguments: Namespace) -> dict[str, str]:
    return {"reply": arguments.reply or "completion"} if arguments.chat else {}


def read_options(arguments: Namespace, **more: Any) -> ReadOptions:
    given: Any = {key: vars(arguments).get(key) for key in ("field", "input_format", "encoding")}
    return ReadOptions(columns=dict(vars(arguments).get("column", ())), **given, **more)


def typed_conversation(text: str | bytes, arguments: Namespace) -> bytes:
    name, options = "the conversation", read_options(arguments)
    return as_conversations(parse_json(os.fsdecode(text), name), options, name)[0]


def shown_conversation(arguments: Namespace) -> bytes:
    """Returns the one whose JSON is given, or that of `--row` in the file given."""
    if (text := arguments.text).lstrip().startswith(("[", "{")):
        return typed_conversation(text, arguments)
    if text == STANDARD_INPUT or (len(text) < 256 and as_path(text).is_file()):
        options = read_options(arguments, on_bad_row=str)  # another row's fault does not matter
        blocks = read_rows(text, options, header_keys(options))
        rows = ((row, block.location(n)) for block in blocks for n, row in enumerate(block.rows))
        for row, location in islice(rows, (arguments.row or 1) - 1, None):
            return as_conversations(row, read_options(arguments), location)[0]
        raise ValueError(f"{text} has no row at --row {arguments.row or 1}.")
    raise ValueError(
        f"{text[:60]!r} is neither a conversation's JSON nor a file of them. Pass one such "
        'as \'[{"role": "user", "content": "Hi"}]\'.'
    )
