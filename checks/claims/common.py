"""Symbols and lines of argument that several claims share."""

from collections.abc import Iterator, Mapping
from typing import Any

import sympy as sp

from checks.claim import OFF
from checks.judges.algebra import identity, inequality
from checks.judges.numerical import at_size, convergence, trend
from checks.judges.routes import expand, setting
from checks.judges.statistical import simulation
from checks.verdicts import Evidence
from theory import Attention, Head, Task, single_head
from theory.models.description import bind
from theory.published import noise
from theory.symbols import D, d, v

a, w = sp.symbols("a w", real=True)
p, q, r = sp.symbols("p q r", positive=True)
SMALL = 20  # the D of precise simulations: prompts are cheap there, and tails light
PLAIN, NOISY = Task(d, D), Task(d, D, noise_std=noise)
IN_DOMAIN = {v: sp.sqrt(2 + p)}


def matrix(name: str, rows: int, columns: int = 1) -> sp.Matrix:
    return sp.Matrix(rows, columns, lambda i, j: sp.Symbol(f"{name}{i + 1}{j + 1 if columns > 1 else ''}", real=True))


def exactly(*rows: Any) -> sp.Matrix:
    return sp.Matrix(rows).applyfunc(lambda x: sp.Rational(str(x)))


def square_norm(entries: sp.Matrix) -> sp.Expr:
    return sp.Add(*(x**2 for x in entries))


def number(expression: sp.Expr, point: Mapping[str, Any]) -> float:
    rule = {x: sp.nsimplify(point[x.name], rational=True) for x in expression.free_symbols}
    return float(expression.xreplace(rule))


def split(formula: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The limit and the coefficient of a formula that is linear in 1/D."""
    linear = formula.xreplace({D: 1 / q})
    return linear.xreplace({q: sp.S.Zero}), linear.diff(q)


def off(formula: sp.Expr) -> sp.Expr:
    """With its coefficient 2% too large."""
    return formula.xreplace({D: D / OFF})


def loss_formula(
    formula: sp.Expr, model: Attention, task: Task, point: Mapping[str, Any], seed: int, *methods: str
) -> Iterator[Evidence]:
    """The formula equals the derived one, the exact loss converges to it, and simulation agrees with that."""
    derived = expand(model, task)
    scope = "all values" + ("" if derived.conditions == sp.true else f" with {derived.conditions}")
    yield identity("the loss", formula, derived.expr, scope, {**point, "D": 1000})
    model, task = bind(model, point), bind(task, {**point, "D": SMALL})
    yield convergence(model, task, *(number(part, point) for part in split(formula)))
    for method in methods or ("direct", "reduced"):
        yield simulation(model, task, seed, method)


def reaches_floor(model: Attention, task: Task) -> Evidence:
    """Whether the exact loss falls to the label noise."""
    floor = float(task.noise_std**2)
    return trend(
        "exact − σ²",
        lambda size: at_size(model, task, size)[0] - floor,
        "falls",
        setting(model, task, without="D"),
    )


def stationary_polynomial() -> tuple[sp.Expr, Evidence]:
    """The factor of one head's slope in v that can change sign, in S = v², with the proof of that."""
    slope = expand(single_head(v), NOISY).derivative(v)
    (factor,) = (x for x in sp.Mul.make_args(sp.factor(slope)) if x.is_Add and x.has(v))
    factor *= sp.sign(sp.Poly(factor, v).LC().subs(noise, 1))
    rest = inequality("the slope in v has the sign of a quadratic in v²", slope / factor, "v > √2", IN_DOMAIN)
    return sp.expand(factor).subs(v**2, r), rest


def series(unbiased: list[Attention]) -> Iterator[Evidence]:
    """Unbiased heads have the coefficient Σ_k f_k·(Σ_h w_h·a_h^k)², with every f_k positive."""
    t, k = sp.Symbol("t", real=True), sp.Symbol("k", nonnegative=True, integer=True)
    for model in unbiased:
        pairs = sum(g.v * h.v * pair_term(g.A * h.A) for g in model.heads for h in model.heads)
        what = f"{len(model.heads)} head(s) give ΣΣ w·w′·F(a·a′)"
        yield identity(what, pairs, expand(model, NOISY).coefficient, "all d and σ")
    # F is a positive mix of y = (1 − 2t)^(−p) and t·y. This equation gives y's Taylor coefficients.
    y = (1 - 2 * t) ** -p
    yield identity("(1 − 2t)·y′ = 2p·y for y = (1 − 2t)^(−p)", (1 - 2 * t) * y.diff(t), 2 * p * y)
    yield inequality("so each Taylor coefficient is a positive multiple of the last", 2 * (k + p) / (k + 1), "all k")


def pair_term(t: sp.Expr) -> sp.Expr:
    """F(t) = Σ f_k·t^k."""
    return (1 + noise**2) * (1 - 2 * t) ** (-d / 2) + t * (1 - 2 * t) ** (-d / 2 - 1)


def one_head(A: Any, value: Any, **vectors: Any) -> Attention:
    return Attention([Head(A, value, **vectors)])
