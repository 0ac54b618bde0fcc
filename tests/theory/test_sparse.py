import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from theory import Unsupported, exact_loss
from theory.losses.wishart import trace_moments
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask, construction

d, s, n = sp.symbols("d s n", positive=True, integer=True)
step, noise = sp.symbols("eta sigma", positive=True)


@pytest.mark.parametrize(
    ("examples", "risk"), [(20, 16 / 12), (12, 1 + 12 / 12), (15, np.inf), (16, np.inf), (17, np.inf)]
)
def test_least_squares_on_both_sides(examples, risk):
    assert float(exact_loss(OLS(), SparseTask(16, 4, examples, noise_std=0.5))) == pytest.approx(risk)


def test_one_preprocessed_step_has_the_reference_risk():
    task = SparseTask(16, 4, 32, noise_std=0.4, weights="sign")
    assert float(exact_loss(GradientDescent(1, 1, preprocess=True), task)) == pytest.approx(0.6193667, abs=1e-7)


def test_wishart_moments_against_direct_gaussian_integration():
    x = sp.Matrix(3, 2, sp.symbols("x:6"))
    for k, moment in enumerate(trace_moments(sp.S(2), sp.S(1) / 3, 5)):
        terms = sp.Poly(((x.T * x) ** k).trace(), *x).terms()
        assert moment * 3**k == sum(
            factor * sp.prod(0 if p % 2 else sp.factorial2(p - 1) for p in powers) for powers, factor in terms
        )


@pytest.mark.parametrize("model", [Lasso(0.1), Ridge(0.1), GradientDescent(1, 2, preprocess=True)])
def test_no_closed_form_names_simulate(model):
    with pytest.raises(Unsupported, match="use simulate"):
        exact_loss(model, SparseTask(4, 2, 8))


@given(st.integers(1, 12), st.integers(1, 30), st.integers(0, 8), st.booleans(), st.integers(0, 2**32))
def test_the_constructed_transformer_predicts_what_descent_does(size, examples, steps, preprocess, seed):
    generator = np.random.default_rng(seed)
    x, y = generator.normal(size=(size, examples + 3)), generator.normal(size=examples)
    features, weights = x * (x[:, :examples] @ y / examples)[:, None] if preprocess else x, np.zeros(size)
    for _ in range(steps):
        weights -= 0.05 / examples * features[:, :examples] @ (weights @ features[:, :examples] - y)
    network = construction(GradientDescent(0.05, steps, preprocess=preprocess), size, examples)
    assert network.predict(np.vstack([x, np.r_[y, 0, 0, 0]]))[0] == pytest.approx(weights @ features[:, examples:])
