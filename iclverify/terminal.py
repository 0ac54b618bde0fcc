"""This module holds options that several commands share, and printing."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

STATUS = {"confirmed": 0, "refuted": 1, "inconclusive": 3}


def number(flag: typer.CallbackParam, text: str | None) -> Any:
    """Read a flag's value as a formula: 1/3 and 1e6 will do."""
    from theory.inputs.formulas import formula

    return None if text is None else formula(flag.opts[0], text)


def numbers(flag: typer.CallbackParam, text: str | None) -> Any:
    return None if text is None else [number(flag, part) for part in text.split(",")]


def file_name(flag: typer.CallbackParam, text: str | None) -> Path | None:
    from theory.plumbing.destinations import file_path

    return None if text is None else file_path(flag.opts[0], text)


def table_format(text: str | None) -> str | None:
    from theory.models import values

    return None if text is None else values.choice("--format", text, ["latex", "markdown", "csv", "json"])


def read_by(reader: Callable[..., Any], metavar: str, text: str, *names: str) -> Any:
    """Make a flag whose text is read before the command begins."""
    return typer.Option(*names, parser=str, callback=reader, metavar=metavar, help=text)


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
