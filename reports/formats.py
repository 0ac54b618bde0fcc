"""This module gives a DataFrame as Markdown, CSV or JSON."""

from typing import Any

import pandas as pd
import sympy as sp

from reports.escaping import csv_text, markdown_text
from reports.latex import PLAIN, Style, floats, with_packages
from reports.markup import markdown
from theory.plumbing.results import json_text
from theory.printing import printers
from theory.printing.formula import Formula


def to_markdown(frame: pd.DataFrame, style: Style = PLAIN) -> str:
    columns = [
        [markdown_text(x.name), "---:" if x.numeric else "---"]
        + [markdown([cell.text] if x.numeric else cell.parts) for cell in x.cells]
        for x in style.columns(frame)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))


def _plain(value: Any) -> Any:
    """Formulas become text that a program can read, with no names of our own in it."""
    value = value.restored() if isinstance(value, Formula) else value
    return printers.text(value) if isinstance(value, sp.Basic) and not value.is_Number else value


def to_csv(frame: pd.DataFrame) -> str:
    """Numbers keep all their digits."""
    safe = frame.map(_plain).map(lambda x: csv_text(x) if isinstance(x, str) else x)
    return safe.rename(columns=csv_text).to_csv(index=False, lineterminator="\n")


def render(
    frame: pd.DataFrame, kind: str, caption: str | None = None, label: str | None = None, style: Style = PLAIN
) -> str:
    """Write a table as "latex", "markdown", "csv" or "json". The caption is LaTeX."""
    if kind == "latex":
        return with_packages(floats(frame, caption, label, style))
    if kind == "markdown":
        return to_markdown(frame, style) + frame.attrs.get("appendix", "")
    if kind == "json":
        return json_text([{key: _plain(x) for key, x in row.items()} for row in frame.to_dict("records")])
    return to_csv(frame)
