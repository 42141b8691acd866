"""What every command shares: any failure ends in one line and a non-zero exit."""

import io
import os
import signal
import sys
from typing import NoReturn

import typer

from benchmark.errors import Refusal
from benchmark.markdown import one_line

INTERRUPTED = 130


def new_app(description: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=description,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def run(app: typer.Typer, name: str) -> None:
    # A scheduler's request to stop then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Tables hold arrows and users' text, which not every console's encoding has.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name=name)
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            _fail("interrupted", ending, INTERRUPTED)
        raise
    except (Refusal, OSError, MemoryError) as error:
        if os.environ.get("VIDBENCH_DEBUG"):
            raise
        _fail(f"error: {str(error) or type(error).__name__}", error, 1)


def _fail(message: str, error: BaseException | None, status: int) -> NoReturn:
    while error:
        message = "; ".join([message, *getattr(error, "__notes__", ())])
        error = error.__context__
    print(one_line(message), file=sys.stderr)
    sys.exit(status)
