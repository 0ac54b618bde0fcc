"""Every argument of the public functions gets odd values. Each has to work, or raise BadInput."""

import math

import numpy as np
import pandas as pd
import pytest
import sympy as sp

import checks
import montecarlo
import reports
import theory
from theory import sparse
from theory.symbols import D, c, v

ODD = [
    math.nan,
    math.inf,
    -math.inf,
    0,
    -1,
    1e300,
    10**400,
    "text",
    "a\0b",
    None,
    1j,
    True,
    [],
    {},
    [[1, 2], [3]],
    np.ones((2, 3)),
]
ODD += [np.float32("nan"), np.int8(-1), np.array(-1.0), object(), sp.Symbol("stray"), {"stray": 1}, {"v": math.nan}]

ONE, FAMILY, TASK = theory.single_head(3), theory.single_head(v), theory.Task(2, 4)
LINEAR = theory.Attention([theory.Head(1, v)], activation="linear")
SPARSE, DESCENT = sparse.SparseTask(3, 1, 6), sparse.GradientDescent(0.1, 2)
RUN, GRID = {"prompts": 50, "seed": 0}, {"v": [3]}
PAIR, SWEEP = {"model": ONE, "task": TASK}, {"model": LINEAR, "task": TASK, "grid": GRID}
PLANE = {
    "model": theory.Attention([theory.Head(c, v)], activation="linear"),
    "task": TASK,
    "grid": {"c": [1, 2], "v": [1, 2]},
    "ax": None,
}

CALLS = [
    (theory.Head, {"A": 1, "v": 1, "b": None, "u": None}),
    (theory.Attention, {"heads": ONE.heads, "activation": "linear", "attend_to_self": True}),
    (theory.two_head, {"c": 0.5, "v": 3, "m": 2, "n": 1}),
    (theory.single_head, {"v": 3}),
    (theory.Task, dict.fromkeys(["d", "D", "noise_std", "prior_mean", "prior_scale", "covariance", "local_std"], 2)),
    (ONE.whitened, {"covariance": 2}),
    (ONE.predict, {"x": np.ones((3, 2)), "y": np.ones(3), "query": np.ones(2)}),
    (FAMILY.subs, {"v": 3}),
    (theory.expand, PAIR),
    (theory.expand(FAMILY, theory.Task(2, D)).evaluate, {"v": 3, "D": 9, "digits": None}),
    (theory.exact_loss, PAIR),
    (theory.examples_needed, {"model": LINEAR.subs(v=1), "task": TASK, "rtol": 0.1}),
    (theory.optimize, {"model": LINEAR, "task": TASK, "over": None, "bounds": None, "exact": False, "digits": 5}),
    (sparse.SparseTask, {"d": 3, "s": 1, "n": 6, "noise_std": 1, "weights": "sign", "covariance": None}),
    (sparse.GradientDescent, {"step": 1, "steps": 1, "preprocess": True}),
    (sparse.Ridge, {"penalty": 1}),
    (sparse.Lasso, {"penalty": 1}),
    (sparse.ridge_limit, {"model": sparse.Ridge(1), "task": SPARSE}),
    (sparse.construction, {"model": DESCENT, "d": 2, "n": 2}),
    (sparse.construction(DESCENT, 1, 1).predict, {"prompt": np.ones((2, 2))}),
    (montecarlo.simulate, PAIR | RUN | {"method": "auto", "rtol": None, "threads": 1}),
    (montecarlo.compare, {"model_a": ONE, "model_b": ONE, "task": TASK} | RUN),
    (montecarlo.sample, {"task": TASK} | RUN),
    (montecarlo.sweep, SWEEP | RUN | {"method": "auto", "threads": 1, "store": None}),
    (montecarlo.risk_curve, {"model": DESCENT, "task": SPARSE} | RUN),
    (montecarlo.tune, {"model": sparse.Ridge(v), "task": SPARSE, "grid": GRID, "by": "mean"} | RUN),
    (checks.verify, SWEEP | {"formula": "1/D", "kind": "limit", "where": None, "name": "x", "seed": 0}),
    (checks.beats, SWEEP | {"rival": LINEAR.subs(v=1), "where": None, "seed": 0}),
    (reports.optimal_table, {"models": LINEAR, "task": TASK, "grid": None, "exact": False, "bounds": None}),
    (reports.loss_table, SWEEP | RUN),
    (reports.to_latex, {"frame": pd.DataFrame({"a": [1]}), "caption": "x", "label": "x"}),
    (reports.plot_loss, SWEEP | RUN | {"ax": None}),
    (reports.plot_landscape, PLANE),
    (reports.plot_error_map, PLANE),
]


def surprises(function, arguments):
    function(**arguments)
    for name in arguments:
        for odd in ODD:
            try:
                result = function(**arguments | {name: odd})
            except theory.BadInput:
                continue
            except Exception as error:
                yield f"{name}={odd!r:.20}: {error!r:.80}"
            else:
                if name != "name" and isinstance(odd, float) and math.isnan(odd):
                    yield f"{name}=nan gave {result!r:.60}"


@pytest.mark.parametrize(("function", "arguments"), CALLS, ids=[function.__name__ for function, _ in CALLS])
def test_odd_values(function, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert list(surprises(function, arguments)) == []


def test_odd_values_in_training(tmp_path, monkeypatch):
    icltrain = pytest.importorskip("icltrain")
    monkeypatch.chdir(tmp_path)
    shape, network = {"d": 2, "heads": 1, "width": 2, "seed": 0}, {"network": icltrain.SoftmaxLayer(2), "task": TASK}
    calls = [
        (icltrain.SoftmaxLayer, shape | {"block": True}),
        (icltrain.LinearEncoder, shape | {"layers": 1}),
        (icltrain.Decoder, shape | {"layers": 1}),
        (icltrain.evaluate, network | RUN),
        (
            icltrain.train,
            network
            | {"steps": 1, "rate": 0.1, "anneal": True, "batch": 2, "seed": 0, "device": "cpu", "checkpoint": None},
        ),
    ]
    assert [x for call in calls for x in surprises(*call)] == []
