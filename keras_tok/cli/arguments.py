"""The options of each command."""

import argparse
import codecs
import math
import re
from collections.abc import Iterator
from typing import Any

import keras_tok
from keras_tok.corpus.conversation_shapes import checked_columns
from keras_tok.corpus.rows import INPUT_FORMATS
from keras_tok.shards.manifest import SHARD_FORMATS

TRAINABLE = {
    "word": "WordTokenizer",
    "wordpiece": "WordPieceTokenizer",
    "bpe": "BytePairTokenizer",
    "sentencepiece": "SentencePieceTokenizer",
    "xlm-roberta": "XLMRobertaTokenizer",
    **{
        family.lower(): f"{family}Tokenizer"
        for family in ("Albert", "Bert", "Falcon", "GPT2", "Roberta", "T5", "XLNet")
    },
}


# These are in the parsed arguments too, but a message means something else by them.
_NO_FLAGS = ("tokenizer", "text", "texts", "ids", "kind", "folder", "input", "output")
_ONLY_IN_PYTHON = (
    r"columns=\{.*?\} or (?=--column)|, or `adapt_messages=False` to go without"
    r"|Leave `\w+` out of `outputs`, or | For a prompt alone, [^.]*\."
)
_NEEDS = (
    (["chat_template", "reply", "max_length", "column", "row"], "chat"),
    (["format npy", "format parquet", "format tfrecord"], "output"),
    (["pattern"], "like"),
)
_EXCLUDES = (
    (["input", "keep"], "texts"),
    (["plain_special_tokens"], "chat"),  # which always keeps a message's special tokens plain
    (["format npy", "format tfrecord"], "keep"),  # they hold only ids
    (["kind", "lowercase", "special_tokens", "model_type"], "like"),
    (["sequence_length", "overwrite"], "format transformers"),
)
CHUNK_KEYS = ("text", "start", "end", "sample_index", "file")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="keras-tok",
        description="Encode, decode, chunk, inspect, compare, train and export tokenizers.",
    )
    parser.add_argument("--version", action="version", version=keras_tok.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_options in (
        ("encode", "turn texts or files into token ids", _encode),
        ("decode", "turn token ids into text", _decode),
        ("show", "show the tokens of a text, with their ids and spans", _show),
        ("count", "compare tokenizers on a corpus", _count),
        ("chunk", "cut documents into chunks that fit a model", _chunk),
        ("train", "learn a vocabulary from files", _train),
        ("export", "write a SavedModel that serves text, or a folder for transformers", _export),
        ("presets", "list the built-in tokenizers", lambda _: None),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        command.set_defaults(command=name)
        add_options(command)

    if not argv or argv[0] not in commands.choices:
        return parser.parse_args(argv)
    command = commands.choices[argv[0]]
    # Only this way of parsing takes an option between the tokenizer and the texts.
    read = command.parse_args if "--" in argv else command.parse_intermixed_args
    arguments = read(argv[1:])
    for mistake in _mistakes(vars(arguments)):
        command.error(mistake)
    return arguments


def _mistakes(given: dict[str, Any]) -> Iterator[str]:
    """Yields what is wrong with options that are each right alone."""
    stated = {name for name, value in given.items() if value} | {f"format {given.get('format')}"}
    stated |= {"lowercase"} if given.get("lowercase") is False else set()
    for name in sorted(stated):
        for names, other in _NEEDS:
            if name in names and other in given.keys() - stated:
                yield f"{_flag(name)} needs {_flag(other)}"
        for names, other in _EXCLUDES:
            if name in names and other in stated:
                yield f"{_flag(name)} cannot go with {_flag(other)}. Leave one of them out"
    try:
        checked_columns(dict(given.get("column", ())))
    except ValueError as error:
        yield f"--column: {error}"
    if "kind" in given and not stated & {"kind", "like"}:
        yield "give either a kind, such as bpe, or --like TOKENIZER"
    written = ["token_ids", *["assistant_mask"] * ("chat" in stated)]
    for key in {*given.get("keep", ())} & {*(CHUNK_KEYS if "max_tokens" in given else written)}:
        yield f"--keep {key} would clash with the new {key}. Rename it in the input"


def _flag(name: str) -> str:
    return name if name in ("texts", "kind") else f"--{name.replace('_', '-')}"


def _tokenizer(parser: argparse.ArgumentParser, nargs: Any = None, name: str = "tokenizer") -> None:
    parser.add_argument(
        name,
        nargs=nargs,
        metavar="TOKENIZER",
        help="a preset, hf://owner/repo, a folder, or a .json, .model, .tiktoken or .gguf file",
    )
    parser.add_argument(
        "--pattern",
        help="for a .tiktoken file, or a .gguf that has none: gpt2, cl100k, "
        "llama3, qwen2, o200k or a regular expression",
    )


def _input(parser: argparse.ArgumentParser, *, required: bool) -> None:
    group = parser.add_argument_group("input")
    group.add_argument(
        "--input",
        nargs="+",
        action="extend",
        required=required,
        metavar="FILE",
        help="text, JSON Lines, CSV, TSV (also as .gz, .zst, .bz2 or .xz) or Parquet: a path, a "
        "glob, a folder, or - for a pipe",
    )
    group.add_argument("--field", help="the key or column that holds the text (default: text)")
    group.add_argument(
        "--input-format", choices=INPUT_FORMATS, help="default: by each file's suffix"
    )
    group.add_argument(
        "--encoding", type=_encoding, help="for files without a byte-order mark that are not UTF-8"
    )


def _chat(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("conversations")
    group.add_argument(
        "--chat", action="store_true", help="read conversations, and apply the chat template"
    )
    group.add_argument("--chat-template", metavar="FILE", help="Jinja source to use instead")
    group.add_argument(
        "--reply", metavar="KEY", help="what follows a prompt, such as chosen (default: completion)"
    )
    group.add_argument(
        "--column",
        action="append",
        type=_column,
        default=[],
        metavar="OURS=THEIRS",
        help="the file's key for a part, as in prompt=topic; label= ignores a key",
    )


def _keep(parser: Any, where: str) -> None:
    parser.add_argument(
        "--keep",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help=f"carry these columns or keys along, {where}",
    )


def _encode(parser: argparse.ArgumentParser) -> None:
    _tokenizer(parser)
    parser.add_argument(
        "texts", nargs="*", default=[], metavar="TEXT", help="default: the lines of standard input"
    )
    parser.add_argument(
        "--plain-special-tokens",
        action="store_true",
        help="treat special tokens typed in the text as ordinary text",
    )
    _input(parser, required=False)
    _chat(parser)
    group = parser.add_argument_group(
        "output (default: one JSON object a line, on standard output)"
    )
    group.add_argument(
        "--output", metavar="DIR", help="write shards and a manifest; run again to resume"
    )
    group.add_argument("--format", choices=SHARD_FORMATS, help="default: jsonl")
    _keep(group, "to standard output, jsonl or parquet")
    group.add_argument(
        "--shard-size",
        type=_positive(float),
        default=32,
        metavar="MB",
        help="megabytes of text in a shard (default: %(default)s)",
    )
    group = parser.add_argument_group("many machines")
    group.add_argument("--service", metavar="ADDRESS", help="a tf.data dispatcher, as host:port")
    group.add_argument(
        "--service-timeout",
        type=_positive(float),
        default=20,
        metavar="SECONDS",
        help="silence after which missing work is sent again (default: %(default)s)",
    )


def _count(parser: argparse.ArgumentParser) -> None:
    _tokenizer(parser, "+")
    _input(parser, required=False)
    parser.add_argument("--json", action="store_true", help="print an object for each tokenizer")
    _chat(parser)
    parser.add_argument(
        "--max-length", type=_positive(int), metavar="N", help="with --chat (default: the model's)"
    )


def _chunk(parser: argparse.ArgumentParser) -> None:
    _tokenizer(parser)
    _input(parser, required=False)
    parser.add_argument(
        "--max-tokens",
        type=_positive(int),
        metavar="N",
        help="with the model's template (default: the model's limit)",
    )
    parser.add_argument(
        "--overlap", type=int, default=0, metavar="N", help="the most tokens that a chunk repeats"
    )
    parser.add_argument("--prefix", default="", help="begins each chunk, and counts in its tokens")
    _keep(parser, "to each chunk")


def _decode(parser: argparse.ArgumentParser) -> None:
    _tokenizer(parser)
    parser.add_argument(
        "ids",
        nargs="*",
        default=[],
        metavar="ID",
        help="default: a row of ids on each line of standard input, such as encode prints",
    )
    parser.add_argument("--skip-special-tokens", action="store_true", help="leave them out")
    parser.add_argument("--json", action="store_true", help='print {"text": ...} for each row')


def _show(parser: argparse.ArgumentParser) -> None:
    _tokenizer(parser)
    parser.add_argument("text", metavar="TEXT")
    parser.add_argument("--html", metavar="FILE", help="also write a self-contained page")
    _chat(parser)
    parser.add_argument("--field", help="with --chat, the key that holds the conversation")
    parser.add_argument("--row", type=_positive(int), help="with --chat and a file (default: 1)")


def _train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind",
        nargs="?",
        choices=TRAINABLE,
        help="an algorithm or a model family, unless --like names a tokenizer whose rules to keep",
    )
    _tokenizer(parser, name="--like")
    _input(parser, required=True)
    size = parser.add_mutually_exclusive_group(required=True)
    count: Any = {"type": _positive(int), "metavar": "N"}
    size.add_argument("--vocabulary-size", **count, help="with the special tokens")
    size.add_argument("--max-vocabulary-size", **count, help="or a cap, for a small corpus")
    parser.add_argument("--max-length", **count, help="the longest input of the model")
    parser.add_argument(
        "--format", choices=("keras-tok", "transformers"), help="of the folder (default: keras-tok)"
    )
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder to save in")
    parser.add_argument(
        "--lowercase", action=argparse.BooleanOptionalAction, help="word, wordpiece, bert, albert"
    )
    parser.add_argument(
        "--special-tokens", nargs="+", action="extend", metavar="TOKEN", help="never split these"
    )
    parser.add_argument(
        "--model-type",
        choices=("unigram", "bpe", "word", "char"),
        help="for sentencepiece and its families (default: unigram)",
    )


def _export(parser: argparse.ArgumentParser) -> None:
    _tokenizer(parser)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument(
        "--sequence-length",
        type=_positive(int),
        metavar="N",
        help="cut or pad each row to this length (default: pad to the longest row)",
    )
    parser.add_argument(
        "--format", choices=("saved-model", "transformers"), help="default: saved-model"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace another model in DIR")


def _positive(kind: type) -> Any:
    def number(text: str) -> Any:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return value

    return number


def _column(pair: str) -> tuple[str, str | None]:
    ours, sign, theirs = pair.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError("it takes our key and the file's, as in prompt=topic")
    return ours, theirs or None


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not an encoding. Try cp1252") from None
    return codecs.lookup(name).name


def with_flags(message: str, arguments: argparse.Namespace) -> str:
    """Respells "`max_tokens`", "`overlap=2`" and "vocabulary_size=9" as this command's flags."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1] or match[3], match[2] or match[4] or ""
        if name not in arguments or name in _NO_FLAGS:
            return match[0]
        return f"{_flag(name)} {value if value != 'True' else ''}".rstrip()

    message = re.sub(_ONLY_IN_PYTHON, "", message).replace(". pass `", ". Pass `")
    return re.sub(r"`(\w+)(?:=([^`]*))?`|(?<![\w'\"/-])(\w+_size)=(\d+)", flag, message)
