"""Pieces of HTML that need no network and no script. Mathematics becomes SVG."""

import base64
import io
from functools import cache
from html import escape
from itertools import groupby

import matplotlib as mpl
import pandas as pd
from matplotlib import mathtext
from matplotlib.font_manager import FontProperties

from reports.cells import Cell, columns
from theory.plumbing.text import printable


def text(value: object) -> str:
    return escape(printable(value))


def image(svg: bytes, description: str, style: str = "") -> str:
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return f'<img alt="{text(description)}" style="{style}" src="{source}">'


@cache
def _typeset(latex: str) -> str:
    buffer, latex = io.BytesIO(), latex.replace(r"\Bigl", "").replace(r"\Bigr", "")  # which mathtext lacks
    with mpl.rc_context({"mathtext.fontset": "cm", "savefig.transparent": True, "svg.hashsalt": "iclverify"}):
        depth = mathtext.math_to_image(f"${latex}$", buffer, FontProperties(size=14), format="svg")
    return image(buffer.getvalue(), latex, f"vertical-align: -{depth:.1f}pt")


def _cell(cell: Cell, numeric: bool = False) -> str:
    return " ".join(map(_typeset, cell.math)) if cell.math and not numeric else text(cell.text)


def table(frame: pd.DataFrame) -> str:
    every, head = columns(frame), ""
    kinds = [' class="number"' if x.numeric else "" for x in every]
    if any(x.group for x in every):
        groups = groupby(x.group for x in every)
        head = "<tr>" + "".join(f'<th colspan="{len(list(span))}">{text(name)}</th>' for name, span in groups) + "</tr>"
    head += (
        "<tr>" + "".join(f"<th{kind}>{_cell(x.header)}</th>" for x, kind in zip(every, kinds, strict=True)) + "</tr>"
    )
    rows = (
        "".join(f"<td{kind}>{_cell(x.cells[k], x.numeric)}</td>" for x, kind in zip(every, kinds, strict=True))
        for k in range(len(frame))
    )
    return f"<table><thead>{head}</thead><tbody>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbody></table>"
