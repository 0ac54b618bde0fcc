import csv
import io

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from reports import catalogue, cells, escaping, fitting, formats, loss_table, markup, optimal_table, to_latex
from theory import OLS, Attention, Head, Task, single_head, two_head
from theory.symbols import D, c, d, v

NASTY = "\\input{x} 100% $a_b^c$ & #1 ~ <b>|`é σ² ≤ 中\x1b[31m --x"


def test_users_text_stays_text(misfits):
    frame = pd.DataFrame({NASTY: [NASTY, "[1]", "*", "=1+1"], "x": [sp.Symbol(r"\bad}") ** 2, -1.5, None, np.inf]})
    latex = to_latex(frame.set_index(NASTY), caption=NASTY, label="tab:a_b")
    assert r"\textbackslash{}input\{x\} 100\% \$a\_b" in latex
    assert "<b>" not in markup.html(cells.columns(frame)[0].cells[0].parts)
    assert r"\<b\>\|" in formats.to_markdown(frame)
    rows = list(csv.reader(io.StringIO(formats.to_csv(frame))))
    assert (rows[4][0], rows[2][1]) == ("'=1+1", "-1.5")
    assert "\x1b" not in latex + formats.to_csv(frame) + formats.to_markdown(frame)
    with pytest.raises(ValueError, match="label"):
        to_latex(frame, label="a}b")
    assert not misfits([latex, to_latex(frame.iloc[:0])])


def test_names_keep_their_letters(misfits):
    table = to_latex(pd.DataFrame({"name": ["Işık", "Wałęsa", "Đorđević"]}))
    assert r"I\c{s}\i{}k" in table
    assert "U+" not in table
    every = [chr(k) for k in range(32, 0x2800) if "U+" not in escaping.latex_text(chr(k))]
    assert len(every) > 700
    assert not misfits([table, to_latex(pd.DataFrame({"x": [" ".join(every[k::20]) for k in range(20)]}))])


def texts(frame):
    return {x.name: [cell.text for cell in x.cells] for x in cells.columns(frame)}


@pytest.mark.parametrize("index", [[10, 1000], range(10, 1001, 990), ["10", "1000"]])
def test_an_index_is_shown_unless_it_only_counts(index):
    assert texts(pd.DataFrame({"x": [1, 2]}, index=index)) == {"": ["10", "1000"], "x": ["1", "2"]}
    assert list(texts(pd.DataFrame({"x": [1, 2]}))) == ["x"]
    assert list(texts(cells.labelled([{"D": 1}, {"D": 2}], ["D"]).iloc[1:])) == ["D"]


def test_error_bars_are_joined_by_name():
    frame = pd.DataFrame({"one": [1.0], "two": [2.0], "one_stderr": [0.1], "two_stderr": [0.2]})
    assert texts(frame) == {"one": ["1.00 ± 0.10"], "two": ["2.00 ± 0.20"]}
    assert "±" not in str(texts(frame.describe()))
    frame.columns = ["simulated", "exact", "stderr", "other"]
    assert texts(frame) == {"simulated": ["1.00 ± 0.10"], "exact": ["2"], "other": ["0.2"]}
    assert list(texts(frame.rename(columns={"simulated": "x"}))) == ["x", "exact", "stderr", "other"]
    ours = cells.labelled([{"D": 1, "simulated": 1.0, "exact": 2.0, "stderr": 0.1}], ["D"])
    assert list(texts(ours[["D", "exact", "stderr"]])) == ["D", "exact", "stderr"]


def test_a_quotation_opens_and_closes():
    assert r"\caption{``a'' (``b c'') 3''}" in to_latex(pd.DataFrame({"x": [1]}), '"a" ("b c") 3"')


def test_digits_match_the_error_bar():
    frame = pd.DataFrame({"mean": [0.0200341, 1234.5, 3e-12], "stderr": [2.31e-5, 12.0, 1e-13]})
    latex = to_latex(frame)
    for cell in (r"0.020034 \pm 0.000023", r"1234 \pm 12", r"3.00\times10^{-12} \pm 1.0\times10^{-13}"):
        assert cell in latex


def test_a_users_choice_of_columns_keeps_its_digits_and_its_keys():
    frame = loss_table(OLS(), Task(3, D), {"noise_std": 0.12345, D: [10, 17]}, prompts=100)
    assert [x.cells[1].text for x in cells.columns(frame[["D", "exact"]], 3)] == ["17", "0.0188"]
    assert [x.cells[1].text for x in cells.columns(frame[["exact", "noise_std"]], 3)] == ["0.0188", "0.12345"]
    assert [fitting.key_count(cells.columns(x)) for x in (frame, frame[["D", "exact", "simulated"]])] == [2, 1]
    pivoted = cells.columns(frame.pivot(index="noise_std", columns="D", values="exact"))
    assert [x.name for x in pivoted] == ["noise_std", "D: 10", "D: 17"]


def test_zero_has_no_sign():
    assert cells.columns(pd.DataFrame({"x": [-0.0, 1 / 3]}))[0].cells[0].text == "0.000"


def test_the_optimal_table_has_the_known_values():
    row = catalogue.table("optimal", dims=[5], prior=[1], noise=[0])[0].iloc[0]
    names = [
        "one head: v",
        "one head: coefficient",
        "two heads: c",
        "two heads: v",
        "two heads: ratio",
        "floor",
    ]
    assert row[names].tolist() == pytest.approx([2.8531, 2 * 19.1555, 0.30903, 1.17437, 8.0404 / 19.1555, 12], rel=1e-4)


def test_an_optimal_table_of_ones_own_family():
    a = sp.Symbol("alpha", real=True)
    models = {"one": single_head(v), "opposite": Attention([Head(a, 1 / (2 * a)), Head(-a, -1 / (2 * a))])}
    frame = optimal_table(models, Task(d, 100), {d: [2]}, exact=False)
    assert frame["opposite: loss"][0] == pytest.approx(0.03)
    assert not frame["opposite: attained"][0]
    assert r"\alpha^*" in to_latex(frame)
    assert optimal_table(single_head(v), Task(5, 40), exact=True)["v"][0] < 0


def test_an_optimal_table_takes_a_list_and_gives_each_model_its_bounds():
    a, b, ratio = sp.symbols("a b ratio", positive=True)
    models = [Attention([Head(x, 1)], activation="linear") for x in (a, b)]
    frame = optimal_table(models, Task(3, 3 * ratio), {ratio: 4}, bounds={a: (0, 0.5)})
    assert frame[["ratio", "model 1: a", "model 2: b"]].values.tolist() == [[4, 0.5, 0.75]]


@pytest.mark.slow
def test_the_table_of_agreement_says_how_far_off_the_formula_is():
    frame = catalogue.table("agreement", prompts=1000)[0].set_index(["setting", "D"])
    assert frame["exact/formula"]["one head", 1000] == pytest.approx(1.039, abs=1e-3)


def test_an_optimal_table_has_a_row_for_each_setting_and_says_what_it_shows():
    table = to_latex(optimal_table(two_head(c, v), Task(d, D), {d: [2, 5]}), width="3.25in")
    assert "The loss $L$ is minimised over $c$ and $v$, for large $D$." in table
    assert "\n$5$ & $0.3090$ & $1.174$ & $8.040$" in table
    assert "partial" not in table
    linear = {"one": Attention([Head(sp.Symbol("a"), 1)], activation="linear")}
    frame = optimal_table(linear, Task(3, 4), hessian=True)
    assert frame["one: d2/dada"][0] == 2 * (1 + 4 / 4)
    assert "over $a$, exactly at $D=4$." in to_latex(frame)
    assert "caption" not in to_latex(frame, "")


def test_a_route_that_cannot_answer_leaves_a_gap():
    frame = loss_table(two_head(c, v), Task(5, D), {"D": 20, "c": 1, "v": iter([1, 3])}, prompts=5000)
    assert frame.formula.isna().tolist() == [True, False]
    assert (abs(frame.simulated - frame.exact) < 4.7 * frame.stderr).all()


def test_coefficients_above_different_limits_get_no_ratio():
    a = sp.Symbol("a", real=True)
    models = {
        "free": Attention([Head(a, 1)], activation="linear"),
        "short": Attention([Head(a / (1 + a**2), 1)], activation="linear"),
    }
    (row,) = optimal_table(models, Task(3, D), {}).to_dict("records")
    assert row["short: limit"] == pytest.approx(0.25)
    assert pd.isna(row["short: ratio"])
