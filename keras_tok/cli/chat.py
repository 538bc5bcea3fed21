"""What `--chat` changes in a command."""

import os
from argparse import Namespace
from typing import Any

from keras_tok.cli.quiet import start_tensorflow
from keras_tok.corpus.conversation_shapes import parsed
from keras_tok.corpus.conversations import as_conversation, conversation_batches
from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.corpus.rows import ReadOptions
from keras_tok.formats.chat_templates import is_jinja, read_template
from keras_tok.shards.manifest import MANIFEST, read_manifest
from keras_tok.storage.paths import as_path


def template_in(path: str | None) -> str | None:
    if path is None:
        return None
    if not is_jinja(source := read_template(path).removesuffix("\n")):
        raise ValueError(f"{path} holds no Jinja source. Pass a chat_template.jinja.")
    if source.lstrip().startswith('{"') or source.replace(" ", "").startswith('{\n"'):
        raise ValueError(f"{path} is JSON. Pass a file with only the template's Jinja source.")
    return source


def chat_layer(tokenizer: Any, arguments: Namespace, output: str | None = None) -> Any:
    """A run that resumes has the date of its beginning, for a template that writes it."""
    template = template_in(arguments.chat_template)
    if template is None and tokenizer.chat_template is None:
        raise ValueError("This tokenizer has no chat template. Pass --chat-template FILE.")
    has_begun = output is not None and (as_path(output) / MANIFEST).exists()
    return start_tensorflow().ChatPreprocessor(
        tokenizer,
        chat_template=template,
        padding="none",
        outputs=["token_ids", "assistant_mask"],
        made_at=read_manifest(as_path(output)).rendered_at if output and has_begun else None,
    )


def typed_conversation(text: str | bytes, name: str = "the conversation") -> bytes:
    return as_conversation(parsed(os.fsdecode(text), name), None, name)


def shown_conversation(text: str) -> bytes:
    """The one whose JSON this is, or the first in the file that it names."""
    if text.lstrip().startswith(("[", "{")):
        return typed_conversation(text)
    if text == STANDARD_INPUT or (len(text) < 256 and as_path(text).is_file()):
        for batch in conversation_batches(text, ReadOptions()):
            return batch.texts[0]
    raise ValueError(
        f"{text[:60]!r} is neither a conversation's JSON nor a file of them. Pass one such "
        'as \'[{"role": "user", "content": "Hi"}]\'.'
    )
