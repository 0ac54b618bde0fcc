"""Chen et al., Appendix C: transformers that preprocess, and then descend."""

from collections.abc import Iterator

import sympy as sp

from checks.claim import OFF, Claim
from checks.claims.common import matrix
from checks.judges.algebra import identity
from checks.verdicts import Evidence
from theory.sparse import GradientDescent, construction

_STEP = sp.Symbol("eta", positive=True)


def _prompt(d: int, n: int) -> tuple[sp.Matrix, sp.Matrix, sp.Matrix]:
    """Features (d, n + 1) with the query last, labels, and the E of Eq. (2.2)."""
    x, y = matrix("x", d, n + 1), matrix("y", n)
    return x, y, x.col_join(y.T.row_join(sp.zeros(1)))


def _reweighted(x: sp.Matrix, y: sp.Matrix) -> sp.Matrix:
    """Algorithm 1."""
    return sp.diag(*(x[:, :-1] * y / y.rows)) * x


def _preprocessing(factor: sp.Expr, seed: int) -> Iterator[Evidence]:
    for d, n in ((1, 1), (2, 3), (4, 3)):
        x, y, prompt = _prompt(d, n)
        state = construction(GradientDescent(_STEP, 0, preprocess=True), d, n).states(prompt)[1]
        wanted = (factor * _reweighted(x, y)).col_join(prompt[d, :])
        yield identity("the state after one layer", wanted, state[: d + 1, :], f"all prompts with d={d}, n={n}")


def _descent(read_out: int, seed: int) -> Iterator[Evidence]:
    for d, n, steps, preprocess in ((3, 3, 1, False), (2, 3, 2, False), (2, 2, 3, False), (2, 2, 2, True)):
        x, y, prompt = _prompt(d, n)
        x, weights = _reweighted(x, y) if preprocess else x, sp.zeros(d, 1)
        for _ in range(steps):
            weights = (weights - _STEP / n * x[:, :n] * (x[:, :n].T * weights - y)).expand()
        state = construction(GradientDescent(_STEP, steps, preprocess=preprocess), d, n).states(prompt)[-1]
        what = f"the prediction after {steps} step(s)" + (" behind Algorithm 1" if preprocess else "")
        yield identity(what, read_out * state[d, n], weights.dot(x[:, n]), f"all prompts and η with d={d}, n={n}")


CLAIMS = [
    Claim(
        "chen/propC.1",
        "Proposition C.1",
        "One layer of d linear-attention heads computes Algorithm 1.",
        _preprocessing,
        sp.S.One,
        OFF,
    ),
    Claim(
        "chen/propC.2",
        "Proposition C.2",
        "k layers of one head compute k gradient steps, also behind that first layer.",
        _descent,
        -1,
        1,
        note="The read-out has to be −1.",
    ),
]
