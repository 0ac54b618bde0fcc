"""The loss of a stack as traces of words, where a layer or the task has a matrix."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from theory.losses.stacks.scalars import Residual
from theory.losses.stacks.traces import TraceSum
from theory.losses.stacks.words import S, Traces, Wishart, normal_form, transpose
from theory.models.values import MatrixLike

Polynomial = dict[str, sp.Expr]  # the coefficient of each word


@dataclass(frozen=True)
class Operators:
    """All that the loss depends on but D. Each is a matrix, a matrix expression, or a multiple of I as a scalar."""

    layers: Sequence[tuple[MatrixLike, sp.Expr]]  # A and B, which is 0 unless every A is a scalar
    examples: MatrixLike  # their covariance
    query: MatrixLike  # its covariance
    prior: MatrixLike  # E θθᵀ
    noise: sp.Expr  # its variance
    d: sp.Expr


class _Alphabet:
    """Gives each matrix a letter, and equal matrices the same one."""

    def __init__(self) -> None:
        self.matrices: dict[str, MatrixLike] = {}

    def spell(self, operator: MatrixLike, *, symmetric: bool = False) -> tuple[sp.Expr, str]:
        """The operator as a scalar times a word."""
        if not operator.is_Matrix:
            return operator, ""
        letter = next((letter for letter, x in self.matrices.items() if x == operator), None)
        if letter is None:
            letters = string.digits if symmetric or operator == operator.T else string.ascii_lowercase
            self.matrices[letter := letters[len(self.matrices)]] = operator
        return sp.S.One, letter


def _fit(operators: Operators, variance: sp.Expr, alphabet: _Alphabet) -> Polynomial:
    """The P of θ̂ = P·h, where the examples' second moment is variance·S."""
    if not any(A.is_Matrix for A, _ in operators.layers):
        r = Residual([(A * variance, B) for A, B in operators.layers])
        return {S * (k - 1): -x / variance for k, x in r.coefficients(r.whole).items() if k}
    fit: Polynomial = {}
    for A, _ in operators.layers:  # P ← P + Aᵀ(I − S·P)
        step, letter = alphabet.spell(A)
        for word, x in [("", sp.S.One), *((S + word, -variance * x) for word, x in fit.items())]:
            word = transpose(letter) + word
            fit[word] = fit.get(word, 0) + step * x
    return fit


def _sandwich(outer: str, polynomial: Polynomial, inner: str) -> Polynomial:
    """tr(outer·polynomial·inner·polynomialᵀ)."""
    total: Polynomial = {}
    for left, x in polynomial.items():
        for right, y in polynomial.items():
            word = normal_form(outer + left + inner + transpose(right))
            total[word] = total.get(word, 0) + x * y
    return total


def risk_in_traces(operators: Operators, powers: Sequence[sp.Expr]) -> TraceSum:
    """E tr(H_q·R·Eθθᵀ·Rᵀ) + σ²·E tr(H_q·P·S·Pᵀ)/D with R = I − P·S, which is a polynomial in 1/D.

    `powers[k]` stands for 1/D^k, and the later powers for 0. So [0, 1] gives the coefficient of 1/D.
    """
    alphabet = _Alphabet()
    (variance, H), (query, Q), (prior, T) = (
        alphabet.spell(x, symmetric=True) for x in (operators.examples, operators.query, operators.prior)
    )
    fit = _fit(operators, variance, alphabet)
    residual = {"": sp.S.One} | {word + S: -variance * x for word, x in fit.items()}
    bias = query * prior, _sandwich(Q, residual, T), powers
    spread = query * operators.noise * variance, _sandwich(Q, fit, S), powers[1:]
    wishart, terms = Wishart(H), []
    for scale, words, weights in (bias, spread):
        for word, x in words.items() if weights and scale != 0 else ():
            by_power: dict[int, dict[Traces, int]] = {}
            for (power, traces), count in wishart.moment(word, len(weights) - 1).items():
                by_power.setdefault(power, {})[traces] = count
            terms += [(scale * x * weights[k], products) for k, products in by_power.items() if weights[k] != 0]
    return TraceSum(terms, alphabet.matrices, operators.d)
