"""This module holds the commands `sweep`, `train` and `shell`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from iclverify.terminal import Json, Prompts, Seed, file_name, number, numbers, read_by, say, table_writer

_START = "from iclverify.namespace import print_prettily; print_prettily(get_ipython()); del print_prettily"


def sweep(
    file: Annotated[Path, typer.Argument(help="A sweep file (TOML).")],
    path: Annotated[
        Any, read_by(file_name, "PATH", "A .csv, .json, .md or .tex file. Default: print CSV.", "--output", "-o")
    ] = None,
    store: Annotated[Any, read_by(file_name, "PATH", "An SQLite file that keeps finished points.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
    threads: int | None = None,
    prompts: Prompts = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Tabulate the formula, the exact loss and the simulated loss over a grid."""
    from reports import formats, loss_table
    from theory.inputs import documents
    from theory.inputs.setting import with_explicit_matrices
    from theory.plumbing.destinations import text_format

    write, kind = table_writer(path, file, store), text_format(path, "json" if as_json else None, "csv")
    document = with_explicit_matrices(documents.read(file, documents.SWEEP_KEYS))
    flags = {"prompts": prompts, "seed": seed, "store": store, "scheduler": scheduler, "threads": threads}
    options = document.options | {key: x for key, x in flags.items() if x is not None}
    name = options.pop("name", file.stem)
    frame = loss_table(document.model, document.task, document.grid, **options)
    write(formats.render(frame, kind), f"{name}: wrote {len(frame):,} rows to {path}")
    for route, reason in frame.attrs["notes"].items():
        say(f"{route}: none at {frame[route].isna().sum():,} of {len(frame):,} points: {reason}", error=True)
    if far := frame.formula_far.sum():
        say(f"warning: the formula is far from the loss at {far:,} of the points; see formula_far.", error=True)


def train(
    name: Annotated[
        str,
        typer.Argument(
            help="Cui et al.: heads, narrow, medium, wide, head-size, key-query, examples, prior, noise, correlated, "
            "local. Chen et al.: risk, importance, pattern, construction, clipping, pruning, p-probing, dense, decoder."
        ),
    ],
    preset: Annotated[
        str, typer.Option(help="quick (minutes), laptop (the kept results), or paper (its settings; needs a GPU).")
    ] = "quick",
    width: Annotated[Any, read_by(numbers, "N,M", "Of the networks.")] = None,
    heads: Annotated[Any, read_by(numbers, "N,M", "At each width that they divide.")] = None,
    steps: Annotated[Any, read_by(number, "N", "Of each run.")] = None,
    examples: Annotated[Any, read_by(number, "N", "In a training prompt.", "--examples", "--D", "-D")] = None,
    seed: Seed = None,
    seeds: Annotated[Any, read_by(number, "N", "How many, counted from --seed.")] = None,
    workers: Annotated[Any, read_by(number, "N", "Runs side by side. Default: one for each core, up to 8.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="The folder for checkpoints and results.")
    ] = "runs",
    as_json: Json = False,
) -> None:
    """Run one of the papers' training experiments. A rerun resumes."""
    from theory.models.errors import BadInput

    if not find_spec("torch"):
        raise BadInput("training needs PyTorch: pip install torch")
    from icltrain import experiments
    from reports import figures, formats, training
    from theory.models import values
    from theory.plumbing import results
    from theory.plumbing.destinations import permit

    folder = values.path("--output", output)
    plan = experiments.plan(
        name,
        preset,
        folder / "checkpoints",
        device,
        width=width,
        heads=heads,
        workers=workers,
        steps=steps,
        examples=examples,
        seeds=seeds,
        seed=seed,
    )
    path = folder / results.file_name(plan.command)
    picture = path.with_suffix(".pdf")
    leave = permit(unnamed=[path, *figures.files(picture)])
    result = plan.run()
    leave.write(path, results.as_text(result))
    figures.write(training.figure(result), picture, leave)
    frame = training.table(result)
    if as_json:
        print(formats.render(frame, "json"), end="")
    else:
        say(*frame.to_string(index=False, float_format="{:.4g}".format).splitlines())
    say(training.caption(result), f"wrote {path} and {picture}", error=as_json)


def shell() -> None:
    """Start IPython, with the symbols, the models, SymPy's usual functions and pretty printing ready."""
    from IPython import start_ipython
    from traitlets.config import Config

    import iclverify

    config = Config()
    config.InteractiveShellApp.exec_lines = [_START]
    config.TerminalInteractiveShell.banner2 = (
        "Symbols: a, b, c, v, sigma, d, D. Matrices: A, H, and the identity I.\n"
        "Try: expand(two_head(c, v), Task(d, D, noise_std=sigma))\n"
    )
    start_ipython(argv=[], config=config, user_ns={name: getattr(iclverify, name) for name in dir(iclverify)})
