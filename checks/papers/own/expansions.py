"""These claims say where the expansion in 1/D holds, and how soon."""

from dataclasses import replace
from functools import partial

import sympy as sp

from checks.claim import Claim
from checks.kinds.formula import Formula
from checks.kinds.measured import at_size, below, scales, simulated_coefficient, simulates_to
from checks.kinds.relation import identity
from checks.measure import Figure
from checks.routes import expand
from theory import Attention, Head, Task, published, single_head
from theory.symbols import D, d, v

_SOURCE = "this project"
_ONE_HEAD = "(v²ρ^(d/2) + ρ^(d/2+1))/D with ρ = v²/(v² − 2), Eq. (5) of Cui et al."
_NO_OWN_TOKEN = replace(single_head(v), attend_to_self=False)

# Nothing here is symmetric or commutes, so that a misplaced transpose shows.
_COVARIANCE = sp.Matrix([[20, 6], [6, 5]]) / 10
_TWIST = sp.Matrix([[2, 10], [-4, 5]]) / 100
_GENERAL_TASK = Task(2, D, noise_std=0.3, prior_mean=[0.8, -0.4], prior_scale=0.7, covariance=_COVARIANCE)
_GENERAL = Attention([Head(_COVARIANCE.inv() / 8 + _TWIST, 8, u=[0.3, -0.5]), Head(_TWIST, -5)])
_LINEAR = Attention([Head([[0.8, -0.7], [-1.1, 3]], 1, b=[0.03, -0.03], u=[0.1, 0.15])], activation="linear")


def _edge() -> sp.Expr:
    """Return what has to be positive for the coefficient's integral to be finite."""
    condition = expand(_NO_OWN_TOKEN, Task(d, D)).conditions
    return condition.gts - condition.lts


def _scaled_loss(value: float, size: int) -> Figure:
    return at_size(_NO_OWN_TOKEN.subs(v=value), Task(5, 1), size).scaled(size)


def _relative_error(size: int) -> Figure:
    formula = float(published.single_head_loss.expr.subs({d: 5, v: 3, D: size}))
    return at_size(single_head(3), Task(5, 1), size).scaled(1 / formula, formula)


CLAIMS = [
    Claim(
        "iclverify/cause",
        _SOURCE,
        "One head with A = I/v needs v² > 2 for the 1/D rate because the examples' softmax weights, over their mean, "
        "have no second moment otherwise. So for v² < 2, D·loss grows even if the query does not attend to itself.",
        [
            *(
                scales("D·loss without the query's token", partial(_scaled_loss, x), "grows", f"d = 5, v = {x}")
                for x in (1.2, 1.4)
            ),
            identity("v² − 2, and what the coefficient's integral needs to be positive", v**2 - 2, _edge, "all d"),
        ],
        cross_checks=[simulates_to(_NO_OWN_TOKEN.subs(v=1.2), Task(5, 20))],
        scope="the edge v² = 2 is proved for all d; the growth is measured at d = 5, v = 1.2 and 1.4, and D up to 10⁹",
        by_hand="given the query x, that second moment is exp(‖x‖²/v²), whose mean over x is finite only for v² > 2",
    ),
    Claim(
        "iclverify/examples-needed",
        _SOURCE,
        f"At d = 5 and v = 3, the loss of one head stays within 1% of {_ONE_HEAD}, only from about D = 72,000 on.",
        [
            below("the tolerance", 0.01, "the error at D = 71,000", partial(_relative_error, 71_000), "d = 5, v = 3"),
            below(
                "the largest error from D = 73,000 on",
                lambda: max((_relative_error(73_000 * 3**k) for k in range(9)), key=lambda x: x.value),
                "the tolerance",
                0.01,
                "d = 5, v = 3",
            ),
        ],
        scope="D = 71,000, and nine values of D from 73,000 to 5·10⁸",
    ),
    Claim(
        "iclverify/no-own-token",
        _SOURCE,
        f"For v² > 2, one head with A = I/v has the loss {_ONE_HEAD}, up to o(1/D), also when the query does not "
        "attend to itself.",
        [Formula(published.single_head_loss.expr, _NO_OWN_TOKEN, Task(d, D), {d: 5, v: 4})],
        cross_checks=[simulates_to(_NO_OWN_TOKEN.subs(v=4), Task(5, 20), method) for method in ("direct", "reduced")],
    ),
    Claim(
        "iclverify/general-heads",
        _SOURCE,
        "The limit and the 1/D coefficient that `expand` derives hold for two softmax heads with non-symmetric A and "
        "u ≠ 0, under a covariance, a prior mean and noise together.",
        [
            simulated_coefficient(replace(_GENERAL, attend_to_self=attends), _GENERAL_TASK, first=8, prompts=500_000)
            for attends in (True, False)
        ],
        scope="one model and task at d = 2, with and without the query's token; the coefficient to 25%",
    ),
    Claim(
        "iclverify/linear",
        _SOURCE,
        "For linear attention, the loss that `exact_loss` derives is exact at finite D, also for a non-symmetric A "
        "with b and u, under a covariance, a prior mean and noise.",
        [simulates_to(_LINEAR, _GENERAL_TASK.subs(D=4, prior_scale=0.2, noise_std=1))],
        scope="one model and task at d = 2 and D = 4",
    ),
]
