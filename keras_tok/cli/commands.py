"""A function for each command."""

import os
import sys
import textwrap
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras_tok
from keras_tok import registry
from keras_tok.cli.arguments import TRAINABLE
from keras_tok.cli.id_rows import ids_in, rows_of_ids
from keras_tok.cli.quiet import start_tensorflow
from keras_tok.corpus.batches import batched
from keras_tok.corpus.lines import STANDARD_INPUT
from keras_tok.corpus.progress import progress_bar
from keras_tok.corpus.reading import expand_paths, read_texts
from keras_tok.formats.writing import output_folder
from keras_tok.layers.views import json_line, readable
from keras_tok.loading.presets import BY_ANY_NAME, PRESETS, check_source, other_names


def presets(_: Namespace) -> None:
    width = max(map(len, PRESETS))
    for name, preset in PRESETS.items():
        print(f"{name:{width}}  {preset.description}")
        if others := other_names(name):
            indent = " " * (width + 2)
            also = f"Also: {', '.join(others)}"
            print(textwrap.fill(also, 120, initial_indent=indent, subsequent_indent=indent))


def encode(arguments: Namespace) -> None:
    paths = [] if arguments.texts else expand_paths(arguments.input or [STANDARD_INPUT])
    options = {"special_tokens_in_strings": False} if arguments.plain_special_tokens else {}
    # A length saved with the tokenizer is for a model's input. Here it would drop text.
    tokenizer = _load(arguments, sequence_length=None, output_dtype="int32", **options)

    from keras_tok.shards.encoders import LocalEncoder, ServiceEncoder
    from keras_tok.shards.files import json_lines
    from keras_tok.shards.folder import write_shards

    encoder: LocalEncoder | ServiceEncoder = LocalEncoder(tokenizer)
    if arguments.service:
        encoder = ServiceEncoder(tokenizer, arguments.service, arguments.service_timeout)
    typed = paths == [STANDARD_INPUT] and sys.stdin.isatty()
    if typed and not arguments.output:
        for line in sys.stdin.buffer:
            for rows in encoder([[line.rstrip(b"\r\n")]]):
                print(json_lines(rows).decode(), end="", flush=True)
        return

    shown = bool(paths) and not typed and (bool(arguments.output) or not sys.stdout.isatty())
    with progress_bar("Encoding", _total_bytes(paths), shown=shown) as bar:
        texts = _texts(arguments, paths, bar.update) if paths else map(os.fsencode, arguments.texts)
        if not arguments.output:
            for rows in encoder(batched(texts)):
                sys.stdout.buffer.write(json_lines(rows))
            return
        shard_bytes = max(1, round(arguments.shard_size * 1e6))
        manifest = write_shards(
            arguments.output, texts, tokenizer, encoder, arguments.format or "jsonl", shard_bytes
        )
    print(
        f"{arguments.output}: {manifest.texts:,} texts, {manifest.tokens:,} tokens, "
        f"{len(manifest.shards):,} {'shard' if len(manifest.shards) == 1 else 'shards'}."
    )


def decode(arguments: Namespace) -> None:
    given = [ids_in(" ".join(arguments.ids))] if arguments.ids else None
    tokenizer = _load(arguments)
    for batch in rows_of_ids(given, tokenizer.vocabulary_size()):
        texts = tokenizer.detokenize(batch, skip_special_tokens=arguments.skip_special_tokens)
        for text in map(bytes.decode, texts.numpy()):
            if arguments.json:
                print(json_line({"text": text}))
            else:  # a pipe or a file gets the text as it is
                print(readable(text) if sys.stdout.isatty() else text)


def show(arguments: Namespace) -> None:
    view = _load(arguments).show(os.fsencode(arguments.text))
    if arguments.html:
        page = view.page(arguments.tokenizer)
        Path(arguments.html).expanduser().write_bytes(page.encode(errors="replace"))
    print(view)


def train(arguments: Namespace) -> None:
    paths = expand_paths(arguments.input)
    if not os.access(output_folder(arguments.output), os.W_OK):  # now, not after an hour's work
        raise PermissionError(f"{arguments.output} cannot be written to. Choose another folder.")
    start_tensorflow()
    options = {
        name: value
        for name in ("lowercase", "special_tokens", "model_type")
        if (value := getattr(arguments, name)) is not None
    }
    tokenizer = registry.find(TRAINABLE[arguments.kind]).train(
        _texts(arguments, paths), vocabulary_size=arguments.vocabulary_size, **options
    )
    tokenizer.save_to_preset(arguments.output)
    print(
        f"{arguments.output}: {type(tokenizer).__name__}, {tokenizer.vocabulary_size():,} tokens."
    )


def export(arguments: Namespace) -> None:
    length = arguments.sequence_length
    tokenizer = _load(arguments, **{"sequence_length": length} if length else {})
    keras_tok.export_saved_model(tokenizer, arguments.folder, overwrite=arguments.overwrite)
    print(f"{arguments.folder}: a SavedModel with the signatures serving_default and detokenize.")


def _load(arguments: Namespace, **options: Any) -> Any:
    name = arguments.tokenizer
    is_file = name not in BY_ANY_NAME and (
        os.path.isfile(name)
        or (name.endswith((".json", ".model", ".tiktoken")) and not name.startswith("hf://"))
    )
    is_file = is_file and not os.path.isdir(name)
    if arguments.pattern and not is_file:
        raise ValueError(f"--pattern is for a .tiktoken file, and {name} is not a file.")
    if not is_file:
        check_source(name)
    start_tensorflow()
    if is_file:
        return keras_tok.Tokenizer.from_file(name, pattern=arguments.pattern, **options)
    return keras_tok.Tokenizer.from_preset(name, **options)


def _texts(
    arguments: Namespace, paths: list[str], on_bytes: Callable[[int], object] | None = None
) -> Iterator[bytes]:
    for path in paths:
        yield from read_texts(
            path,
            arguments.field,
            input_format=arguments.input_format,
            encoding=arguments.encoding,
            on_bytes=on_bytes,
        )


def _total_bytes(paths: list[str]) -> int | None:
    return sum(map(os.path.getsize, paths)) if all(map(os.path.isfile, paths)) else None
