"""Everything on one offline page, beside the LaTeX tables and the PDF figures."""

from pathlib import Path

import pandas as pd

from checks import suite
from checks.results import Checked
from reports import catalogue, figures, markup, training, verdicts
from reports.latex import to_latex
from reports.style import saved
from reports.tables import TABLES
from theory import published
from theory.models.description import package_version
from theory.plumbing.destinations import Permit, permit
from theory.plumbing.progress import progress

_SPARSE = ("chen", "regimes", "sparse")


def _tex(folder: Path, leave: Permit, name: str, frame: pd.DataFrame, caption: str) -> str:
    leave.write(folder / "tables" / f"{name}.tex", to_latex(frame, caption, f"tab:{name}"))
    return f'<a href="tables/{name}.tex">LaTeX</a>'


def _table(folder: Path, leave: Permit, name: str) -> str:
    frame, caption = catalogue.table(name)
    link = _tex(folder, leave, name, frame, caption)
    return f"<figure><figcaption>{markup.text(caption)} {link}</figcaption>{markup.table(frame)}</figure>"


def _figure(folder: Path, leave: Permit, name: str) -> str:
    plot, caption = catalogue.figure(name)
    figures.write(plot, folder / "figures" / f"{name}.pdf", leave)
    links = f'<a href="figures/{name}.pdf">PDF</a> <a href="figures/{name}.csv">CSV</a>'
    picture = markup.image(saved(plot.ax, "svg"), name)
    return f"<figure>{picture}<figcaption>{markup.text(caption)} {links}</figcaption></figure>"


def _verdicts(results: list[Checked]) -> str:
    rows = []
    for each in results:
        claim, outcome = each.claim, each.outcome
        evidence = "".join(f"<li>{markup.text(x)}</li>" for x in outcome.evidence)
        details = f"<details><summary>evidence</summary><ul>{evidence}</ul></details>"
        basis = ", ".join(filter(None, [each.basis, each.problem and "THE CHECK FAILED"]))
        found = f"<br><small>Scope: {markup.text(each.scope)}. {markup.text(each.headline)}</small>"
        rows.append(
            f"<tr><td>{markup.text(claim.id)}<br><small>{markup.text(claim.source)}</small></td>"
            f"<td>{markup.text(claim.statement)} <small>{markup.text(claim.note)}</small>{found}{details}</td>"
            f'<td><span class="{outcome.verdict}">{outcome.verdict}</span><br><small>{basis}</small></td></tr>'
        )
    head = "<thead><tr><th>claim</th><th>statement</th><th>verdict</th></tr></thead>"
    return f"<figure><table>{head}<tbody>{''.join(rows)}</tbody></table></figure>"


def _sections(folder: Path, leave: Permit) -> dict[str, str]:
    tables, plots = [name for name in TABLES if name != "claims"], list(figures.FIGURES)
    names = {
        "Softmax attention": [[x for x in group if not x.startswith(_SPARSE)] for group in (tables, plots)],
        "Sparse regression": [[x for x in group if x.startswith(_SPARSE)] for group in (tables, plots)],
        "Training": [list(training.kept())] * 2,
    }
    sections = {}
    with progress(sum(len(group) for pair in names.values() for group in pair), "tables and figures") as bar:
        for title, groups in names.items():
            parts: list[list[str]] = [[], []]
            for part, make, group in zip(parts, (_table, _figure), groups, strict=True):
                for name in group:
                    part.append(make(folder, leave, name))
                    bar.update()
            body, gallery = "".join(parts[0]), f'<div class="plots">{"".join(parts[1])}</div>'
            folded = (
                f"<details><summary>The tables, with the papers' values where they print any</summary>{body}</details>"
            )
            sections[title] = gallery + folded if title == "Training" else body + gallery
    return sections


def _files(folder: Path) -> list[Path]:
    tables = [folder / "tables" / f"{name}.tex" for name in (*TABLES, *training.kept())]
    plots = [folder / "figures" / f"{name}.pdf" for name in (*figures.FIGURES, *training.kept())]
    return [folder / "index.html", *tables, *(file for path in plots for file in figures.files(path))]


def write(folder: Path, seed: int) -> tuple[Path, list[Checked]]:
    """The page, and the checks that it reports. `seed` is that of the checks."""
    leave = permit(unnamed=_files(folder))
    sections = _sections(folder, leave)
    results = suite.run(suite.CLAIMS, seed)
    judged = suite.by_paper(results)
    leave.write(folder / "tables" / "claims.tex", verdicts.render(judged, "latex", label="tab:claims"))
    link = '<a href="tables/claims.tex">LaTeX</a>'
    sections["Verdicts"] = "".join(
        f"<h3>{markup.text(verdicts.citation(paper))}</h3><p>{markup.text(paper.version)}</p>{_verdicts(own)}"
        for paper, own in judged
    )
    sections["Verdicts"] += f"<p>{verdicts.total(judged)} Each refuted one stands next to its correction. {link}</p>"
    page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>iclverify report</title><style>{(Path(__file__).parent / "page.css").read_text()}</style></head>
<body><h1>In-context regression: formulas, exact losses and simulation</h1>
<p>The claims are those of Cui et al., <cite>{published.CUI}</cite>, and of Chen et al., <cite>{published.CHEN}</cite>,
in the versions that we read. Made by iclverify {package_version()} with seed {seed}.</p>
<nav>{"".join(f'<a href="#{title.split()[0].lower()}">{title}</a>' for title in sections)}</nav>
{"".join(f'<h2 id="{title.split()[0].lower()}">{title}</h2>{body}' for title, body in sections.items())}
</body></html>
"""
    leave.write(folder / "index.html", page)
    return folder / "index.html", results
