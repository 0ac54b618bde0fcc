"""Appendix C builds transformers that preprocess, and then descend."""

from functools import cache

import sympy as sp

from checks.claim import Claim
from checks.judge import Kind
from checks.kinds.relation import identity
from theory.sparse import GradientDescent, construction

_STEP = sp.Symbol("eta", positive=True)


def _prompt(d: int, n: int) -> sp.Matrix:
    """Return the E of Eq. (2.2), with one query."""
    features = sp.Matrix(d, n + 1, lambda j, i: sp.Symbol(f"x{j + 1}{i + 1}", real=True))
    return features.col_join(sp.Matrix([[*sp.symbols(f"y1:{n + 1}", real=True), 0]]))


def _reweighted(prompt: sp.Matrix) -> sp.Matrix:
    """Reweight a prompt's features, as Algorithm 1 does."""
    x, y = prompt[:-1, :], prompt[-1, :]
    return (sp.diag(*(x * y.T / (prompt.cols - 1))) * x).col_join(y)


def _preprocesses(d: int, n: int) -> Kind:
    def state() -> sp.Matrix:
        return construction(GradientDescent(_STEP, 0, preprocess=True), d, n).states(_prompt(d, n))[1][: d + 1, :]

    what = "the output of Algorithm 1 and the state after one layer"
    return identity(what, lambda: _reweighted(_prompt(d, n)), state, f"all prompts at d = {d} and n = {n}")


def _descends(d: int, n: int, steps: int, preprocess: bool) -> Kind:
    @cache
    def by_descent() -> sp.Expr:
        prompt = _reweighted(_prompt(d, n)) if preprocess else _prompt(d, n)
        x, y, weights = prompt[:d, :n], prompt[d, :n].T, sp.zeros(d, 1)
        for _ in range(steps):
            weights = (weights - _STEP / n * x * (x.T * weights - y)).expand()
        return weights.dot(prompt[:d, n])

    @cache
    def by_transformer() -> sp.Expr:
        return construction(GradientDescent(_STEP, steps, preprocess=preprocess), d, n).predict(_prompt(d, n))[0]

    what = "the predictions of descent and of the transformer"
    return identity(what, by_descent, by_transformer, f"all prompts and η at d = {d}, n = {n} and k = {steps}")


CLAIMS = [
    Claim(
        "chen/propC.1",
        "Proposition C.1",
        "One layer of d linear-attention heads, of width 3d, scales each feature j by r̂_j = Σ_i x_ij·y_i/n "
        "(Algorithm 1).",
        [_preprocesses(d, n) for d, n in ((1, 1), (2, 3), (4, 3))],
        scope="all prompts with one query, at (d, n) = (1, 1), (2, 3) and (4, 3)",
    ),
    Claim(
        "chen/propC.2",
        "Proposition C.2",
        "k layers of one linear-attention head, of width 3d, predict what k gradient steps do, also on the features "
        "that Algorithm 1 gives.",
        [_descends(3, 3, 1, False), _descends(2, 3, 2, False), _descends(2, 2, 3, False), _descends(2, 2, 2, True)],
        note="With the weights of Eq. (C.9) the last row holds minus the prediction, so the read-out has to be −1.",
        scope="all prompts and η, at (d, n, k) = (3, 3, 1), (2, 3, 2) and (2, 2, 3); after Algorithm 1 at (2, 2, 2)",
    ),
]
