"""Runs one command, and turns its failure into one line and an exit status."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from informer_hf.cli.arguments import parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe gets UTF-8, as a file does; a terminal gets what it can show
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        from informer_hf.cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            getattr(commands, options.command)(options)
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("error: interrupted.", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("INFORMER_HF_DEBUG"):
            raise
        kind = "" if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: "
        words = " ".join(str(error).split())
        shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in words)
        print(f"error: {kind}{shown}", file=sys.stderr)
        return 1
    return 0
