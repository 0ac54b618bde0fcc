"""This module holds options that several commands share, and printing."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int | None, typer.Option(help="Seed of the random numbers.")]
Prompts = Annotated[str | None, typer.Option(metavar="N", help="Prompts for each simulation, such as 1e6.")]

STATUS = {"confirmed": 0, "refuted": 1, "inconclusive": 3}


def number(flag: str, text: str | None) -> Any:
    """Read a flag's value as a formula: 1/3 and 1e6 will do."""
    from theory.inputs.formulas import formula

    return None if text is None else formula(flag, text)


def numbers(flag: str, text: str | None) -> Any:
    return None if text is None else [number(flag, part) for part in text.split(",")]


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


def show_frame(frame: Any) -> None:
    """Print a table. Its cells are plain text, and never Rich's markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from reports.cells import columns
    from theory.plumbing.text import printable

    table, every = Table(box=box.SIMPLE_HEAD, show_edge=False), columns(frame)
    for column in every:
        table.add_column(Text(printable(column.name)), overflow="fold")
    for row in zip(*(x.cells for x in every), strict=True):
        table.add_row(*(Text(printable(x.text)) for x in row))
    Console(width=None if sys.stdout.isatty() else 240).print(table)
