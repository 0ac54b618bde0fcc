"""Cui et al., Sections 5.2 and 5.3: noisy labels and correlated features."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sympy as sp

from checks.claim import Claim, misprint
from checks.claims.common import (
    NOISY,
    SMALL,
    exactly,
    loss_formula,
    matrix,
    off,
    one_head,
    p,
    q,
    r,
    reaches_floor,
    stationary_polynomial,
)
from checks.claims.cui_one_head import frobenius_limit
from checks.judges.algebra import identity, inequality
from checks.judges.numerical import exactly_better
from checks.judges.routes import exact_loss, expand
from checks.judges.statistical import better, limit_extrapolation, simulation
from checks.verdicts import Evidence
from theory import Task, published, single_head, two_head
from theory.published import noise
from theory.symbols import D, c, v

_LOSSES = (published.single_head_noisy_loss.expr, published.two_head_noisy_loss.expr)
_COVARIANCE = exactly([3, 1, 0], [1, 2, 0.5], [0, 0.5, 1])


def _condition(multiple: sp.Expr, seed: int) -> Iterator[Evidence]:
    model = one_head(multiple, v)
    yield identity("the limit at that A", noise**2, expand(model, NOISY).limit, "all v and σ", {"v": 2, "sigma": 0.5})
    yield reaches_floor(model.subs(v=2), Task(5, D, noise_std=0.5))


def _limit(formula: Callable[..., sp.Expr], seed: int) -> Iterator[Evidence]:
    A, b = matrix("A", 2, 2), matrix("b", 2)
    derived = expand(one_head(A, v, b=b), Task(2, D, noise_std=noise)).limit
    point = {"A11": 0.125, "A12": 0, "A21": 0, "A22": 0.125, "b1": 0.0625, "b2": 0, "v": 8, "sigma": 0.5}
    yield identity("the limit", formula(A, b, v, noise), derived, "all A, b, v and σ at d=2", point)
    A, b = sp.eye(2) / 8, exactly(0.0625, 0)
    claimed = formula(A, b, 8, sp.S.Half)
    yield limit_extrapolation(one_head(A, 8, b=b), Task(2, D, noise_std=0.5), claimed, seed, 600_000)


def _printed_limit(A: sp.Matrix, b: sp.Matrix, value: Any, std: Any) -> sp.Expr:
    """Granting the constant σ², which no minimiser depends on."""
    return std**2 + published.noisy_limit(A, b, value).expr.xreplace({noise: std})


def _losses(formulas: tuple[sp.Expr, ...], seed: int) -> Iterator[Evidence]:
    for formula, model in zip(formulas, (single_head(v), two_head(c, v)), strict=True):
        yield from loss_formula(formula, model, NOISY, {"d": 4, "c": 0.3, "v": 4, "sigma": 0.5}, seed)


def _smaller_v(direction: int, seed: int) -> Iterator[Evidence]:
    quadratic, sign = stationary_polynomial()
    yield sign
    monic = sp.cancel(quadratic / quadratic.coeff(r, 2))
    yield inequality("its larger root moves so with σ", -direction * monic.diff(noise), "σ > 0", {noise: q})
    for std, values in ((0, (2.85, 2.7)), (3, (2.7, 2.85))):
        first, second = map(single_head, values[::-direction])
        yield exactly_better(first, second, Task(5, 10**8, noise_std=std))


def _whitened_prior(power: sp.Rational, seed: int) -> Iterator[Evidence]:
    A, spread = matrix("A", 2, 2), sp.diag(p**2, q**2)
    limit = expand(one_head(A, v, b=[r, 0]).whitened(spread), Task(2, D, covariance=spread)).limit.subs(r, 0)
    miss = v * A - sp.eye(2)
    yield identity("E‖(vA − I)ᵀθ‖²", (miss.T * spread**power * miss).trace() / 2, limit, "all A and diagonal Σ at d=2")
    scale = np.mean(np.linalg.eigvalsh(np.array(_COVARIANCE, float)) ** float(power))
    claimed = scale * float(exact_loss(single_head(3), Task(3, SMALL)))
    yield simulation(
        single_head(3).whitened(_COVARIANCE), Task(3, SMALL, covariance=_COVARIANCE), seed, claimed=claimed
    )


def _not_worse(order: int, seed: int) -> Iterator[Evidence]:
    spread = sp.diag(p, q)
    one, two = (
        expand(x.whitened(spread), Task(2, D, covariance=spread)).expr for x in (single_head(v), two_head(c, v))
    )
    yield identity("two heads contain one, at c = 1", two.subs(c, 1), one, "diagonal Σ at d=2")
    models = [x.whitened(_COVARIANCE) for x in (two_head(0.5, 3), single_head(3))]
    first, second = models[::order]
    yield better(first, second, Task(3, SMALL, covariance=_COVARIANCE), seed, 200_000)


CLAIMS = [
    *misprint(
        Claim(
            "cui/thm5.2/condition",
            "Theorem 5.2",
            "With noise the best A has tr((I − A/v)²) → 0.",
            _condition,
            v,
            flaw="slip",
            note="The proof has it right, so the theorem survives.",
        ),
        "With noise the best A has tr((I − vA)²) → 0.",
        1 / v,
    ),
    *misprint(
        Claim(
            "cui/eq11",
            "Eq. (11)",
            "With noise the loss tends to σ² + tr((I − vA)²)/d + (E‖θ‖⁴ + σ²)‖b‖².",
            _limit,
            _printed_limit,
            flaw="error",
            note="We grant the constant σ². The minimiser survives.",
        ),
        "It tends to σ² + ‖vA − I‖²/d + v²‖b‖²·E(‖θ‖² + σ²)², in the Frobenius norm.",
        frobenius_limit,
    ),
    Claim(
        "cui/thm5.2/loss",
        "Theorem 5.2",
        "With noise, one head and two heads have the printed losses.",
        _losses,
        _LOSSES,
        tuple(map(off, _LOSSES)),
    ),
    Claim("cui/sec5.2/smaller-v", "Section 5.2", "More noise means a smaller best v².", _smaller_v, -1, 1),
    *misprint(
        Claim(
            "cui/thm5.3/prior",
            "Theorem 5.3",
            "After whitening, θ has the covariance Σ^(−1/2)/d.",
            _whitened_prior,
            -sp.S.Half,
            flaw="slip",
            note="The optimality condition survives.",
        ),
        "After whitening, θ has the covariance Σ/d, so the loss scales by tr(Σ)/d.",
        sp.S.One,
    ),
    Claim(
        "cui/thm5.3/not-worse",
        "Theorem 5.3",
        "With correlated features more heads are no worse.",
        _not_worse,
        1,
        -1,
    ),
]
