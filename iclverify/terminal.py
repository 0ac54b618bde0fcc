"""This module holds options that several commands share, and printing."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

STATUS = {"confirmed": 0, "refuted": 1, "inconclusive": 3}


def number(flag: str, text: str) -> Any:
    """Read a flag's value as a formula: 1/3 and 1e6 will do."""
    from theory.inputs.formulas import formula

    return formula(flag, text)


def numbers(flag: str, text: str) -> Any:
    return [number(flag, part) for part in text.split(",")]


def file_name(flag: str, text: str) -> Path:
    from theory.plumbing.destinations import file_path

    return file_path(flag, text)


def read_by(reader: Callable[[str, str], Any], metavar: str, text: str, *names: str) -> Any:
    """Make a flag whose text is read before the command begins."""

    def read(flag: typer.CallbackParam, given: str | None) -> Any:
        return None if given is None else reader(flag.opts[0], given)

    return typer.Option(*names, parser=str, callback=read, metavar=metavar, help=text)


def table_format(kind: str | None, as_json: bool) -> str | None:
    """Return the format that --format or --json asks for. The two may not disagree."""
    from theory.models import values

    if as_json:
        return values.choice("with --json, --format", kind or "json", ["json"])
    return None if kind is None else values.choice("--format", kind, ["latex", "markdown", "csv", "json"])


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int | None, typer.Option(help="Seed of the random numbers.")]
Prompts = Annotated[Any, read_by(number, "N", "Prompts for each simulation, such as 1e6.")]


def say(*lines: object, error: bool = False) -> None:
    from theory.plumbing.text import printable

    for line in lines:
        print(printable(line), file=sys.stderr if error else sys.stdout)


def say_written(path: Path, *lines: object) -> None:
    """Print lines about a file that was written, where they cannot end up inside it."""
    from theory.plumbing.files import descriptor

    say(*lines, error=descriptor(path) == 1)


def show_json(data: Any) -> None:
    from theory.plumbing.results import json_text

    print(json_text(data), end="")


def table_writer(path: Path | None, *inputs: Path | None) -> Callable[..., None]:
    """Check now where a table will go. The function that this gives writes it there, or prints it."""
    from theory.plumbing.destinations import permit

    leave = permit(named=filter(None, [path]), inputs=inputs)

    def write(text: str, news: str) -> None:
        if path is None:
            print(text, end="")
        else:
            leave.write(path, text)
            say_written(path, news)

    return write
