import numpy as np
import pytest
import sympy as sp

from checks.papers import ahn
from checks.papers.flows import plateaus
from theory import Flow, Task, optimize
from theory.symbols import d
from theory.traces import evaluated


@pytest.mark.parametrize("drops", [[], [30], [10, 100, 130]])
def test_plateaus_are_the_levels_between_the_drops(drops):
    times = np.geomspace(1, 1000, 2000)
    loss = 1 - sum((0.1 + 0.1 * np.tanh(times - x) for x in drops), 0 * times)
    assert plateaus(Flow(times, loss, {}, False)) == pytest.approx(1 - 0.2 * np.arange(len(drops) + 1), abs=1e-6)


@pytest.mark.slow
def test_the_optimiser_finds_the_best_whole_layer_for_every_size():
    Sigma = sp.MatrixSymbol("Sigma", d, d)
    best = optimize(ahn.LAYER, Task(d, 10, covariance=Sigma, prior_covariance=1), exact=True)
    at = {name: evaluated(x, {"Sigma": sp.diag(1, 3), "d": 2}) for name, x in best.at.items()}
    assert at["v"] * at["A"] == -sp.diag(sp.Rational(10, 15), sp.Rational(10, 37))
    assert not any([*at["p"], *at["k"]])
