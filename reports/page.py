"""This module writes everything on one offline page, beside the LaTeX tables and the PDF figures."""

import base64
from pathlib import Path
from typing import Any

from checks.results import Checked, all_results, counts
from reports import catalogue, cells, figures, formats, markup, prose, training, verdicts
from reports.experiments.finding import Verdict
from reports.experiments.table import judge
from reports.style import saved
from reports.tables import TABLES
from theory.models.description import package_version
from theory.plumbing.destinations import Permit, permit
from theory.plumbing.progress import each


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


def write(folder: Path, file: Path | None, seed: int | None) -> tuple[Path, list[Checked]]:
    """Write the page of a user's claims, or without a file that of the papers. Return it with its checks."""
    page, claims, tables, plots = folder / "index.html", folder / "tables/claims.tex", [], []
    best = {} if file else training.best()
    if not file:
        tables = [folder / f"tables/{name}.tex" for name in (*TABLES, *best)]
        plots = [folder / f"figures/{name}.pdf" for name in (*figures.FIGURES, *best)]
    leave = permit(unnamed=[page, claims, *tables, *plots, *(x.with_suffix(".csv") for x in plots)], inputs=[file])
    results = all_results(judged := catalogue.judged(file, seed))
    text = markup.filled(
        "page.html",
        title=judged[0][0].title if file else "In-context regression: what holds",
        papers=verdicts.sections(judged),
        total=counts(results),
        tables={path.stem: _table(path, leave) for path in each(tables, "tables", "")},
        figures={path.stem: _figure(path, leave) for path in each(plots, "figures", "")},
        results=best,
        budget=training.budget,
        reproductions=judge(best.values()),
        grades=list(Verdict),
        seeds=sorted({x.outcome.seed for x in results}),
        version=package_version(),
        typeset=prose.typeset,
        raised=prose.with_raised_powers,
    )
    leave.write(claims, verdicts.render(judged, "latex", label="tab:claims"))
    leave.write(page, text)
    return page, results
