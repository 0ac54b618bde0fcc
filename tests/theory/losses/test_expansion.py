from itertools import product

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from tests.support import REFERENCE, described
from theory import (
    Attention,
    Head,
    Task,
    Unsupported,
    exact_loss,
    examples_needed,
    expand,
    published,
    single_head,
    two_head,
)
from theory.symbols import D, c, d, v

HEADS = st.lists(
    st.builds(Head, st.fractions("-2/5", "2/5", max_denominator=20), st.fractions(-3, 3, max_denominator=5)),
    min_size=1,
    max_size=3,
)


def value(model, task):
    return float(expand(model, task).expr)


@pytest.mark.parametrize("case", REFERENCE["isotropic"])
def test_reference_limits_and_coefficients(case):
    loss = expand(*described(case))
    assert float(loss.limit) == pytest.approx(case.get("limit", 0), rel=1e-7, abs=1e-12)
    if "coefficient" not in case:
        with pytest.raises(Unsupported, match="no 1/D coefficient"):
            loss.coefficient  # noqa: B018
    else:
        assert float(loss.coefficient) == pytest.approx(case["coefficient"], rel=1e-7)


def test_two_heads_print_no_longer_than_the_paper():
    loss = expand(two_head(c, v), Task(d, D))
    assert len(str(loss.expr)) <= len(str(published.two_head_loss.expr))
    assert loss.conditions == published.two_head_loss.conditions


@given(HEADS, st.fractions(-2, 2, max_denominator=7))
def test_order_and_splitting_of_heads_change_nothing(heads, share):
    task, first = Task(3, 50, noise_std=0.5), heads[0]
    split = [Head(first.A, share * first.v), *heads[:0:-1], Head(first.A, (1 - share) * first.v)]
    assert value(Attention(split), task) == pytest.approx(value(Attention(heads), task))


@given(HEADS, st.integers(2, 5), st.sampled_from([None, 0.5]))
def test_the_loss_scales_with_the_square_of_theta(heads, scale, local):
    small, large = (Task(3, 50, prior_mean=k, prior_scale=k / 2, local_std=local) for k in (1, scale))
    assert value(Attention(heads), large) == pytest.approx(scale**2 * value(Attention(heads), small))


def by_quadrature(heads, task, attend_to_self):
    """The lemma's formulas, averaged over the query and θ on a Gauss–Hermite grid, at d = 2."""
    spread, mean = np.array(task.covariance, float), np.array(task.prior_mean, float)[:, 0]
    m, s = (0, 1) if task.local_std is None else (1, float(task.local_std))

    def nodes(count):
        x, weights = np.polynomial.hermite_e.hermegauss(count)
        return np.array(list(product(x, x))), np.outer(weights, weights).ravel() / (2 * np.pi)

    (x, x_weights), limit, coefficient = nodes(40), 0, 0
    x = x @ np.linalg.cholesky(spread).T
    for z, weight in zip(*nodes(2), strict=True):
        theta = mean + float(task.prior_scale) * z / np.sqrt(2)
        lift = np.vstack([np.eye(2), theta])
        C, centre = (
            s**2 * lift @ spread @ lift.T + np.diag([0, 0, float(task.noise_std) ** 2]),
            m * x @ lift.T,
        )
        parts = [(np.c_[x @ A.T, 0 * x[:, 0]], np.r_[u, w]) for A, w, u in heads]
        targets = [(centre + k @ C) @ nu for k, nu in parts]
        miss, total = sum(targets) - x @ theta, 0
        for (k, nu), target in zip(parts, targets, strict=True):
            for other, mu in parts:
                total += np.exp(np.sum(k @ C * other, 1)) * (nu @ C @ mu + (other @ C @ nu) * (k @ C @ mu))
            own = np.exp(np.sum(k[:, :2] * x - k[:, :2] * centre[:, :2], 1) - np.sum(k @ C * k, 1) / 2)
            total += (
                2 * miss * (attend_to_self * own * (x @ nu[:2] - target) - np.exp(np.sum(k @ C * k, 1)) * (k @ C @ nu))
            )
        limit, coefficient = limit + weight * x_weights @ miss**2, coefficient + weight * x_weights @ total
    return float(task.noise_std) ** 2 + limit, coefficient


@pytest.mark.parametrize(("local", "attend_to_self"), [(None, True), (None, False), (0.7, True)])
def test_matrices_that_do_not_commute_against_numerical_integration(local, attend_to_self):
    heads = [
        (np.array([[0.1, 0.2], [-0.05, 0.15]]), 3, [0.3, -0.5]),
        (np.array([[0.0, -0.1], [0.12, 0.05]]), -1, [0, 0.2]),
    ]
    task = Task(
        2,
        D,
        noise_std=0.4,
        prior_mean=[0.8, -0.3],
        prior_scale=0.6,
        covariance=[[1.4, 0.5], [0.5, 0.7]],
        local_std=local,
    )
    loss = expand(Attention([Head(A, w, u=u) for A, w, u in heads], attend_to_self=attend_to_self), task)
    assert (float(loss.limit), float(loss.coefficient)) == pytest.approx(
        by_quadrature(heads, task, attend_to_self), rel=1e-8
    )


def test_label_scores_have_a_limit_and_an_explanation():
    loss = expand(Attention([Head(0.25, 4, b=[0.25, 0])]), Task(2, D))
    assert loss.limit == 2
    with pytest.raises(Unsupported, match="divergent integral"):
        loss.expr  # noqa: B018
    with pytest.raises(Unsupported, match="contains D"):
        expand(single_head(D), Task(5, D))


def test_evaluate_masks_what_is_outside_the_conditions():
    loss = expand(single_head(v), Task(d, D))
    found = loss.evaluate(v=np.array([1, 3, -3, 0]), d=np.array([[4], [5]]), D=1000)
    assert found.mask.tolist() == [[True, False, False, True]] * 2
    assert found[1, 1] == pytest.approx(0.0192794939, rel=1e-8)
    with pytest.raises(ValueError, match="conditions do not hold"):
        loss.evaluate(v=1, d=4, D=1000)  # an even d would give a real number


def test_evaluate_is_accurate_where_terms_cancel_and_at_large_d():
    a = sp.Symbol("a", real=True)
    opposite = expand(Attention([Head(a, 1 / (2 * a)), Head(-a, -1 / (2 * a))]), Task(5, 1))
    assert opposite.evaluate(a=np.array([1e-6, 1e-12])).tolist() == pytest.approx([6, 6], rel=1e-11)
    with mpmath.workdps(60):
        rho = mpmath.mpf(10**4) / (10**4 - 2)
        wanted, loss = 10**4 * rho**5000 + rho**5001, expand(single_head(v), Task(d, 1))
        assert abs(loss.evaluate(v=100, d=10**4, digits=50) / wanted - 1) < 1e-49
    assert loss.evaluate(v=100, d=10**4) == pytest.approx(float(wanted), rel=1e-11)


@pytest.mark.slow
def test_compact_derivatives_equal_plain_ones():
    loss, point = expand(two_head(c, v), Task(5, D)), {c: sp.Rational(2, 5), v: 2}
    for symbols in [(c,), (v,), (c, v), (v, v)]:
        assert float(loss.derivative(*symbols).subs(point)) == pytest.approx(
            float(loss.coefficient.diff(*symbols).subs(point))
        )


def test_examples_needed_is_the_last_crossing():
    def error(size):
        return abs(float(exact_loss(single_head(5), Task(5, size))) / value(single_head(5), Task(5, size)) - 1)

    size = examples_needed(single_head(5), Task(5, D), 0.02)
    assert error(size - 1) > 0.02 >= max(error(size * k) for k in (1, 2, 10, 1000))


def test_linear_heads_add_up_to_one():
    two, one = (Attention(heads, activation="linear") for heads in ([Head(1, 2), Head(3, -1)], [Head(-1, 1)]))
    assert expand(two, Task(3, D, noise_std=1)).coefficients == expand(one, Task(3, D, noise_std=1)).coefficients
