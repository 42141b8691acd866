"""What every command shares: any failure ends in one line and a non-zero exit."""

import atexit
import gc
import os
import signal
import sys
from collections import Counter
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand

from benchmark.errors import Refusal
from benchmark.markdown import one_line

INTERRUPTED = 130
# Typer does not export it, and its releases keep it in different modules.
UsageError: Any = typer.BadParameter.__base__


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that takes one value, the parser would silently keep the last."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for each, count in Counter(given).items():
            if count > 1 and not (each.multiple or getattr(each, "is_flag", True)):
                raise UsageError(f"{each.opts[0]} takes one value, and was given {count} times.")
        return super().parse_args(ctx, args)


class _App(typer.Typer):
    def command(self, *arguments: Any, **keywords: Any) -> Any:
        return super().command(*arguments, cls=_Command, **keywords)


def new_app(description: str | None = None) -> typer.Typer:
    return _App(
        help=description,
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def run(app: typer.Typer, name: str) -> None:
    if ours := sys.stdout is sys.__stdout__:
        _own_the_process()
    command = typer.main.get_command(app)
    try:
        with command.make_context(name, sys.argv[1:]) as context:
            command.invoke(context)
        sys.stdout.flush()
    except typer.Exit as ending:
        sys.exit(ending.exit_code)
    except KeyboardInterrupt as error:
        _fail("interrupted", error, INTERRUPTED)
    except UsageError as error:
        if not sys.argv[1:]:
            error.show()
            sys.exit(error.exit_code)
        _fail(f"error: {error.format_message()} See --help.", None, error.exit_code)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (Refusal, OSError, MemoryError) as error:
        if os.environ.get("VIDBENCH_DEBUG"):
            raise
        _fail(f"error: {str(error) or type(error).__name__}", error, 1)
    finally:
        if ours:
            sys.stdout = sys.stderr  # For what a model prints as Python ends.
    sys.exit(0)


def _own_the_process() -> None:
    # A scheduler's request to stop then cleans up as Ctrl-C does. A model's workers just stop.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    # Python would spend half a second collecting torch's objects as it ends.
    atexit.register(gc.freeze)
    # Standard output moves to a descriptor that C code and child processes do not write to.
    # Tables hold arrows and users' text, which not every console's encoding has.
    sys.stdout = os.fdopen(os.dup(1), "w", 1, sys.stdout.encoding, "replace")
    os.dup2(2, 1)


def with_notes(message: str, error: BaseException | None) -> str:
    while error:
        message = "; ".join([message, *getattr(error, "__notes__", ())])
        error = error.__context__
    return message


def _fail(message: str, error: BaseException | None, status: int) -> NoReturn:
    print(one_line(with_notes(message, error)), file=sys.stderr)
    sys.exit(status)
