"""Runs a command, and turns a failure into one message and an exit status."""

import os
import signal
import sys
import warnings
from typing import Any, NoReturn

from keras_tok.cli import commands
from keras_tok.cli.arguments import parse, with_flags
from keras_tok.views import readable


def main() -> NoReturn:
    # Texts are UTF-8 whatever the locale, as they are on the way in.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    # By default that signal skips every `finally`, which would leave half-written files behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(run(sys.argv[1:]))


def run(argv: list[str]) -> int:
    arguments = parse(argv)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            getattr(commands, arguments.command)(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            _discard_output()
            return 141
        except KeyboardInterrupt:
            print("keras-tok: interrupted.", file=sys.stderr)
            return 130
        except Exception as error:
            if (message := _message(error)) is None:
                raise
            print(f"keras-tok: error: {readable(with_flags(message, arguments))}", file=sys.stderr)
            try:
                sys.stdout.flush()
            except OSError:
                _discard_output()
            return 1
    return 0


def _message(error: Exception) -> str | None:
    """None for what can only be a fault in this package, whose traceback is worth having."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, OSError | ValueError | TypeError | ImportError):
        return str(error)
    tensorflow = sys.modules.get("tensorflow")
    if tensorflow and isinstance(error, tensorflow.errors.OpError):
        # A graph error begins with the stack of the op, and ends with its name.
        lines = str(error.message).partition("\t [[")[0].strip().splitlines()  # type: ignore[attr-defined]
        return lines[-1] if lines else type(error).__name__
    return None


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"keras-tok: warning: {readable(str(message))}", file=sys.stderr)


def _discard_output() -> None:
    """Python flushes standard output again as it exits, and would report the failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
