"""This module writes everything on one offline page, beside the LaTeX tables and the PDF figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from checks import claim_file, suite
from checks.results import Checked, Judged, all_results
from reports import catalogue, cells, figures, findings, formats, markup, prose, training, verdicts
from reports.cells import Column
from reports.experiments.finding import Finding, Verdict
from reports.experiments.table import Reproduction, judge
from reports.style import saved
from reports.tables import TABLES
from theory.models.description import package_version
from theory.plumbing.destinations import Permit, permit
from theory.plumbing.progress import each
from theory.plumbing.results import Result

_SECTIONS = {  # by how the names of their tables and figures begin
    "Softmax attention": ("",),
    "Sparse regression": ("chen", "regimes", "sparse"),
    "Learning": ("flow", "double-descent"),
}


@dataclass(frozen=True)
class _Table:
    name: str
    caption: str
    columns: list[Column]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """List each group's title and its number of columns."""
        return [(title, len(list(members))) for title, members in groupby(x.group for x in self.columns)]


@dataclass(frozen=True)
class _Figure:
    name: str
    caption: str
    source: str  # of the image


@dataclass(frozen=True)
class _Experiment:
    result: Result
    findings: list[Reproduction]
    table: _Table
    figure: _Figure


def _table(folder: Path, leave: Permit, name: str) -> _Table:
    frame, caption = catalogue.table(name)
    leave.write(_tex(folder, name), formats.render(frame, "latex", prose.to_latex(caption), f"tab:{name}"))
    return _Table(name, caption, cells.columns(frame))


def _figure(folder: Path, leave: Permit, name: str) -> _Figure:
    plot, caption = catalogue.figure(name)
    figures.write(plot, _pdf(folder, name), leave)
    return _Figure(name, caption, markup.picture(saved(plot.ax, "svg")))


def _tex(folder: Path, name: str) -> Path:
    return folder / "tables" / f"{name}.tex"


def _pdf(folder: Path, name: str) -> Path:
    return folder / "figures" / f"{name}.pdf"


def _files(folder: Path, tables: Iterable[str] = (), plots: Iterable[str] = ()) -> list[Path]:
    images = (file for name in plots for file in figures.files(_pdf(folder, name)))
    return [folder / "index.html", *(_tex(folder, name) for name in ("claims", *tables)), *images]


def _topic(finding_id: str) -> str:
    """Write an id without its paper, in words: "cui/table1/width-64" is "Table 1, width 64"."""
    words = finding_id.partition("/")[2].replace("/", ", ").replace("-", " ")
    return words.replace("table", "Table ", 1) if words.startswith("table") else words


def _reproductions(judged: Sequence[Reproduction]) -> dict[str, dict[Verdict, list[Finding]]]:
    """Return each paper's experimental findings, by their verdict."""
    found: dict[str, dict[Verdict, list[Finding]]] = {x.finding.paper: {} for x in judged}
    for x in sorted(judged, key=lambda x: list(Verdict).index(x.verdict)):
        found[x.finding.paper].setdefault(x.verdict, []).append(x.finding)
    return found


_FILTERS: dict[str, Callable[..., object]] = {
    "typeset": markup.typeset,
    "cell": markup.cell,
    "reading": markup.reading,
    "powers": prose.with_raised_powers,
    "budget": training.budget,
    "topic": _topic,
}


def _write_page(folder: Path, leave: Permit, judged: Judged, **parts: object) -> tuple[Path, list[Checked]]:
    results = all_results(judged)
    page = markup.page(
        "page.html",
        _FILTERS,
        **{"sections": {}, "experiments": []} | parts,
        papers=findings.summaries(judged),
        total=verdicts.total(judged),
        seeds=sorted({x.outcome.seed for x in results}),
        version=package_version(),
    )
    leave.write(_tex(folder, "claims"), verdicts.render(judged, "latex", label="tab:claims"))
    leave.write(folder / "index.html", page)
    return folder / "index.html", results


def _section(name: str) -> str:
    return next(title for title in reversed(_SECTIONS) if name.startswith(_SECTIONS[title]))


def write(folder: Path, seed: int) -> tuple[Path, list[Checked]]:
    """Write the page, and return it with the checks that it reports. `seed` is that of the checks."""
    best = training.best()
    table_names, figure_names = [*TABLES, *best], [*figures.FIGURES, *best]
    leave = permit(unnamed=_files(folder, table_names, figure_names))
    tables = {name: _table(folder, leave, name) for name in each(table_names, "tables", "")}
    plots = {name: _figure(folder, leave, name) for name in each(figure_names, "figures", "")}
    built_in = [tables[name] for name in TABLES if name != "experiments"], [plots[name] for name in figures.FIGURES]
    sections = {title: [[x for x in group if _section(x.name) == title] for group in built_in] for title in _SECTIONS}
    judged = judge(best.values())
    experiments = [
        _Experiment(
            x, [y for y in judged if y.seeds and y.finding.experiment == x.experiment], tables[name], plots[name]
        )
        for name, x in best.items()
    ]
    return _write_page(
        folder,
        leave,
        suite.by_paper(suite.run(suite.CLAIMS, seed)),
        title="In-context regression: what holds",
        sections=sections,
        experiments=experiments,
        reproductions=_reproductions(judged),
        not_run=[x for x in judged if x.verdict == Verdict.NOT_RUN],
    )


def write_for_file(folder: Path, file: Path, seed: int | None) -> tuple[Path, list[Checked]]:
    """Write the same page for a user's claims. Without a `seed`, each has its own."""
    leave = permit(unnamed=_files(folder), inputs=[file])
    source = claim_file.read(file)
    return _write_page(folder, leave, source.judged(seed), title=source.paper.title)
