"""Section 5.3 draws features from N(0, Σ), behind the read-in Σ^(−1/2)."""

import numpy as np
import sympy as sp

from checks.claim import Claim, misprint
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.measured import simulates_to
from checks.papers.cui.common import (
    GENERAL,
    SMALL,
    STEP_COST,
    A,
    b,
    best_matrix_rate,
    exactly,
    head,
    least_in_the_plane,
    square_norm,
)
from checks.routes import exact_loss
from theory import Task, published, single_head, two_head
from theory.symbols import D, d, v

_SIGMA = sp.MatrixSymbol("Sigma", d, d)
_TASK = Task(d, D, covariance=_SIGMA)
_COVARIANCE = exactly([3, 1, 0], [1, 2, 0.5], [0, 0.5, 1])
_FULL = Task(3, SMALL, covariance=_COVARIANCE)
_SCALED_LOSS = sp.trace(_SIGMA) / d * published.single_head_loss.expr
_SPREAD = sp.diag(4, sp.Rational(1, 4))


def _bias(prior: published.Matrix, scores: published.Matrix = A) -> sp.Expr:
    """Return the limit at b = 0, if θ has the covariance prior/d."""
    miss = v * scores - scores**0
    return sp.trace(miss.T * prior * miss) / scores.rows


_SCORES = exactly([0.125, 0.0625], [0, 0.125])
_PRINTED = Formula(
    _bias(_SPREAD**-sp.S.Half, _SCORES),
    head(_SCORES, v).whitened(_SPREAD),
    Task(2, D, covariance=_SPREAD),
    {"v": 4},
    kind="limit",
)
_FOURTH_MOMENT = (sp.trace(_SIGMA) ** 2 + 2 * sp.trace(_SIGMA**2)) / d**2
_LIMIT = Formula(
    _bias(_SIGMA) + v**2 * square_norm(b) * _FOURTH_MOMENT, GENERAL.whitened(_SIGMA), _TASK, {"v": 4}, kind="limit"
)


def _simulated(power: float) -> Kind:
    def claimed() -> float:
        scale = np.mean(np.linalg.eigvalsh(np.array(_COVARIANCE, float)) ** power)
        return float(scale) * float(exact_loss(single_head(3), Task(3, SMALL)))

    return simulates_to(single_head(3).whitened(_COVARIANCE), _FULL, claimed=claimed)


CLAIMS = [
    *misprint(
        Claim(
            "cui/thm5.3/prior",
            "Theorem 5.3",
            "Behind the read-in Σ^(−1/2), features from N(0, Σ) act as isotropic ones with θ ~ N(0, Σ^(−1/2)/d).",
            [_PRINTED],
            cross_checks=[_simulated(-0.5)],
            flaw="slip",
            change=("N(0, Σ^(−1/2)/d)", "N(0, Σ/d)"),
            note="It fails at Σ = diag(4, 1/4). The optimality condition survives.",
        ),
        "Behind the read-in Σ^(−1/2), features from N(0, Σ) act as isotropic ones with θ ~ N(0, Σ/d). "
        "At b = 0 the limit is tr((vA − I)ᵀΣ(vA − I))/d, and at A = I/v the loss is tr(Σ)/d times that of Eq. (5).",
        [_LIMIT, Formula(_SCALED_LOSS, single_head(v).whitened(_SIGMA), _TASK, {"v": 4})],
        [_simulated(1)],
        scope="all d, A, v and Σ, with v² > 2 for the loss at A = I/v",
    ),
    Claim(
        "cui/thm5.3/condition",
        "Theorem 5.3",
        "Behind the read-in Σ^(−1/2), at a fixed v with v² > 2, the best head has Eθᵀ(I − vA)²θ = O(1/D) "
        "and ‖b‖²·E‖θ‖⁴ = O(1/D).",
        [_LIMIT, best_matrix_rate(Task(3, D, covariance=_COVARIANCE))],
        cross_checks=[least_in_the_plane(Task(2, D, covariance=_SPREAD))],
        scope="the limit's minimum for all d and Σ; "
        "the rate for the best multiple of I, at v = 4, b = 0 and one full Σ with d = 3",
        by_hand=STEP_COST,
    ),
    Claim(
        "cui/thm5.3/not-worse",
        "Theorem 5.3",
        "With correlated features, the best two heads are no worse than the best single head, "
        "as two heads can act as one.",
        [Formula(_SCALED_LOSS, two_head(1, v).whitened(_SIGMA), _TASK, {"v": 4})],
        cross_checks=[
            Beats(
                two_head(0.5, 3).whitened(_COVARIANCE),
                single_head(3).whitened(_COVARIANCE),
                _FULL,
                method="direct",
                prompts=200_000,
            )
        ],
        scope="all d and Σ, at A = I/v with v² > 2",
        by_hand="any other head too is two heads with its scores, and with the values 2v and −v",
    ),
]
