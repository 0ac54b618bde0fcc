"""The commands, and what their endings mean as exit statuses."""

import io
import os
import sys
import traceback

import typer

from iclverify import judging, outputs, settings, work

BAD_INPUT, INTERNAL, INTERRUPTED = 2, 70, 130

app = typer.Typer(
    help="Derive, optimise and test the loss of attention models that learn regression in context.",
    epilog="Exit status: 0 fine, 1 a check failed or a claim was refuted, 2 bad input, 3 inconclusive.",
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
    work.sweep,
    work.train,
    work.shell,
):
    app.command()(command)


def _refuse(message: object) -> int:
    # Not theory.plumbing.text: importing theory takes a second.
    line = "".join(x if x.isprintable() else ascii(x)[1:-1] for x in " ".join(str(message).split()))
    print(f"error: {line}", file=sys.stderr)
    return BAD_INPUT


def main(arguments: list[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        arguments = sys.argv[1:] if arguments is None else arguments
        return int(app(arguments or ["--help"], prog_name="iclverify", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
    except ValueError as error:
        return _refuse(error)
    except Exception as error:
        if hasattr(error, "format_message"):  # a usage error, whose class depends on Typer's version
            return _refuse(error.format_message())
        traceback.print_exc()
        return INTERNAL  # not 1, which would read as a refutation
