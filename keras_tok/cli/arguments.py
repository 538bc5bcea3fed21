"""The options of each command."""

import argparse
import codecs
import math
import re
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
_NO_FLAGS = ("tokenizer", "text", "texts", "ids", "kind", "folder", "input", "output", "columns")
_ONLY_IN_PYTHON = (
    r"columns=\{.*?\} or (?=--column)|, or `adapt_messages=False` to go without"
    r"|Leave `\w+` out of `outputs`, or | For a prompt alone, [^.]*\."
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
    checks = {"encode": _check_encode, "chunk": _check_chunk, "train": _check_train}
    if arguments.command == "export" and arguments.format == "transformers":
        for name in ("sequence_length", "overwrite"):
            if getattr(arguments, name):
                command.error(f"--{name.replace('_', '-')} is only for a SavedModel")
    if "chat" in arguments:
        _check_chat(command, arguments)
    if check := checks.get(arguments.command):
        check(command, arguments)
    return arguments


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
        " llama3, qwen2, o200k or a regular expression",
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
        default=[],
        metavar="OURS=THEIRS",
        help="the file's key for a part, as in prompt=topic; label= ignores a key",
    )


def _check_chat(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    for name in ("chat_template", "reply", "max_length", "column", "row", "line"):
        if getattr(arguments, name, None) and not arguments.chat:
            parser.error(f"--{name.replace('_', '-')} is for conversations, so it needs --chat")
    if arguments.chat and getattr(arguments, "plain_special_tokens", False):
        parser.error("--chat always keeps a message's special tokens plain, so leave that out")
    if arguments.chat and "assistant_mask" in getattr(arguments, "keep", ()):
        parser.error("--keep assistant_mask would clash with the new mask. Rename it in the input")
    if not all("=" in pair for pair in arguments.column):
        parser.error("--column takes our key and the file's, as in prompt=topic")
    pairs = (pair.partition("=") for pair in arguments.column)
    arguments.columns = {ours: theirs or None for ours, _, theirs in pairs}
    try:
        checked_columns(arguments.columns)
    except ValueError as error:
        parser.error(f"--column: {error}")
    arguments.chat_options = {"reply": arguments.reply or "completion"} if arguments.chat else {}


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


def _check_encode(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    if arguments.texts and arguments.input:
        parser.error("give texts or --input, not both")
    if arguments.format not in (None, "jsonl") and not arguments.output:
        parser.error(f"--format {arguments.format} writes files, so it needs --output DIR")
    arguments.keep = list(dict.fromkeys(arguments.keep))
    if arguments.keep and arguments.format in ("npy", "tfrecord"):
        parser.error(
            f"--format {arguments.format} holds only ids. For --keep, use jsonl or parquet"
        )
    if arguments.keep and arguments.texts:
        parser.error("--keep takes columns from --input, and texts have none")
    if "token_ids" in arguments.keep:
        parser.error("--keep token_ids would clash with the new ids. Rename it in the input")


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


def _check_chunk(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    arguments.keep = list(dict.fromkeys(arguments.keep))
    for key in set(arguments.keep) & set(CHUNK_KEYS):
        parser.error(f"--keep {key} would clash with the chunk's own. Rename it in the input")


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
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--row", type=_positive(int), help="with --chat and a file (default: 1)")
    which.add_argument("--line", type=_positive(int), help="or the row that begins on this line")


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


def _check_train(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    if (arguments.kind is None) == (arguments.like is None):
        parser.error("give either a kind, such as bpe, or --like TOKENIZER")
    if arguments.pattern and not arguments.like:
        parser.error("--pattern is for a .tiktoken file after --like")
    given = {
        name: getattr(arguments, name) for name in ("lowercase", "special_tokens", "model_type")
    }
    arguments.rules = {name: value for name, value in given.items() if value is not None}
    if arguments.like and arguments.rules:
        name = next(iter(arguments.rules)).replace("_", "-")
        parser.error(f"--like keeps that tokenizer's rules, so leave --{name} out")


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
        return f"--{name.replace('_', '-')} {value if value != 'True' else ''}".rstrip()

    message = re.sub(_ONLY_IN_PYTHON, "", message).replace(". pass `", ". Pass `")
    return re.sub(r"`(\w+)(?:=([^`]*))?`|(?<![\w'\"/-])(\w+_size)=(\d+)", flag, message)
