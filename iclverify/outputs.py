"""`table`, `figure` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from iclverify.judging import status
from iclverify.terminal import Json, Prompts, Seed, number, numbers, say, say_written, show_json

_RESULTS = "or train-NAME for a kept training result, or the path of a result file."
Output = Annotated[str | None, typer.Option("--output", "-o", metavar="PATH", help="The file to write.")]
List = Annotated[str | None, typer.Option(metavar="X,Y", help="For optimal: the values, with commas between.")]


def _source(name: str) -> Path | None:
    """The file that a table or a figure is made from."""
    from theory.models import values

    return values.path("name", name) if name.endswith(".json") else None


def table(
    name: Annotated[str, typer.Argument(help=f"optimal, formulas, agreement, claims or sparse; {_RESULTS}")],
    kind: Annotated[
        str | None, typer.Option("--format", help="latex, markdown or csv. Default: by the file, or latex.")
    ] = None,
    output: Output = None,
    dims: List = None,
    noise: List = None,
    prior: List = None,
    examples: Annotated[str | None, typer.Option(metavar="D", help="For optimal: add the optima at this D.")] = None,
    prompts: Prompts = None,
    seed: Seed = None,
    caption: str | None = None,
    label: str | None = None,
    as_json: Json = False,
) -> None:
    """Print or write a table."""
    from reports import catalogue, escaping, formats
    from theory.models import values
    from theory.plumbing.destinations import file_path, permit, text_format

    path = None if output is None else file_path("--output", output)
    leave = permit(named=[path] if path else [], inputs=[_source(name)])
    asked = "json" if as_json else kind and values.choice("--format", kind, formats.SUFFIXES)
    kind = text_format(path, asked or None, "latex")
    label = None if label is None else escaping.latex_label(label)
    lists = {
        "dims": numbers("--dims", dims),
        "noise": numbers("--noise", noise),
        "prior": numbers("--prior", prior),
    }
    sizes = {"examples": number("--examples", examples), "prompts": number("--prompts", prompts)}
    frame, own_caption = catalogue.table(name, seed=seed, **lists, **sizes)
    own_label = "tab:training" if name.endswith(".json") else f"tab:{name}"
    if name == "claims":  # a table for each paper
        from checks import suite
        from reports import verdicts

        text = verdicts.render(suite.by_paper(suite.run(suite.CLAIMS, seed or 0)), kind, caption, label or own_label)
    else:
        text = formats.render(frame, kind, own_caption if caption is None else caption, label or own_label)
    if path is None:
        print(text, end="")
    else:
        leave.write(path, text)
        say_written(path, f"wrote {path}")


def figure(
    name: Annotated[
        str,
        typer.Argument(
            help=f"cui-1 to cui-3, cui-10 to cui-14, landscape, error-map, chen-1b, chen-2c or regimes; {_RESULTS}"
        ),
    ],
    kind: Annotated[str | None, typer.Option("--format", help="pdf, svg or png. Default: by the file, or pdf.")] = None,
    output: Output = None,
    prompts: Prompts = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Draw a figure, and write its data as CSV beside it."""
    from reports import catalogue, figures

    path, leave = figures.destination(Path(name).stem, output, kind, _source(name))
    plot, caption = catalogue.figure(name, prompts=number("--prompts", prompts), seed=seed)
    paths = list(map(str, figures.write(plot, path, leave, kind)))
    if as_json:
        show_json({"figure": paths[0], "data": paths[1] if paths[1:] else None, "caption": caption})
    else:
        say_written(path, caption, f"wrote {' and '.join(paths)}")


def report(
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="The folder to write.")] = "report",
    seed: Seed = None,
    as_json: Json = False,
) -> int:
    """Write one offline HTML page, with the LaTeX tables and PDF figures beside it."""
    from checks.budget import chosen_seed
    from reports import page
    from theory.models import values

    path, results = page.write(values.path("--output", output), chosen_seed(seed))
    if as_json:
        show_json({"page": str(path), "failed": [each.claim.id for each in results if each.problem]})
    else:
        say(f"wrote {path}")
    return status(results)
