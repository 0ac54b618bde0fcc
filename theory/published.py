"""This module holds the papers' formulas as printed, misprints included.

They are claims under test: nothing derives from them.

Formulas with a matrix are functions of it, explicit or a symbol. docs/findings.md says which formulas hold.
"""

from dataclasses import dataclass
from typing import TypeAlias

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.symbols import D, c, d, v

CUI = "Superiority of Multi-Head Attention in In-Context Linear Regression"
CHEN = "How Transformers Utilize Multi-Head Attention in In-Context Learning? A Case Study on Sparse Linear Regression"

noise = sp.Symbol("sigma", nonnegative=True)  # σ_ε in Cui et al., σ in Chen et al.
prior_mean = sp.Symbol("theta_0", nonnegative=True)  # ‖θ₀‖
prior_scale = sp.Symbol("sigma_theta", nonnegative=True)  # σ in Theorem 5.1 of Cui et al.
local = sp.Symbol("sigma_x", positive=True)
n, s, t = sp.symbols("n s t", positive=True, integer=True)
beta, delta, K = sp.symbols("beta delta K", positive=True)
trace, weighted_trace = sp.symbols("T T_R", positive=True)  # Tr(Σ) and Tr(RΣR)


@dataclass(frozen=True)
class Printed:
    source: str
    expr: sp.Expr
    conditions: Boolean = sp.true

    def _repr_latex_(self) -> str:
        return rf"{self.source}: $\displaystyle {sp.latex(self.expr)}$"


def _rho(product: sp.Expr) -> sp.Expr:
    return v**2 / (v**2 - 2 * product)


def _two_heads(factor: sp.Expr) -> sp.Expr:
    e, half = 2 * c - 1, d / 2
    return (
        4 * v**2 * factor / D * (_rho(c**2) ** half - _rho(c * e) ** half)
        + v**2 * factor / D * _rho(e**2) ** half
        + e**2 / D * _rho(e**2) * _rho(e**2) ** half
        - (8 * c - 4) * c / D * _rho(c * e) * _rho(c * e) ** half
        + 4 * c**2 / D * _rho(c**2) * _rho(c**2) ** half
    )


_ONE_HEAD, _TWO_HEADS = v**2 > 2, (v**2 > 2 * c**2) & (v**2 > 2 * (2 * c - 1) ** 2)
_MASS, _PRIOR = _rho(1) ** (d / 2), prior_mean**2 + prior_scale**2

single_head_loss = Printed("Cui et al., Eq. (5)", v**2 / D * _MASS + _rho(1) ** (d / 2 + 1) / D, _ONE_HEAD)
two_head_loss = Printed("Cui et al., Theorem 4.2", _two_heads(1), _TWO_HEADS)
single_head_prior_loss = Printed("Cui et al., Theorem 5.1", _PRIOR * single_head_loss.expr, _ONE_HEAD)
two_head_prior_loss = Printed("Cui et al., Theorem 5.1", _PRIOR * two_head_loss.expr, _TWO_HEADS)
single_head_noisy_loss = Printed(
    "Cui et al., Theorem 5.2",
    noise**2 + v**2 * noise**2 / D * _MASS + (v**4 - v**2) / (v**2 - 2) / D * _MASS,
    _ONE_HEAD,
)
two_head_noisy_loss = Printed("Cui et al., Theorem 5.2", _two_heads(1 + noise**2) + noise**2, _TWO_HEADS)
shifted_limit = Printed("Cui et al., Theorem 5.5", (local**2 + v - 1) ** 2)
second_derivative = Printed(  # of the two heads' loss in c, at c = 1
    "Cui et al., Appendix A.3",
    -4 * v**2 * (d + 2) ** 2 * _MASS / (D * (v**2 - 2) ** 2)
    - 16 * v**2 * (d + 2) * _MASS / (D * (v**2 - 2) ** 3)
    - 8 * v**4 * (d + 2) * d * _MASS / (D * (v**2 - 2) ** 4),
    _ONE_HEAD,
)


Matrix: TypeAlias = sp.MatrixBase | sp.MatrixExpr


def _fourth_moment(size: int | sp.Expr) -> sp.Expr:
    """Return E‖θ‖⁴ for θ ~ N(0, I/d)."""
    return 1 + 2 / sp.S(size)


def _dot(x: Matrix, y: Matrix) -> sp.Expr:
    return sp.trace(x.T * y)


def general_limit(A: Matrix, b: Matrix, v: sp.Expr) -> Printed:
    miss = v * A - A**0
    return Printed("Cui et al., Theorem 4.1", sp.trace(miss**2) / A.rows + v**2 * _dot(b, b) * _fourth_moment(A.rows))


def noisy_limit(A: Matrix, b: Matrix, v: sp.Expr) -> Printed:
    miss = A**0 - v * A
    return Printed(
        "Cui et al., Eq. (11)", sp.trace(miss**2) / A.rows + (_fourth_moment(A.rows) + noise**2) * _dot(b, b)
    )


def _parts_of_eq7(M: Matrix, v: sp.Expr, twice_A: Matrix) -> list[tuple[sp.Expr, Matrix]]:
    """Return for each of Σ₁ and Σ₂ its determinant's root, and the matrix of the form in θ that this multiplies."""
    eye = M**0
    first, second = (eye - 2 * M.T * M).inv(), (eye + M.T * M - twice_A).inv()
    roots = [
        sp.sqrt(sp.factor(x.det()) if isinstance(x, sp.MatrixBase) else sp.Determinant(x)) for x in (first, second)
    ]
    one = v**2 * eye + 2 * v * M * first - v**2 * M * first * M.T
    two = 2 * v * M * second - 2 * v**2 * M * second * M.T
    return [(roots[0], one), (roots[1], two)]


def general_term(A: Matrix, v: sp.Expr, twice_A: Matrix | None = None) -> Printed:
    """Return the 1/D term at b = 0, averaged over θ. `twice_A` takes the place of the 2A in Σ₂."""
    parts = _parts_of_eq7(A, v, 2 * A if twice_A is None else twice_A)
    return Printed("Cui et al., Eq. (7)", sum(root * sp.trace(form) for root, form in parts) / (A.rows * D))


def general_term_given(theta: Matrix, A: Matrix, b: Matrix, v: sp.Expr) -> Printed:
    """Return the 1/D term for any b, before its mean over θ is taken."""
    parts = _parts_of_eq7(A + theta * b.T, v, 2 * A)
    return Printed("Cui et al., Eq. (7)", sum(root * _dot(theta, form * theta) for root, form in parts) / D)


def strong_prior_condition(A: Matrix, b: Matrix, u: Matrix, v: sp.Expr, mean: Matrix) -> Matrix:
    """Return the left side of Eq. (10) of Cui et al., for θ = θ₀."""
    gain = _dot(mean, u + v * mean)
    return 2 * gain**2 * b + A.T * (2 * gain * u) + (v * A - A**0).T * (2 * gain * mean)


def local_term(a: sp.Expr, v: sp.Expr) -> Printed:
    """Return the 1/D term for local examples at A = a·I and b = 0, averaged over θ and the query."""

    def mass(exponent: sp.Expr, extra: int = 1) -> sp.Expr:
        return (1 / (1 - 2 * exponent)) ** (d / 2 + extra)

    gain = local**2 * a + 1
    total = (
        2 * v * gain * mass(a - a**2 / 2)
        + 2 * v * local**2 * a * mass(a**2)
        + v**2 * (local**2 * mass(a**2, 0) - local**4 * a**2 * mass(a**2))
        - 2 * v**2 * gain**2 * mass(a - a**2)
    )
    return Printed("Cui et al., Appendix A.7.1", total / D)


_LOG = sp.log(d / delta)
_FIRST, _SECOND = noise**2 * weighted_trace * _LOG / n, noise**2 * s * trace * _LOG**2 / n**2

correlation_bound = Printed("Chen et al., Lemma F.1", K * sp.sqrt(s * _LOG / n))
preprocessed_bound = Printed("Chen et al., Theorem B.1", sp.log(t) / beta * sp.sqrt(_FIRST) + _SECOND)
preprocessed_time = Printed("Chen et al., Theorem B.1", 1 / (beta * sp.sqrt(_FIRST + _SECOND)))  # η·t
descent_bound = Printed("Chen et al., Theorem B.2", sp.log(t) * sp.sqrt(noise**2 * trace * _LOG / n))
descent_time = Printed("Chen et al., Theorem B.2", 1 / sp.sqrt(noise**2 * trace * _LOG / n))  # η·t
sparse_bound = Printed(
    "Chen et al., Theorem 5.1",
    noise**2 * sp.log(n * s / noise**2) ** 2 * _LOG**2 * (s / n + d * s**2 / n**2),
    n >= t**2 * s**3 * d ** sp.Rational(2, 3),
)
linear_lower_bound = Printed(
    "Chen et al., Theorem 5.1", sp.Piecewise((noise**2 * d / n, n >= d), (1 - n / d + noise**2 * n / d, True))
)
