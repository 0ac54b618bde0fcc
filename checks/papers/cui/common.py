"""This module holds symbols, models and lines of argument that several of the paper's claims share."""

from collections.abc import Mapping
from functools import cache

import sympy as sp

from checks.judge import Kind
from checks.kinds.measured import at_size, exact_loss_tends_to, scales, simulates_to
from checks.kinds.optimal import Optimal
from checks.kinds.relation import positive
from checks.measure import Figure
from checks.routes import expand, setting
from theory import Attention, Head, Task, single_head
from theory.models.description import bind
from theory.published import Matrix, noise
from theory.symbols import D, d, v

Point = Mapping[str, float | sp.Expr]

a = sp.Symbol("a", real=True)
p, q, r = sp.symbols("p q r", positive=True)
SMALL = 20  # the D of precise simulations: prompts are cheap there, and tails light
PLAIN, NOISY = Task(d, D), Task(d, D, noise_std=noise)
IN_DOMAIN = {v: sp.sqrt(2 + p)}
LARGE = (10**6, 10**7, 10**8)


def exactly(*rows: float | list[float]) -> sp.Matrix:
    return sp.Matrix(rows).applyfunc(lambda x: sp.Rational(str(x)))


def square_norm(array: Matrix) -> sp.Expr:
    return sp.trace(array.T * array)


def head(A: sp.Expr | float, value: sp.Expr | float, **vectors: Matrix) -> Attention:
    return Attention([Head(A, value, **vectors)])


A, b, EYE = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("b", d, 1), sp.Identity(d)
GENERAL = head(A, v, b=b)
SQUARES = "the limit's squares vanish only at vA = I and b = 0"
STEP_COST = (
    f"{SQUARES}. A step δ from there costs a multiple of δ², and gains at most a multiple of δ/D, "
    "so the best step is O(1/D) in all of A and b"
)


def frobenius_limit(A: Matrix, b: Matrix, value: sp.Expr, std: sp.Expr = sp.S.Zero) -> sp.Expr:
    fourth = (1 + std**2) ** 2 + 2 / sp.S(A.rows)  # E(‖θ‖² + σ²)²
    return std**2 + square_norm(value * A - A**0) / A.rows + value**2 * square_norm(b) * fourth


def least_in_the_plane(task: Task) -> Optimal:
    """Search over all of A and b at d = 2 and v = 4, behind the read-in Σ^(−1/2) if there is a Σ."""
    model = head(sp.MatrixSymbol("A", 2, 2), 4, b=sp.MatrixSymbol("b", 2, 1))
    model = model if task.covariance is None else model.whitened(task.covariance)
    return Optimal({"A": sp.eye(2) / 4, "b": [0, 0]}, model, task)


def number(expression: sp.Expr, point: Point) -> float:
    return float(expression.xreplace({x: sp.Rational(str(point[x.name])) for x in expression.free_symbols}))


def other_routes(formula: sp.Expr, model: Attention, task: Task, point: Point) -> list[Kind]:
    """The exact loss converges to a formula that is linear in 1/D, and both simulators agree with the exact loss."""
    model, task = bind(model, point), bind(task, {**point, "D": SMALL})
    linear = formula.xreplace({D: 1 / q})
    return [
        exact_loss_tends_to(model, task, number(linear, {**point, "q": 0}), lambda: number(linear.diff(q), point)),
        simulates_to(model, task, "direct"),
        simulates_to(model, task, "reduced"),
    ]


def reaches_floor(model: Attention, task: Task) -> Kind:
    """The exact loss falls to the label noise."""
    floor = float(task.noise_std**2)

    def excess(size: int) -> Figure:
        return at_size(model, task, size).scaled(1, floor)

    what = "the exact loss less σ²" if floor else "the exact loss"
    return scales(what, excess, "falls", setting(model, task), sizes=(10**4, 10**5, 10**6))


def scaled_loss(model: Attention, claimed: str) -> Kind:
    def scaled(size: int) -> float:
        return size * at_size(model, Task(5, D), size).value

    return scales("D times the exact loss", scaled, claimed, setting(model, Task(5, D)), sizes=(10**7, 10**8, 10**9))


def loss_at_gain(gain: float, task: Task, size: int) -> float:
    """Return the exact loss of one head with v = 4 and vA = gain·I, behind the read-in Σ^(−1/2) if there is a Σ."""
    model = head(gain / 4, 4)
    return at_size(model if task.covariance is None else model.whitened(task.covariance), task, size).value


def best_gain(task: Task, size: int) -> tuple[float, float]:
    """Return the best gain, and what it saves over a gain of 1, from a parabola: a search would drown in rounding."""
    width = 1e-3
    left, middle, right = (loss_at_gain(1 + k * width, task, size) for k in (-1, 0, 1))
    slope, curvature = (right - left) / (2 * width), (left - 2 * middle + right) / width**2
    return 1 - slope / curvature, slope**2 / (2 * curvature)


def best_matrix_rate(task: Task) -> Kind:
    def miss(size: int) -> float:
        return float(task.d) * (best_gain(task, size)[0] - 1) ** 2

    scope = f"the best multiple of I at v = 4, b = 0, d = {task.d}" + f", σ = {task.noise_std}" * bool(task.noise_std)
    return scales("‖vA − I‖² at the least exact loss", miss, -2, scope, sizes=LARGE)


@cache
def slope_quadratic() -> sp.Expr:
    """Return the factor of one head's slope in v that can change sign, as a polynomial in r = v²."""
    slope = expand(single_head(v), NOISY).derivative(v)
    (factor,) = (x for x in sp.Mul.make_args(sp.factor(slope)) if x.is_Add and x.has(v))
    return sp.expand(factor * sp.sign(sp.Poly(factor, v).LC().subs(noise, 1))).subs(v**2, r)


SLOPE_HAS_ITS_SIGN = positive(
    "the coefficient's slope in v, over a quadratic in v²",
    lambda: expand(single_head(v), NOISY).derivative(v) / slope_quadratic().subs(r, v**2),
    "v > √2",
    IN_DOMAIN,
)
