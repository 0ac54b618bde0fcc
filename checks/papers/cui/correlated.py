"""Section 5.3: features from N(0, Σ), behind the read-in Σ^(−1/2)."""

import numpy as np
import sympy as sp

from checks.claim import Claim, misprint
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.optimal import Optimal
from checks.kinds.simulated import Simulated
from checks.papers.cui.common import (
    EYE,
    GENERAL,
    NONZERO_V,
    SMALL,
    SOMEWHERE,
    STEP_COST,
    UNBIASED,
    A,
    best_matrix_rate,
    exactly,
    head,
    p,
    q,
)
from checks.routes import exact_loss
from theory import Task, published, single_head, two_head
from theory.symbols import D, d, v

_SPREAD = sp.diag(p**2, q**2)
_PLANE, _SCALES = Task(2, D, covariance=_SPREAD), {"p": 2, "q": 0.5}
_AT = {name: x for name, x in SOMEWHERE.items() if name[0] != "b"} | _SCALES
_COVARIANCE = exactly([3, 1, 0], [1, 2, 0.5], [0, 0.5, 1])
_FULL = Task(3, SMALL, covariance=_COVARIANCE)
_SCALED_LOSS = _SPREAD.trace() / 2 * published.single_head_loss.expr.subs(d, 2)


def _limit(power: sp.Rational) -> Formula:
    """The limit at b = 0, if θ has the covariance Σ^power/d."""
    miss = v * A - EYE
    limit = (miss.T * sp.diag(p ** (2 * power), q ** (2 * power)) * miss).trace() / 2
    return Formula(limit, head(A, v).whitened(_SPREAD), _PLANE, _AT, kind="limit")


def _simulated(power: float) -> Simulated:
    def claimed() -> float:
        scale = np.mean(np.linalg.eigvalsh(np.array(_COVARIANCE, float)) ** power)
        return float(scale) * float(exact_loss(single_head(3), Task(3, SMALL)))

    return Simulated(single_head(3).whitened(_COVARIANCE), _FULL, claimed=claimed)


CLAIMS = [
    *misprint(
        Claim(
            "cui/thm5.3/prior",
            "Theorem 5.3",
            "Behind the read-in Σ^(−1/2), features from N(0, Σ) act as isotropic ones with θ ~ N(0, Σ^(−1/2)/d).",
            [_limit(-sp.S.Half)],
            cross_checks=[_simulated(-0.5)],
            flaw="slip",
            change=("N(0, Σ^(−1/2)/d)", "N(0, Σ/d)"),
            note="The optimality condition survives.",
        ),
        "Behind the read-in Σ^(−1/2), features from N(0, Σ) act as isotropic ones with θ ~ N(0, Σ/d). "
        "At b = 0 the limit is tr((vA − I)ᵀΣ(vA − I))/d, and at A = I/v the loss is tr(Σ)/d times that of Eq. (5).",
        [_limit(sp.S.One), Formula(_SCALED_LOSS, single_head(v).whitened(_SPREAD), _PLANE, _SCALES | {"v": 4})],
        [_simulated(1)],
        scope="all A, v and diagonal Σ, at d = 2, with v² > 2 for the loss at A = I/v",
    ),
    Claim(
        "cui/thm5.3/condition",
        "Theorem 5.3",
        "Behind the read-in Σ^(−1/2), at a fixed v with v² > 2, the best head has Eθᵀ(I − vA)²θ = O(1/D) "
        "and ‖b‖²·E‖θ‖⁴ = O(1/D).",
        [
            Optimal(UNBIASED, GENERAL.whitened(_SPREAD), _PLANE, _SCALES | {"v": 4}, where=NONZERO_V),
            best_matrix_rate(Task(3, D, covariance=_COVARIANCE)),
        ],
        scope="the limit's minimum for diagonal Σ at d = 2; "
        "the rate for the best multiple of I, at v = 4, b = 0 and one full Σ with d = 3",
        by_hand=STEP_COST,
    ),
    Claim(
        "cui/thm5.3/not-worse",
        "Theorem 5.3",
        "With correlated features, the best two heads are no worse than the best single head, "
        "as two heads can act as one.",
        [Formula(_SCALED_LOSS, two_head(1, v).whitened(_SPREAD), _PLANE, _SCALES | {"v": 4})],
        cross_checks=[
            Beats(
                two_head(0.5, 3).whitened(_COVARIANCE),
                single_head(3).whitened(_COVARIANCE),
                _FULL,
                method="direct",
                prompts=200_000,
            )
        ],
        scope="A = I/v with v² > 2, and diagonal Σ at d = 2",
        by_hand="any other head too is two heads with its scores, and with the values 2v and −v",
    ),
]
