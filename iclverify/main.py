"""This module holds the commands, and what their endings mean as exit statuses."""

import atexit
import errno
import gc
import io
import os
import sys
import traceback
import warnings
from typing import Annotated

import typer

import theory
from iclverify import judging, outputs, settings, work
from theory.plumbing.text import printable

BAD_INPUT, INTERNAL, INTERRUPTED, READER_GONE = 2, 70, 130, 141

app = typer.Typer(
    help="Derive, optimise and test the loss of attention models that learn regression in context.",
    epilog="Exit status: 0 fine, 1 refuted or failed, 2 bad input, 3 inconclusive, 70 a fault of iclverify.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    judging.check,
    settings.loss,
    settings.optimum,
    outputs.table,
    outputs.figure,
    outputs.report,
    judging.verify,
    judging.audit,
    work.sweep,
    work.train,
    work.shell,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        try:
            print(f"iclverify {metadata.version('iclverify')}")
        except metadata.PackageNotFoundError:
            print("iclverify, from a checkout that is not installed")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _refusal(error: BaseException) -> object:
    """Return what to tell the user, or None if the fault is ours."""
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
    if hasattr(error, "format_message"):  # a usage error, whose class depends on Typer's version
        return error.format_message()
    return error if isinstance(error, theory.BadInput) else None


def _is_closed_pipe(error: BaseException | None) -> bool:
    """Windows reports it as an invalid argument. An error about a file names the file, and so reads differently."""
    invalid = OSError(errno.EINVAL, os.strerror(errno.EINVAL))
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and str(error) == str(invalid))


def _flush() -> None:
    """Flush now, so that a full disk or a closed pipe is met here and not as Python ends."""
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not _is_closed_pipe(error):  # a reader that has seen enough changes no verdict
            raise OSError(error.errno, f"cannot write the standard output: {error.strerror}") from None


def _run(arguments: list[str]) -> int:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {printable(message)}", file=sys.stderr)
        try:
            return int(app(arguments or ["--help"], prog_name="iclverify", standalone_mode=False) or 0)
        except typer.Abort as abort:  # Typer takes any EOFError for the user's Ctrl-D
            raise abort.__cause__ or KeyboardInterrupt from None
        except SystemExit as stop:  # and ends with 1 on a closed pipe, which would read as a refutation
            raise stop.__context__ if isinstance(stop.__context__, BrokenPipeError) else stop from None
        finally:
            _flush()


def _collect_less_garbage() -> None:
    """Our libraries make half a million objects as they load. Searching them for cycles is a fifth of a short run."""
    atexit.register(gc.freeze)
    if sys.argv[1:2] in (["loss"], ["optimum"]):  # the other commands can run long, and need their memory back
        gc.set_threshold(10**6)


def main(arguments: list[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        _collect_less_garbage()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if _is_closed_pipe(error):
            return READER_GONE
        if (message := _refusal(error)) is not None:
            print(f"error: {printable(message)}", file=sys.stderr)
            return BAD_INPUT
        traceback.print_exc()
        return INTERNAL  # not 1, which would read as a refutation
