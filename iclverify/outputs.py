"""This module holds the commands `table`, `figure` and `report`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from iclverify.judging import status
from iclverify.terminal import (
    Json,
    Prompts,
    Seed,
    file_name,
    number,
    numbers,
    read_by,
    say,
    say_written,
    show_json,
    table_format,
    table_writer,
)

_RESULTS = "or train-NAME for a kept training result, or the path of a result file."
List = Annotated[Any, read_by(numbers, "X,Y", "For optimal: the values, with commas between.")]


def _source(name: str) -> Path | None:
    """Return the file that a table or a figure is made from, if there is one."""
    from theory.models import values

    return values.path("name", name) if name.lower().endswith((".json", ".toml")) else None


def _headers(texts: list[str]) -> dict[str, str]:
    from theory.models import values

    found = {}
    for text in texts:
        if not (pair := re.fullmatch(r"(.*?\S)=(.*)", text)):  # a name may hold " = ", as "one head, D = 40" does
            raise values.wrong("--header", "OLD=NEW, with no space before the sign", text)
        found[pair[1]] = pair[2]
    return found


def table(
    name: Annotated[
        str,
        typer.Argument(
            help=f"optimal, formulas, agreement, claims, experiments or sparse; a TOML file of claims; {_RESULTS}"
        ),
    ],
    kind: Annotated[
        str | None, typer.Option("--format", help="latex, markdown or csv. Default: by the file, or latex.")
    ] = None,
    path: Annotated[Any, read_by(file_name, "PATH", "The file to write.", "--output", "-o")] = None,
    dims: List = None,
    noise: List = None,
    prior: List = None,
    examples: Annotated[Any, read_by(number, "D", "For optimal: add the optima at this D.")] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For optimal: a TOML file with a [model] of your own.")
    ] = None,
    hessian: Annotated[bool | None, typer.Option("--hessian", help="For optimal: add the second derivatives.")] = None,
    prompts: Prompts = None,
    seed: Seed = None,
    caption: Annotated[str | None, typer.Option(help="In place of a LaTeX table's own.")] = None,
    label: Annotated[str | None, typer.Option(help="For \\ref. Default: tab:NAME.")] = None,
    header: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Rename a column or a group. Repeatable.")
    ] = None,
    escape: Annotated[bool, typer.Option(help="With --no-escape, --caption and --header are LaTeX.")] = True,
    digits: Annotated[int, typer.Option(metavar="N", help="Significant digits.")] = 4,
    width: Annotated[str | None, typer.Option(metavar="LENGTH", help="Fit the table to this, such as 3.25in.")] = None,
    wide: Annotated[bool, typer.Option("--wide", help="A table*, which spans both columns of a page.")] = False,
    as_json: Json = False,
) -> None:
    """Print or write a table."""
    from reports import catalogue, escaping, formats, prose, verdicts
    from reports.latex import Style
    from theory.models.errors import BadInput
    from theory.plumbing.destinations import text_format

    source = _source(name)
    write, kind = table_writer(path, source, model), text_format(path, table_format(kind, as_json), "latex")
    is_verdicts = name == "claims" or name.lower().endswith(".toml")
    style = Style(escape, digits, width, wide, _headers(header or []))
    if kind != "latex" and (width or wide or not escape):
        raise BadInput("--width, --wide and --no-escape apply only to LaTeX")
    if kind != "latex" and style != Style() and (kind != "markdown" or is_verdicts):
        raise BadInput("--digits and --header apply only to a table in LaTeX or Markdown; this would be data or a page")
    caption = style.caption(caption) if kind == "latex" else None
    options = {"model": model, "hessian": hessian, "dims": dims, "noise": noise, "prior": prior}
    options |= {"examples": examples, "prompts": prompts}
    usual_label = "tab:" + {".json": "training", ".toml": "verdicts"}.get(name[-5:].lower(), name)
    label = usual_label if label is None else escaping.latex_label(label)
    if is_verdicts:
        catalogue.given(f"table {name}", options)
        text = verdicts.render(catalogue.judged(source, seed), kind, caption, label, style)
    else:
        frame, own_caption = catalogue.table(name, seed=seed, **options)
        text = formats.render(frame, kind, prose.to_latex(own_caption) if caption is None else caption, label, style)
    write(text, f"wrote {path}")


def figure(
    name: Annotated[
        str,
        typer.Argument(
            help="cui-1 to cui-3, cui-10 to cui-14, landscape, error-map, flow-zhang, flow-merged, flow-plateaus, "
            f"double-descent, chen-1b, chen-2c or regimes; {_RESULTS}"
        ),
    ],
    kind: Annotated[str | None, typer.Option("--format", help="pdf, svg or png. Default: by the file, or pdf.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="PATH", help="The file to write.")] = None,
    prompts: Prompts = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Draw a figure, and write its data as CSV beside it."""
    from reports import catalogue, figures

    path, leave = figures.destination(Path(name).stem, output, kind, _source(name))
    plot, caption = catalogue.figure(name, prompts=prompts, seed=seed)
    paths = list(map(str, figures.write(plot, path, leave, kind)))
    if as_json:
        show_json({"figure": paths[0], "data": paths[1] if paths[1:] else None, "caption": caption})
    else:
        say_written(path, caption, f"wrote {' and '.join(paths)}")


def report(
    file: Annotated[
        Path | None, typer.Argument(help="A TOML file of your own claims. Default: the papers' claims and figures.")
    ] = None,
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="The folder to write.")] = "report",
    seed: Seed = None,
    as_json: Json = False,
) -> int:
    """Write one offline HTML page, with the LaTeX tables and PDF figures beside it."""
    from reports import page
    from theory.models import values

    path, results = page.write(values.path("--output", output), file, seed)
    if as_json:
        show_json({"page": str(path), "failed": [each.claim.id for each in results if each.problem]})
    else:
        say(f"wrote {path}")
    return status(results)
