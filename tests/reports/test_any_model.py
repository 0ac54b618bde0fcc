"""Tables and plots take every predictor on every task, and leave out the routes that decline."""

import runpy

import numpy as np
import pytest
import sympy as sp

from reports import Plot, loss_table, optimal_table, plot_error_map, plot_landscape, plot_loss, to_latex
from reports.style import saved
from tests.support import ROOT
from theory import OLS, Attention, Bayes, CustomTask, Head, Lasso, Mixture, SparseTask, Task, Unsupported, single_head
from theory.symbols import D, v


def constant(x, y, query, level=0):
    """On a Task its loss is 1 + noise_std² + level²."""
    return np.full(len(y), float(level))


def ones(rng, count):
    return rng.normal(size=(count, 3, 1)), np.ones((count, 3)), np.ones((count, 1)), np.ones(count)


def test_a_function_has_only_a_simulated_loss_and_the_notes_say_why():
    task = Mixture([Task(2, 4), Task(2, 6)])
    frame = loss_table(constant, task, {"noise_std": [0, 2], "level": 1}, prompts=4000)
    assert (abs(frame.simulated - [2, 6]) < 4 * frame.stderr).all()
    assert frame[["formula", "exact"]].isna().all(axis=None)
    assert all("simulate" in frame.attrs["notes"][route] for route in ("formula", "exact"))
    assert loss_table(constant, CustomTask(ones), {"level": [1, 3]}, prompts=100).simulated.tolist() == [0, 4]


def test_attention_on_a_sparse_task_has_its_exact_loss():
    frame = loss_table(single_head(3), SparseTask(4, 2, 10), {"n": [10, 20]}, prompts=4000)
    assert (abs(frame.simulated - frame.exact) < 4 * frame.stderr).all()


def test_each_named_model_has_its_own_look_and_its_own_names_of_the_grid():
    models = {"$x^$ head": single_head(v), "_ols": OLS(), "mine": constant}
    plot = plot_loss(models, Task(3, D, noise_std=1), {"level": [0, 2], "D": 10, "v": [2, 3]}, prompts=2000)
    assert isinstance(plot, Plot)
    rows = dict(list(plot.data.groupby("model")))
    assert rows["_ols"].exact.tolist() == [1.5, 1.5]
    assert rows["$x^$ head"].level.isna().all()
    assert (abs(rows["mine"].simulated - [2, 2, 6, 6]) < 4 * rows["mine"].stderr).all()
    legend = plot.ax.get_legend()
    names = [text.get_text() for text in legend.get_texts()]
    assert names[:3] == [r"\$x^\$ head", " _ols", "mine, level = 0"]
    assert [line.get_marker() for line in legend.get_lines()[:4]] == ["o", "s", "^", "D"]
    assert len({line.get_color() for line in legend.get_lines()[:4]}) == 4
    assert saved(plot.ax, "png").startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="did you mean 'level'"):
        plot_loss(models, Task(3, 10), {"levl": [1, 2]})
    with pytest.raises(ValueError, match=r"for the model '.x.. head'"):
        plot_loss(models, Task(3, 10), {"level": [1, 2]})


def test_a_landscape_takes_the_first_route_that_answers():
    grid = {"D": [10, 16], "noise_std": [1, 2]}
    assert plot_landscape(OLS(), Task(3, 10), grid).data.exact.tolist() == [1.5, 6, 1.25, 5]
    ax, data = plot_landscape(constant, Task(2, 4), {"level": [-2, 0, 2], "noise_std": [0, 2]}, prompts=2000)
    assert (abs(data.simulated - [5, 9, 1, 5, 5, 9]) < 4 * data.stderr).all()
    assert ax.lines[-1].get_xydata().tolist() == [[0, 0]]


def test_an_error_map_falls_back_on_simulation_and_says_when_there_is_no_formula():
    grid = {"D": [10, 16], "noise_std": [1, 2]}
    _, data = plot_error_map(Lasso(0.1), Task(3, 10), grid, prompts=200)
    assert (data.error.count(), "simulate" in data.attrs["notes"]["formula"]) == (0, True)
    _, data = plot_error_map(Attention([Head([[0.1, 0.1], [0, 0.1]], 2)]), Task(2, 10), grid, prompts=2000)
    assert data.error.tolist() == (data.simulated / data.formula - 1).tolist()


def test_an_optimal_table_has_baselines_and_gaps():
    task, a = Task(3, 10, noise_std=1), sp.Symbol("a", real=True)
    linear = Attention([Head(a, 1)], activation="linear")
    models = {"ols": OLS(), "linear": linear, "mine": constant, "bayes": Bayes(task), "lasso": Lasso(a)}
    frame = optimal_table(models, task, exact=True, prompts=4000)
    row = frame.iloc[0]
    assert row[["ols: loss", "linear: a", "linear: ratio"]].tolist() == pytest.approx([1.5, 10 / 17, 24 / 17 / 1.5])
    assert abs(row["mine: loss"] - 2) < 4 * row["mine: stderr"]
    assert row["bayes: loss"] < row["linear: loss"]
    assert (row["lasso: loss"], list(frame.attrs["notes"])) == (None, ["lasso"])
    assert r"\pm" in to_latex(frame)
    with pytest.raises(Unsupported):
        optimal_table(Lasso(a), task, exact=True)


@pytest.mark.slow
def test_the_worked_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = ROOT / "examples" / "own_predictor.py"
    figure = runpy.run_path(str(script))["figure"]
    usual, shifted = ([bars.lines[0].get_ydata()[-1] for bars in ax.containers] for ax in figure.axes)
    assert (min(usual), min(shifted)) == (usual[-1], shifted[-1])  # Bayes
    assert shifted[0] > 2 * usual[0]  # the neighbours cannot extrapolate
    assert [x.get_linestyle() for x in figure.legends[0].get_lines()[:4]] == [":", "-", ":", ":"]
    assert (tmp_path / "own_predictor.png").read_bytes().startswith(b"\x89PNG")
    assert len(script.read_text().splitlines()) < 40
