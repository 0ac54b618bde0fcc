import mpmath
import pytest
import sympy as sp

from tests.support import REFERENCE
from theory import Attention, Head, Task, exact_loss, expand, optimize, single_head, two_head
from theory.symbols import D, c, d, v

a, w = sp.symbols("a w", real=True)


@pytest.mark.parametrize("case", REFERENCE["optima"])
def test_reference_optima(case):
    task = Task(case["d"], D, noise_std=case["noise_std"])
    for name, model, method in (
        ("single_head", single_head(v), "closed form"),
        ("two_head", two_head(c, v), "multistart"),
    ):
        best = optimize(model, task)
        found = {key: float(x) for key, x in (best.at | {"coefficient": best.coefficient}).items()}
        assert found == pytest.approx(case[name], abs=1e-6)
        assert best.method == method
        assert best.attained
        assert best.hessian.evalf().is_positive_definite
        assert best.equivalents[0]["v"] == -best.at["v"]


def test_the_closed_form_with_symbolic_dimension_and_noise():
    noise = sp.Symbol("sigma", positive=True)
    square = optimize(single_head(v), Task(d, D, noise_std=noise)).at["v"] ** 2
    assert sp.simplify(square**2 - (d + 4) * square + (d + 2) * (2 - 1 / (1 + noise**2))) == 0


def test_as_many_digits_as_asked():
    best = optimize(two_head(c, v), Task(5, D), digits=50)
    loss = expand(two_head(c, v), Task(5, D))
    for x in (c, v):
        assert abs(loss.derivative(x).evalf(60, subs={c: best.at["c"], v: best.at["v"]})) < mpmath.mpf("1e-45")


def test_a_stationary_maximum_is_not_reported_and_bounds_are_kept():
    assert optimize(two_head(c, 3), Task(5, D)).at["c"] < 0.5
    edge = optimize(two_head(c, 3), Task(5, D), bounds={"c": (0.9, 1.05)})
    assert float(edge.at["c"]) == pytest.approx(0.9)
    assert edge.gradient[0] > 0


def test_an_infimum_is_not_called_a_minimum():
    best = optimize(Attention([Head(a, 1 / (2 * a)), Head(-a, -1 / (2 * a))]), Task(5, D))
    assert not best.attained
    assert float(best.coefficient) == pytest.approx(6, rel=1e-6)


def test_a_biased_family_loses_its_bias_first():
    best = optimize(Attention([Head(a, w)]), Task(5, D))
    assert float(best.at["a"] * best.at["w"]) == pytest.approx(1)
    assert float(best.coefficient) == pytest.approx(19.1555, abs=1e-4)


def test_the_finite_optimum_is_a_minimum_of_the_exact_loss():
    task = Task(5, 40)
    best = optimize(single_head(v), task, exact=True)
    assert best.at["v"] < 0
    assert best.hessian[0, 0] > 0
    for other in (best.at["v"] * 0.999, best.at["v"] * 1.001, -best.at["v"], 2.5):
        assert float(exact_loss(single_head(other), task)) > float(best.loss)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"over": "x"}, "unknown symbol"),
        ({"bounds": {"v": (3, 2)}}, "lower first"),
        ({"digits": 0}, "digits"),
        ({"over": "D"}, "task"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ValueError, match=cause):
        optimize(single_head(v), Task(5, D), **options)
