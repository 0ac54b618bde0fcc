"""This module writes everything on one offline page, beside the LaTeX tables and the PDF figures."""

import base64
from pathlib import Path
from typing import Any

from checks import claim_file, suite
from checks.results import Checked, Judged, all_results, counts
from reports import catalogue, cells, figures, formats, markup, prose, training, verdicts
from reports.experiments.finding import Verdict
from reports.experiments.table import judge
from reports.style import saved
from reports.tables import TABLES
from theory.models.description import package_version
from theory.plumbing.destinations import Permit, permit
from theory.plumbing.progress import each

_PAGE, _CLAIMS = "index.html", "tables/claims.tex"


def _table(path: Path, leave: Permit) -> dict[str, Any]:
    """Write the table that the file is named after, and return what the page shows of it."""
    frame, caption = catalogue.table(path.stem)
    leave.write(path, formats.render(frame, "latex", prose.to_latex(caption), f"tab:{path.stem}"))
    return {"caption": prose.typeset(caption), "columns": cells.columns(frame)}


def _figure(path: Path, leave: Permit) -> dict[str, Any]:
    """Write the figure that the file is named after, and return what the page shows of it."""
    plot, caption = catalogue.figure(path.stem)
    figures.write(plot, path, leave)
    return {"caption": prose.typeset(caption), "svg": base64.b64encode(saved(plot.ax, "svg")).decode()}


def _write_page(folder: Path, leave: Permit, judged: Judged, **parts: object) -> tuple[Path, list[Checked]]:
    results = all_results(judged)
    page = markup.filled(
        "page.html",
        **parts,
        papers=verdicts.sections(judged),
        total=counts(results),
        seeds=sorted({x.outcome.seed for x in results}),
        version=package_version(),
        typeset=prose.typeset,
        raised=prose.with_raised_powers,
    )
    leave.write(folder / _CLAIMS, verdicts.render(judged, "latex", label="tab:claims"))
    leave.write(folder / _PAGE, page)
    return folder / _PAGE, results


def write(folder: Path, seed: int) -> tuple[Path, list[Checked]]:
    """Write the page, and return it with the checks that it reports. `seed` is that of the checks."""
    best = training.best()
    tables = [folder / f"tables/{name}.tex" for name in (*TABLES, *best)]
    plots = [folder / f"figures/{name}.pdf" for name in (*figures.FIGURES, *best)]
    data = [path.with_suffix(".csv") for path in plots]
    leave = permit(unnamed=[folder / _PAGE, folder / _CLAIMS, *tables, *plots, *data])
    return _write_page(
        folder,
        leave,
        suite.by_paper(suite.run(suite.CLAIMS, seed)),
        title="In-context regression: what holds",
        tables={path.stem: _table(path, leave) for path in each(tables, "tables", "")},
        figures={path.stem: _figure(path, leave) for path in each(plots, "figures", "")},
        results=best,
        budget=training.budget,
        reproductions=judge(best.values()),
        grades=list(Verdict),
    )


def write_for_file(folder: Path, file: Path, seed: int | None) -> tuple[Path, list[Checked]]:
    """Write the same page for a user's claims. Without a `seed`, each has its own."""
    leave = permit(unnamed=[folder / _PAGE, folder / _CLAIMS], inputs=[file])
    source = claim_file.read(file)
    return _write_page(folder, leave, source.judged(seed), title=source.paper.title, results={})
