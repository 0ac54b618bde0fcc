from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy as sp

from tests.support import REFERENCE
from theory import Attention, Head, Mixture, Task, Unsupported, exact_loss, expand, optimize, single_head, two_head
from theory.sparse import GradientDescent, SparseTask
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


def linear(A, value=1):
    return Attention([Head(A, value)], activation="linear")


def test_a_closed_form_with_symbols_keeps_its_bounds_or_is_refused():
    best = optimize(linear(1, v), Task(d, D), exact=True, bounds={v: (0, 0.9)})
    assert [best.at["v"].subs({d: 5, D: size}) for size in (6, 1000)] == [sp.S.Half, sp.Rational(9, 10)]
    assert best.loss.subs({d: 5, D: 1000}) == exact_loss(linear(1, 0.9), Task(5, 1000)).expr
    assert optimize(linear(1, v), Task(d, D), exact=True, bounds={v: (0, 1)}).at["v"] == D / (D + d + 1)
    assert not optimize(single_head(v), Task(d, D), bounds={v: (0, None)}).equivalents
    both = optimize(linear(1, v), Task(d, D), exact=True, bounds={v: (0.4, 0.9)}).at[v]
    assert [float(both.subs({d: 5, D: size})) for size in (2, 6, 1000)] == [0.4, 0.5, 0.9]
    with pytest.raises(Unsupported, match="may leave its bounds"):  # v is about √d
        optimize(single_head(v), Task(d, D), bounds={v: (0, 10)})
    with pytest.raises(Unsupported, match="needs numbers for D, d"):
        optimize(linear(a, w), Task(d, D), exact=True, bounds={a: (0, 0.9), w: (0, 1)})


@pytest.mark.parametrize(("low", "high", "best"), [(10**8, 10**9, 0), (1, 1.4143, 1), (sp.Rational(10, 3), 5, 0)])
def test_far_narrow_and_unround_bounds(low, high, best):
    found = optimize(single_head(v), Task(5, D), bounds={v: (low, high)})
    assert sp.Rational(str(found.at["v"])) == sp.Rational(str((low, high)[best]))
    assert found.coefficient is not None


@pytest.mark.parametrize("scale", [sp.Rational(1, 10**40), sp.Rational(1, 1000), 1000, 10**12, 10**40])
def test_the_optimum_does_not_depend_on_units(scale):
    plain, best = (optimize(single_head(x), Task(5, D)) for x in (a, scale * a))
    assert sp.expand((scale * best.at["a"]) ** 2 - plain.at["a"] ** 2) == 0
    assert best.at["a"] > 0
    assert float(best.hessian[0]) == pytest.approx(float(plain.hessian[0] * scale**2), abs=0, rel=1e-6)


def test_each_symbol_has_units_of_its_own():
    plain, best = (optimize(model, Task(5, D)) for model in (two_head(c, v), two_head(10**6 * c, v / 10**9)))
    assert [float(best.at[c] * 10**6), float(best.at[v] / 10**9)] == pytest.approx([*map(float, plain.at.values())])
    assert float(best.hessian[0, 1] * 1000) == pytest.approx(float(plain.hessian[0, 1]))


def test_a_large_offset_gives_the_optimum_or_a_refusal():
    plain, best = (optimize(single_head(x), Task(5, D)) for x in (a, a + 10**6))
    assert abs(float(best.at[a] + 10**6)) == pytest.approx(float(plain.at[a]))
    for model in (single_head(a + 1000), GradientDescent(a + 1000, 3)):
        with pytest.raises(Unsupported, match="offset"):
            optimize(model, Task(5, 40))


def test_a_closed_form_is_stationary_and_curves_as_the_coefficient_does():
    best, loss = optimize(single_head(v), Task(d, D)), expand(single_head(v), Task(5, D))
    assert best.gradient == sp.zeros(1)
    assert float(best.hessian[0].subs(d, 5)) == pytest.approx(
        float(loss.derivative(v, v).subs(v, best.at[v].subs(d, 5)))
    )


def test_a_root_that_may_not_be_real_is_refused():
    """Past s = 1 the limit cannot vanish, and the best a is 0."""
    with pytest.raises(Unsupported, match="depends on the sign of"):
        optimize(linear(a**2 + sp.Symbol("s", positive=True)), Task(3, D), over=a)


def test_a_coefficient_that_exists_nowhere_within_the_bounds_is_refused():
    with pytest.raises(ValueError, match="coefficient of 1/D"):
        optimize(single_head(v), Task(5, D), bounds={v: (0.5, 1)})


def test_nor_does_that_of_quadrature_or_of_descent():
    assert float(optimize(single_head(a / 1000), Task(5, 40), exact=True).at["a"]) == pytest.approx(-1355.23, abs=0.02)
    plain, small = (optimize(GradientDescent(x, 3), SparseTask(8, 2, 20, noise_std=0.5)) for x in (a, a / 10**9))
    assert float(small.at["a"]) == pytest.approx(1e9 * float(plain.at["a"]), rel=1e-12)


@pytest.mark.parametrize(
    "value", [4 + sp.exp(a), 5 + sp.tanh(a), 4 + sp.exp(-1 / a**2), 4 + sp.Symbol("a", positive=True)]
)
def test_a_value_that_is_only_approached_is_not_attained(value):
    best = optimize(single_head(value), Task(5, D), digits=10)
    assert not best.attained
    assert float(best.coefficient) == pytest.approx(15 * (7 / 8) ** -3.5)


def test_an_entry_that_only_tends_to_zero_is_not_attained():
    assert not optimize(linear(-sp.exp(a)), Task(3, 10)).attained


def test_the_bounds_of_a_variable_that_is_solved_for_are_kept():
    best = optimize(linear(a, w), Task(3, 10), bounds={a: (0, 0.5), w: (0, 1)})
    assert [float(x) for x in best.at.values()] == [0.5, 1]
    free = Attention([Head(a, w)])
    assert float(optimize(free, Task(5, D), bounds={a: (0, 1), w: (0, 9)}).coefficient) == pytest.approx(19.1555, 1e-5)
    for ends, wanted in [((0.2, 4), [0.2, 4]), ((0.3, 9), [0.3, 10 / 3])]:
        best = optimize(free, Task(5, D), bounds={a: (0, ends[0]), w: (0, ends[1])})
        assert [float(x) for x in best.at.values()] == pytest.approx(wanted)


def test_a_bound_ends_the_approach():
    best = optimize(single_head(4 + sp.exp(a)), Task(5, D), bounds={a: (-500, 3)}, digits=6)
    assert (best.attained, float(best.at["a"])) == (True, -500)
    assert not optimize(single_head(4 + sp.exp(a)), Task(5, 40), exact=True).attained


@pytest.mark.slow
def test_free_heads_approach_the_floor():
    heads = [Head(*sp.symbols(f"a{k} w{k}", real=True)) for k in range(3)]
    best = optimize(Attention(heads), Task(5, D), digits=8)
    assert (best.attained, float(best.coefficient)) == (False, pytest.approx(6, rel=1e-7))


def test_the_printout_tells_large_D_from_this_D():
    text = repr(optimize(linear(a), Task(5, 20), exact=False))
    assert all(part in text for part in ("for large D", "true loss at D = 20: 0.3", "exact=True"))


def test_a_kink_is_not_taken_for_an_infimum():
    x = sp.Symbol("x", real=True)
    for step in (abs(x - 2) + 1, sp.Max(x, -x) + 1, sp.sqrt(x) + 1):
        with pytest.raises(Unsupported, match="kink"):
            optimize(Attention([Head(step, 1)], activation="linear"), Task(5, 10), exact=True)
    best = optimize(linear(sp.Max(x, 1)), Task(5, 10))
    assert (best.attained, best.model) == (True, linear(1))
    with pytest.raises(Unsupported, match="kink"):
        optimize(single_head(abs(x - 2) + 4), Task(5, 10))


def opposite_heads(a, w):
    return Attention([Head(a, w), Head(-a, -w)])


def test_the_shallow_minimum_of_two_opposite_heads():
    """Along its valley the loss changes in the sixth digit. `exact_loss` is the reference, at each a's best value."""
    task = Task(5, 40)
    best = optimize(opposite_heads(a, w), task, exact=True)

    def least(a):
        low, middle, high = (float(exact_loss(opposite_heads(a, k / a), task)) for k in (0.44, 0.45, 0.46))
        return middle - (high - low) ** 2 / (8 * (high + low - 2 * middle))

    x = float(best.at["a"])
    assert (best.attained, best.note, len(best.equivalents)) == (True, "", 1)
    assert least(x) < min(least(0.98 * x), least(1.02 * x), least(0.1 * x))
    assert float(exact_loss(best.model, task)) == pytest.approx(least(x), abs=1e-9)


def test_values_that_are_solved_for_are_those_that_a_search_finds():
    task, model = Mixture([Task(3, 10, noise_std=0.5), Task(3, 30, covariance=2)]), Attention([Head(a, 2 * w + 1)])
    solved, searched = (optimize(model, task, exact=True, bounds=x) for x in ({}, {w: (-50, 50)}))
    assert [float(x) for x in solved.at.values()] == pytest.approx([float(x) for x in searched.at.values()], rel=1e-4)


def test_values_that_stand_in_for_each_other_are_a_whole_set_of_optima():
    best = optimize(Attention([Head(a, w + v)]), Task(3, 10), exact=True)
    assert "a whole set" in best.note


def test_the_order_of_a_mixture_does_not_matter():
    tasks = [Task(2, 20), Task(2, 20, covariance=10**4)]
    first, second = (optimize(Attention([Head(a, 3)]), Mixture(x)) for x in (tasks, tasks[::-1]))
    assert (first.at, first.attained) == (second.at, True)
    assert float(first.loss) == pytest.approx(2814.93, abs=0.01)


def test_threads_and_the_callers_precision_change_nothing(monkeypatch):
    def best(size):
        return optimize(two_head(c, v), Task(size, D), digits=10 * size).at

    alone = list(map(best, (2, 3, 4)))
    monkeypatch.setattr(mpmath.mp, "dps", 5)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(best, (2, 3, 4))) == alone
    assert mpmath.mp.dps == 5


def test_an_optimum_answers_to_symbols():
    best = optimize(linear(a), Task(d, D), exact=True)
    assert best.at[a] == best.at["a"] == best.at.get(a) == D / (D + d + 1)
    assert (list(best.at), a in best.at, c in best.at) == (["a"], True, False)
    assert sp.simplify(exact_loss(linear(a), Task(d, D)).expr.subs(best.solution) - best.loss) == 0
    assert sp.latex(best) == r"a = \frac{D}{D + d + 1}"


def test_powers_that_overflow_a_float():
    size = 10**6
    assert optimize(single_head(v), Task(size, D)).at[v] == optimize(single_head(v), Task(d, D)).at[v].subs(d, size)
    best = optimize(two_head(c, v), Task(size, D))
    assert best.attained
    assert size < best.coefficient < 2 * size  # between the floor and one head's e·d


def test_a_limit_that_vanishes_is_exactly_zero():
    best = optimize(Attention([Head(a, w)]), Task(5, D, local_std=1))
    assert best.loss == best.coefficient / D


@pytest.mark.slow
def test_a_polynomial_whose_coefficients_overflow_a_float():
    task = Task(5, 20, noise_std=0.3)
    best = optimize(GradientDescent(a, 120), task, digits=6)
    assert all(float(exact_loss(GradientDescent(k * float(best.at[a]), 120), task)) > best.loss for k in (0.99, 1.01))


def test_heads_that_cancel_only_near_their_optimum():
    task = Task(5, 1000)
    best = optimize(opposite_heads(a, w), task)
    assert (best.attained, abs(float(best.at[a]))) == (True, pytest.approx(0.0089, abs=1e-4))
    assert float(best.at[a] * best.at[w]) == pytest.approx(1000 / 1006 / 2, rel=0.01)  # nearly the best linear head


def test_the_derivatives_have_as_many_digits_as_the_point():
    best = optimize(linear(sp.exp(a)), Task(3, 10), digits=30)
    assert abs(best.at[a] - sp.log(sp.Rational(5, 7))) < 1e-29
    assert abs(best.hessian[0] - sp.Rational(10, 7)) < 1e-28
