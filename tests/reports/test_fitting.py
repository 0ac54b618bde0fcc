"""Tables compile with the packages that they name, and fit the width that was asked for."""

import re

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from checks import suite
from reports import catalogue, formats, prose, to_latex, training, verdicts
from reports.latex import Style
from reports.tables import TABLES
from tests.support import ROOT
from theory import BadInput, Task, expand, two_head
from theory.symbols import D, c, d, v

_TWO_COLUMNS = r"\documentclass[twocolumn]{article}\setlength{\textwidth}{6.75in}\setlength{\columnsep}{0.25in}"
PAGES = {
    "one column": (r"\documentclass{article}", {}),
    "two columns": (_TWO_COLUMNS, {"width": "3.25in"}),
    "across two columns": (r"\documentclass[twocolumn,12pt]{article}", {"wide": True}),
}


@pytest.fixture(scope="module")
def built_in():
    options = {
        "optimal": {"dims": [2, 5], "noise": [0, 0.5]},
        "agreement": {"prompts": 2000},
        "sparse": {"prompts": 500},
    }
    return [catalogue.table(x, **options.get(x, {})) for x in [*TABLES, *training.best()] if x != "claims"]


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.slow
def test_every_built_in_table_compiles_and_fits(misfits, built_in, claims, page):
    opening, style = PAGES[page][0], Style(**PAGES[page][1])
    tables = [formats.render(frame, "latex", prose.to_latex(caption), None, style) for frame, caption in built_in]
    for judged in (suite.by_paper(suite.run(claims, 0)), catalogue.judged(ROOT / "examples" / "paper.toml", 0)):
        tables.append(verdicts.render(judged, "latex", style=style))
    assert not any("U+" in table or "resizebox" in table for table in tables)
    assert all((r"\begin{table*}" in table) == style.wide for table in tables)
    assert not misfits(tables, opening)


@pytest.mark.parametrize("page", PAGES)
def test_awkward_frames_fit_and_lose_no_cell(misfits, page):
    opening, options = PAGES[page]
    rng = np.random.default_rng(0)
    numbers = [
        pd.DataFrame(rng.permutation(rows * count).reshape(rows, count) + 10**6).add_prefix("column ")
        for rows, count in ((2, 30), (120, 3), (14, 14))
    ]
    others = [
        pd.DataFrame(
            rng.normal(size=(3, 8)) * 1e-9, columns=pd.MultiIndex.from_product([["left", "W" * 30], [*"abcd"]])
        ),
        pd.DataFrame({"W" * 80: ["m" * 200, "some words " * 60], "b": ["a/b" * 50, None]}),
        pd.DataFrame({"loss": [expand(two_head(c, v), Task(d, D)).expr, sp.expand((c + v + d) ** 6)], "x": [1, 2]}),
        pd.DataFrame({"A": [sp.Matrix(3, 3, sp.symbols("a:9")), sp.Piecewise((v, v > 0), (0, True))]}),
    ]
    tables = [to_latex(frame, "A caption.", **options) for frame in numbers + others]
    assert all(f"{x}$" in table for frame, table in zip(numbers, tables, strict=False) for x in frame.to_numpy().flat)
    assert not misfits(tables, opening)


@pytest.mark.parametrize(
    ("frame", "caption", "packages"),
    [
        (pd.DataFrame({"x": [1.5]}), r"Best $v^\star$", ["booktabs"]),
        (pd.DataFrame({"x": [sp.Matrix([[1, v], [0, 1]])]}), None, ["booktabs", "amsmath"]),
        (pd.DataFrame({r"$\mathbb{E} L$": [1]}), r"$\text{a} \lesssim b$", ["booktabs", "amsmath", "amssymb"]),
    ],
)
def test_the_first_comment_names_the_packages(misfits, frame, caption, packages):
    table = to_latex(frame, caption, escape=False)
    assert re.findall(r"\\usepackage\{(\w+)\}", table.splitlines()[0]) == packages
    assert not misfits([table])


def test_captions_and_headers_are_latex_only_on_request():
    frame = pd.DataFrame({r"$v^\star$": ["$a$"], sp.Symbol("C_1"): [np.pi]})
    text, latex = (to_latex(frame, r"Best $v$", escape=x, digits=7) for x in (True, False))
    assert r"\caption{Best \$v\$}" in text
    assert r"\$v\textasciicircum{}" in text
    assert r"\caption{Best $v$}" in latex
    assert r"$v^\star$ & $C_{1}$" in latex
    assert all(r"\$a\$ & $3.141593$" in x and "$C_{1}$" in x for x in (text, latex))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"width": r"\columnwidth"}, "such as '3.25in'"),
        ({"width": 3.25}, "must be a length"),
        ({"width": "1cm"}, "from 144pt"),
        ({"digits": 0}, "digits must"),
        ({"caption": "$v", "escape": False}, "without its partner"),
        ({"caption": "5% off", "escape": False}, "starts a comment"),
        ({"caption": "$\theta$", "escape": False}, "raw string"),
    ],
)
def test_what_would_break_a_document_is_refused(options, cause):
    with pytest.raises(BadInput, match=cause):
        to_latex(pd.DataFrame({"x": [1]}), **options)


def test_a_chopped_word_keeps_its_accents():
    table = to_latex(pd.DataFrame({"word": ["R\u0302" * 80]}), width="2.1in")
    assert table.count(r"\^{R}") == 80
    assert r"\allowbreak" in table
