"""Symbols, models and claims that the tests of the judge share."""

import sympy as sp

from checks import verify
from checks.claim import Claim
from theory import Attention, Head, Task, single_head
from theory.symbols import D, d, v

a, alpha, n, p, sigma = sp.symbols("a alpha n p sigma", real=True)
A, H, Q = (sp.MatrixSymbol(name, d, d) for name in "AHQ")
b = sp.MatrixSymbol("b", d, 1)
K = "(v^2-1)*(1-2/v^2)^(-d/2-1)"  # the coefficient of 1/D in the loss of one head
NOISY = Task(d, D, noise_std=sigma)
LINEAR_LOSS = r"\frac{1}{d}\|A - I\|_F^2 + \frac{d + 1}{d D} \operatorname{tr}(A^\top A)"


def linear(step):
    return Attention([Head(step, 1)], activation="linear")


def one_head(formula, grid=None, **options):
    formula = formula.replace("K", K) if isinstance(formula, str) else formula
    return verify(formula, single_head(v), Task(d, D), grid or {d: 2, v: 4}, **options)


def judged(kind):
    return Claim("", "", "", [kind]).judge(0)


def verdict(kind):
    return judged(kind).verdict
