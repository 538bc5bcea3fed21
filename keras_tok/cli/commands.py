"""A function for each command."""

import contextlib
import os
import sys
import textwrap
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from keras_tok.cli import chat
from keras_tok.cli.arguments import CHUNK_KEYS, TRAINABLE, with_flags
from keras_tok.cli.id_rows import rows_of_ids
from keras_tok.cli.quiet import start_tensorflow
from keras_tok.corpus.batches import Records, enlarged
from keras_tok.corpus.conversations import conversation_batches
from keras_tok.corpus.parquet import import_pyarrow
from keras_tok.corpus.paths import STANDARD_INPUT, expand_paths, progress_bar
from keras_tok.corpus.rows import text_batches
from keras_tok.corpus.text_files import OnBytes
from keras_tok.formats.saved import SAVED_FILE
from keras_tok.loading.file_types import FILE_TYPES, file_type_of
from keras_tok.loading.presets import BY_ANY_NAME, PRESETS, check_source, other_names
from keras_tok.shards.manifest import is_part_of
from keras_tok.storage import hub
from keras_tok.storage.paths import as_path, is_same, url_in
from keras_tok.storage.publishing import output_folder
from keras_tok.views import json_line, readable

# A length saved with a tokenizer is for a model's input. Here it would drop text.
_FOR_CORPORA: dict[str, Any] = {"sequence_length": None, "output_dtype": "int32"}
_SAVED_FILES = (SAVED_FILE, "tokenizer.json", "tokenizer_config.json")


def presets(_: Namespace) -> None:
    width = max(map(len, PRESETS))
    for name, preset in PRESETS.items():
        print(f"{name:{width}}  {preset.description}")
        if others := other_names(name):
            indent = " " * (width + 2)
            also = f"Also: {', '.join(others)}"
            print(textwrap.fill(also, 120, initial_indent=indent, subsequent_indent=indent))


def encode(arguments: Namespace) -> None:
    output, columns = arguments.output, list(dict.fromkeys(arguments.keep))
    if output and url_in(output):
        output_folder(output)  # now, and not after the tokenizer has loaded
    paths = [] if arguments.texts else _paths(arguments, lambda path: _is_output(path, output))
    if arguments.format == "parquet":
        import_pyarrow("Parquet")  # now, and not after the tokenizer has loaded
    options: Any = {"special_tokens_in_strings": False} if arguments.plain_special_tokens else {}
    tokenizer = _load(arguments.tokenizer, arguments.pattern, **_FOR_CORPORA, **options)

    from keras_tok.cli.encoders import LocalEncoder, ServiceEncoder
    from keras_tok.shards.folder import new_manifest, write_shards
    from keras_tok.shards.jsonl import json_lines

    layer, rules, options = tokenizer, [], chat.call_options(arguments)
    if arguments.chat:
        layer = chat.chat_layer(tokenizer, arguments, output)
        rules = [options, *layer.compiled.description()]
    as_record = (
        partial(chat.typed_conversation, arguments=arguments) if arguments.chat else os.fsencode
    )
    encoder: LocalEncoder | ServiceEncoder
    if arguments.service:
        encoder = ServiceEncoder(layer, arguments.service, arguments.service_timeout, **options)
    else:
        encoder = LocalEncoder(layer, **options)
    typed = paths == [STANDARD_INPUT] and sys.stdin.isatty()
    if typed and not output and not columns:
        for line in sys.stdin.buffer:
            for rows in encoder([Records([as_record(line.rstrip(b"\r\n"))], [])]):
                print(json_lines(rows).decode(), end="", flush=True)
        return

    shown = bool(paths) and not typed and (bool(output) or not sys.stdout.isatty())
    with progress_bar("Encoding", paths, shown=shown) as bar:
        given = [Records(list(map(as_record, arguments.texts)), [])]
        batches = _batches(arguments, paths, bar.update, keep=columns) if paths else given
        if not output:
            for rows in encoder(enlarged(batches)):
                sys.stdout.buffer.write(json_lines(rows, columns))
            return
        kind, shard_bytes = arguments.format or "jsonl", max(1, round(arguments.shard_size * 1e6))
        wanted = new_manifest(kind, tokenizer, columns, rules, layer.made_at if rules else None)
        manifest = write_shards(output, batches, wanted, encoder, shard_bytes)
    print(
        f"{arguments.output}: {manifest.texts:,} {'conversations' if rules else 'texts'}, "
        f"{manifest.tokens:,} tokens, "
        f"{len(manifest.shards):,} {'shard' if len(manifest.shards) == 1 else 'shards'}."
    )


def decode(arguments: Namespace) -> None:
    tokenizer = _load(arguments.tokenizer, arguments.pattern)

    from keras_tok.layers.tokenizer.engine import engine_of

    for batch in rows_of_ids(arguments.ids, len(engine_of(tokenizer).spec.target_side.vocabulary)):
        texts = tokenizer.detokenize(batch, skip_special_tokens=arguments.skip_special_tokens)
        for text in map(bytes.decode, texts.numpy()):
            if arguments.json:
                print(json_line({"text": text}))
            else:  # a pipe or a file gets the text as it is
                print(readable(text) if sys.stdout.isatty() else text)


def show(arguments: Namespace) -> None:
    given = chat.shown_conversation(arguments) if arguments.chat else os.fsencode(arguments.text)
    tokenizer = _load(arguments.tokenizer, arguments.pattern)
    if arguments.chat:
        view = chat.chat_layer(tokenizer, arguments).compiled.view(
            given, **chat.call_options(arguments)
        )
    else:
        view = tokenizer.show(given)
    if arguments.html:
        page = view.page(arguments.tokenizer)
        as_path(arguments.html).write_bytes(page.encode(errors="replace"))
    print(view)


def count(arguments: Namespace) -> None:
    names, paths = arguments.tokenizer, _paths(arguments, _is_output)
    are_ranks = [_is_file(name) and file_type_of(name).needs_pattern for name in names]
    tokenizers = [
        # Where no file takes the pattern, each is given it, and says so.
        _load(name, arguments.pattern if ranks or not any(are_ranks) else None, **_FOR_CORPORA)
        for name, ranks in zip(names, are_ranks, strict=True)
    ]

    from keras_tok.cli.counts import ChatCounts, Counts, report
    from keras_tok.cli.encoders import LocalEncoder, in_threads, naming_the_row

    encoders, counts = [], list[Any]()
    for name, each in zip(names, tokenizers, strict=True):
        layer = chat.chat_layer(each, arguments, outputs=["error"]) if arguments.chat else each
        encoders.append(LocalEncoder(layer, **chat.call_options(arguments)))
        most = arguments.max_length or each.max_length
        kind = partial(ChatCounts, max_length=most) if arguments.chat else Counts
        counts.append(kind(name, each.unknown_token_id))

    def by_each(batch: Records) -> tuple[Records, list[Any]]:
        return batch, [naming_the_row(each.encode, batch) for each in encoders]

    def unread(message: str) -> None:
        for each in counts:
            each.note("unread", message)

    text_bytes = 0
    with progress_bar("Counting", paths) as bar:
        batches = _batches(
            arguments, paths, bar.update, on_bad_row=unread if arguments.chat else None
        )
        for batch, results in in_threads(by_each, enlarged(batches)):
            text_bytes += sum(map(len, batch.texts))
            for each, rows in zip(counts, results, strict=True):
                each.add(rows, batch.locations)
    lines = (json_line(each.summary(text_bytes)) for each in counts)
    print("\n".join(lines) if arguments.json else readable(report(counts, text_bytes)))
    if arguments.chat:
        for line in dict.fromkeys(line for each in counts for line in each.named_rows):
            print(readable(with_flags(line, arguments)), file=sys.stderr)
        if bad := max(each.summary(0)["bad_rows"] for each in counts):
            raise ValueError(f"The counts leave out bad rows: {bad:,}. Mend or delete them.")


def chunk(arguments: Namespace) -> None:
    paths, keys = _paths(arguments, _is_output), (*CHUNK_KEYS, *arguments.keep)
    tokenizer = _load(arguments.tokenizer, arguments.pattern)
    if arguments.max_tokens is None and tokenizer.max_length is None:
        raise ValueError(f"{arguments.tokenizer} gives no limit of its own. Pass --max-tokens N.")
    options = {"prefix": arguments.prefix, "overlap": arguments.overlap, "offset_unit": "char"}
    chunker = start_tensorflow().Chunker(tokenizer, arguments.max_tokens, **options)

    from keras_tok.cli.encoders import in_threads, naming_the_row
    from keras_tok.shards.jsonl import kept_line

    work = partial(naming_the_row, lambda batch: (batch, chunker(batch.texts)))
    done = 0
    with progress_bar("Chunking", paths, shown=not sys.stdout.isatty()) as bar:
        batches = enlarged(
            _batches(arguments, paths, bar.update, keep=arguments.keep, documents=True)
        )
        for batch, chunks in in_threads(work, batches):
            columns = (chunks[key].numpy().tolist() for key in ("text", "offsets", "sample_index"))
            for text, span, row in zip(*columns, strict=True):
                kept = batch.kept[row] if batch.kept else ()
                values = text.decode(), *span, done + row, batch.locations[row].file, *kept
                line = kept_line(keys, values, "Leave") + "\n"
                sys.stdout.buffer.write(line.encode(errors="backslashreplace"))
            done += len(batch.texts)


def train(arguments: Namespace) -> None:
    saved = [as_path(arguments.output) / name for name in _SAVED_FILES]
    paths = _paths(arguments, lambda path: any(is_same(as_path(path), each) for each in saved))
    folder = output_folder(arguments.output)  # now, not after an hour's work
    if isinstance(folder, Path) and not os.access(folder, os.W_OK):
        raise PermissionError(f"{arguments.output} cannot be written to. Choose another folder.")
    api = start_tensorflow()
    texts = (text for batch in _batches(arguments, paths) for text in batch.texts)
    if arguments.like:
        learn = _load(arguments.like, arguments.pattern).retrain
    else:
        name = TRAINABLE[arguments.kind]
        learn = getattr(api.models if name in api.models.__all__ else api, name).train
    names = "vocabulary_size max_vocabulary_size max_length lowercase special_tokens model_type"
    given = {name: getattr(arguments, name) for name in names.split()}
    tokenizer = learn(texts, **{name: value for name, value in given.items() if value is not None})
    if arguments.format == "transformers":
        tokenizer.export_to_transformers(arguments.output)
    else:
        tokenizer.save_to_preset(arguments.output)
    print(
        f"{arguments.output}: {type(tokenizer).__name__}, {tokenizer.vocabulary_size():,} tokens."
    )


def export(arguments: Namespace) -> None:
    length = arguments.sequence_length
    tokenizer = _load(
        arguments.tokenizer, arguments.pattern, **{"sequence_length": length} if length else {}
    )
    if arguments.format == "transformers":
        tokenizer.export_to_transformers(arguments.folder)
        return print(f"{arguments.folder}: a folder that `AutoTokenizer.from_pretrained` loads.")
    start_tensorflow().export_saved_model(
        tokenizer, arguments.folder, overwrite=arguments.overwrite
    )
    print(f"{arguments.folder}: a SavedModel with the signatures serving_default and detokenize.")


def _is_file(name: str) -> bool:
    """Whether a tokenizer is a file. Raises if it is nothing at all, before TensorFlow loads."""
    has_ending = name.lower().endswith(tuple(end for kind in FILE_TYPES for end in kind.endings))
    if hub.is_model(name):
        return has_ending and name.count("/") > 3  # a repository's own name may end so too
    if name in BY_ANY_NAME or as_path(name).is_dir():
        return False
    if as_path(name).is_file() or has_ending:
        return True
    check_source(name)
    return False


def _load(name: str, pattern: str | None, **options: Any) -> Any:
    is_file = _is_file(name)
    if pattern and not is_file:
        raise ValueError(f"--pattern is for a .tiktoken or .gguf file, and {name} is not a file.")
    api = start_tensorflow()
    if is_file:
        return api.Tokenizer.from_file(name, pattern=pattern, **options)
    return api.Tokenizer.from_preset(name, **options)


def _paths(arguments: Namespace, is_output: Callable[[str], bool]) -> list[str]:
    return expand_paths(arguments.input or [STANDARD_INPUT], is_output)


def _is_output(path: str, folder: str | None = None) -> bool:
    """Whether this run writes the file: as a shard, or through a shell's `>`."""
    if folder:
        return is_part_of(folder, path)
    with contextlib.suppress(OSError):
        return os.path.samestat(os.stat(path), os.fstat(sys.stdout.fileno()))
    return False


def _batches(
    arguments: Namespace, paths: list[str], on_bytes: OnBytes = None, **more: Any
) -> Iterator[Records]:
    read = conversation_batches if getattr(arguments, "chat", False) else text_batches
    options = chat.read_options(arguments, on_bytes=on_bytes, **more)
    return (batch for path in paths for batch in read(path, options))
