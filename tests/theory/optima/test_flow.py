import numpy as np
import pytest
import sympy as sp
from scipy.linalg import expm

from theory import (
    Attention,
    BadInput,
    GradientDescent,
    Head,
    Mixture,
    Model,
    Ridge,
    Task,
    Unsupported,
    exact_loss,
    gradient_flow,
    optimize,
)
from theory.optima import flow as flows
from theory.symbols import D, X, d, v, x_q, y

a, b = sp.symbols("a b", real=True)
A, TASK = sp.MatrixSymbol("A", 2, 2), Task(2, 9)


def linear(A, v=1):
    return Attention([Head(A, v)], activation="linear")


@pytest.mark.parametrize("size", [0.1, 1e-6, 1e-30])
def test_a_product_of_two_weights_is_logistic(size):
    best, times = 20 / 24, np.linspace(0, 5 - np.log(size) / 2, 60)
    flow = gradient_flow(linear(a, v), Task(3, 20, prior_scale=1), {a: size, "v": size}, times)
    product = best / (1 + (best / size**2 - 1) * np.exp(-4 * times))
    assert flow.at[a] * flow.at["v"] == pytest.approx(product, rel=1e-4, abs=0)
    assert flow.loss == pytest.approx(1 - 2 * product + product**2 / best, abs=1e-5)
    assert flow.times.tolist() == times.tolist()
    assert not flow.running_off


def test_a_product_of_three_leaves_its_plateau_on_time_and_then_rests():
    """While u = a = b = v is small, u′ = 2u², so u doubles at t = 1/(4u₀) and has no bound at twice that."""
    flow = gradient_flow(linear(a * b, v), TASK, dict.fromkeys((a, b, v), 1e-6), [2.5e5, 4.99e5, 5.01e5, 1e30])
    assert flow.at[a][0] == pytest.approx(2e-6, rel=1e-6)
    assert flow.loss == pytest.approx([1, 1, 0.25, 0.25])


def test_a_matrix_follows_its_linear_equation():
    """The loss is tr H − 2tr(AH²) + tr(HAMAᵀ), with M = E(XᵀX/D)²."""
    H, first, G = np.array([[2, 1], [1, 1.0]]), np.array([[0.3, -1], [0.5, 0]]), sp.MatrixSymbol("G", d, d)
    M = H @ H + (H @ H + np.trace(H) * H) / 9
    task = Task(2, 9, covariance=H, prior_covariance=1)
    flow, best = gradient_flow(Model(x_q.T * G * X.T * y / D), task, {G: first}, [0.1, 2]), H @ np.linalg.inv(M)
    for t, found, loss in zip(flow.times, flow.at[G], flow.loss, strict=True):
        assert (found - best).ravel() == pytest.approx(expm(-2 * t * np.kron(H, M)) @ (first - best).ravel(), abs=1e-6)
        assert loss == pytest.approx(float(exact_loss(linear(found.T), task)))


def descended(model, task, start, h):
    """Take one of Heun's steps, with slopes by differences of `exact_loss`."""

    def slopes(x):
        def loss(point):
            return float(exact_loss(model.subs(dict(zip(start, point, strict=True))), task))

        return np.array([(loss(x + move) - loss(x - move)) / 2e-4 for move in 1e-4 * np.eye(len(x))])

    x = np.array(list(start.values()))
    first = slopes(x)
    return x - h * (first + slopes(x - h * first)) / 2


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (Attention([Head(a / v, v), Head(-a, 0.5)]), Task(2, 9, noise_std=0.5, covariance=2)),
        (Attention([Head(a, v)]), Mixture([TASK, Task(2, 5, local_std=1)], [0.3, 0.7])),
        (linear(sp.diag(a, v) ** -1, a), Task(2, 9, covariance=[[2, 1], [1, 1]])),
    ],
)
def test_a_flow_agrees_with_descent_on_the_exact_loss(model, task):
    start = {a: 0.3, v: 1.2}
    flow = gradient_flow(model, task, start, [0, 0.002])
    moved = descended(model, task, start, 0.002) - [0.3, 1.2]
    assert [flow.at[x][1] - start[x] for x in start] == pytest.approx(moved, rel=5e-3)
    assert flow.loss[0] == pytest.approx(float(exact_loss(model.subs(start), task)), rel=1e-8)


def test_a_softmax_head_keeps_the_gradient_of_tiny_weights():
    """Near 0 the loss is 1 − 2av·D²/(D + 1)² + v²·D/(D + 1)², so the flow is linear."""
    flow = gradient_flow(Attention([Head(a, v)]), TASK, {a: 1e-12, v: 0}, [1])
    expected = expm(np.array([[0, 2 * 0.81], [2 * 0.81, -2 * 0.09]]))[:, 0]
    assert [flow.at[a][0] * 1e12, flow.at[v][0] * 1e12] == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
def test_a_kernel_of_a_matrix_flows_as_that_of_a_number():
    i, G = sp.Symbol("i"), sp.MatrixSymbol("G", d, d)

    def kernel(score):
        return Model(v / D * sp.Sum(sp.exp(sp.Trace(X[i, :] * score * x_q)) * y[i, 0], (i, 0, D - 1)))

    flow, best = gradient_flow(kernel(G), TASK, {G: [[0.1, 0.2], [0, 0.1]], v: 0.1}, [100]), optimize(kernel(a), TASK)
    assert flow.loss[0] == pytest.approx(float(best.loss))
    assert flow.at[G][0] == pytest.approx(abs(float(best.at[a])) * np.eye(2), abs=1e-6)
    with pytest.raises(Unsupported, match="at this start"):
        gradient_flow(kernel(G), TASK, {G: 3, v: 0.1}, [1])


def test_a_long_polynomial_keeps_its_digits():
    flow = gradient_flow(GradientDescent(a, 20), TASK, {a: 0.1}, [100])
    step = float(flow.at[a][0])
    here, *beside = (float(exact_loss(GradientDescent(step + x, 20), TASK)) for x in (0, -1e-5, 1e-5))
    assert flow.loss[0] == pytest.approx(here, rel=1e-10)
    assert here < min(beside)


@pytest.mark.parametrize("score", [-sp.exp(a), -1 / a])
def test_a_flow_that_runs_off_says_so(score):
    with pytest.warns(UserWarning, match="may diverge"):
        flow = gradient_flow(linear(score), TASK, {a: 1}, [1e6])
    assert "running off" in repr(flow)


@pytest.mark.parametrize("end", [1, 3, 7, 30, 1e4])
def test_a_plateau_and_its_drop_are_no_divergence(end):
    assert not gradient_flow(linear(a, v), TASK, {a: 1e-6, v: 1e-6}, [end]).running_off


def test_a_flow_that_leaves_the_model_is_stopped():
    with pytest.raises(Unsupported, match=r"diverges at t = 0\.[23]"):
        gradient_flow(linear(-sp.sqrt(a)), TASK, {"a": 1}, [100])


def test_a_declared_sign_does_not_hold_a_flow_back():
    flow = gradient_flow(linear(-sp.Symbol("a", positive=True)), TASK, {"a": 1}, [100])
    assert flow.at["a"][0] == pytest.approx(-3 / 4)


def test_a_flow_that_chatters_at_a_kink_ends(monkeypatch):
    monkeypatch.setattr(flows, "MAX_STEPS", 500)
    with pytest.raises(Unsupported, match="limit of 500 steps"):
        gradient_flow(linear(-abs(a)), TASK, {a: 1}, [100])


@pytest.mark.parametrize(
    ("model", "task", "start", "times", "message"),
    [
        (linear(a, v), TASK, {a: 1}, [1], "each symbol of the model, and it has a, v"),
        (linear(a), TASK, {a: b}, [1], "must hold numbers"),
        (linear(A), TASK, {A: np.eye(3)}, [1], "must be 2×2"),
        (linear(a), TASK, {a: 1}, [2, 1], "rise"),
        (linear(a), TASK, {a: 1}, [-1, 1], "rise"),
        (linear(a), TASK, {a: 1}, [np.inf], "finite"),
        (linear(a), Task(2, D), {a: 1}, [1], "needs numbers"),
        (linear(1 / a), TASK, {a: 0}, [1], "at this start"),
        (linear(sp.MatrixSymbol("A", 40, 40)), Task(40, 9), {"A": 1}, [1], "1,100 entries"),
        (Attention([Head(A, 1)]), TASK, {A: 0.1}, [1], "isotropic"),
        (Ridge(a), TASK, {a: 1}, [1], "no closed form"),
    ],
)
def test_what_has_no_flow_is_refused(model, task, start, times, message):
    with pytest.raises(BadInput, match=message):
        gradient_flow(model, task, start, times)


def test_a_flow_that_only_rounding_would_take_off_its_plateau_is_refused():
    K, Q = (sp.MatrixSymbol(name, 2, 2) for name in "KQ")
    model, task = Model(x_q.T * Q * K * X.T * y / D), Task(2, 20, covariance=np.diag([1, 0.25]), prior_covariance=1)
    start = dict.fromkeys([K, Q], np.full((2, 2), 1e-3))
    assert gradient_flow(model, task, start, [20]).loss == pytest.approx([125 / 356])
    with pytest.raises(Unsupported, match="rounding decides"):
        gradient_flow(model, task, start, [1000])


def test_the_escape_from_a_stationary_point_is_timed_or_refused():
    """With p = (v − 1)², the flow is p′ = 8p(1 − p/0.8), and the loss is 0.4 once p is."""

    def loss(gap):
        model = Model((v - 1) ** 2 * x_q.T * X.T * y / D)
        return gradient_flow(model, Task(4, 20), {v: 1 + gap}, [np.log(0.8 / gap**2 - 1) / 8]).loss[0]

    assert loss(1e-3) == pytest.approx(0.4, abs=1e-4)
    with pytest.raises(Unsupported, match="rounding decides"):
        loss(1e-7)
