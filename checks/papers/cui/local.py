"""Section 5.4 draws examples from N(x_q, σ_x²I), near the query."""

from checks.claim import Claim, misprint
from checks.kinds.formula import Formula
from checks.kinds.measured import exact_loss_tends_to, simulates_to
from checks.papers.cui.common import (
    EYE,
    GENERAL,
    SMALL,
    A,
    a,
    b,
    head,
    number,
    other_routes,
    reaches_floor,
    square_norm,
)
from theory import Task, published, single_head
from theory.published import local
from theory.symbols import D, d, v

_LOCAL = Task(d, D, local_std=local)
_GAIN, _T = 1 + local**2 * a, local**2 * a**2
_LIMIT = (v * _GAIN - 1) ** 2
_TERM = (
    v**2 * local**2 * ((1 - 2 * _T) ** (-d / 2) + _T * (1 - 2 * _T) ** (-d / 2 - 1))
    - 2 * v * (v * _GAIN - 1) * (local**2 * a * (1 - 2 * _T) ** (-d / 2 - 1) + _GAIN * (1 + _T) ** (-d / 2 - 1))
) / D
_PRINTED = published.local_term(a, v).expr
_POINT = {"d": 5, "sigma_x": 1, "v": 0.8, "a": 0.25}
_UNBIASED, _TASK = head(0.25, 0.8), Task(5, SMALL, local_std=1)
_MEAN_MISS = square_norm(v * (local**2 * A + EYE) - EYE) / d + (1 + 2 / d) * v**2 * local**4 * square_norm(b)
_AT_MEAN = {"d": 5, "sigma_x": 0.7}
_SHIFTED, _AT_SHIFT = published.shifted_limit.expr, {"d": 5, "v": 1.5, "sigma_x": 0.4}
_NEAR = Task(5, SMALL, local_std=0.4)

CLAIMS = [
    Claim(
        "cui/thm5.4/condition",
        "Theorem 5.4",
        "On examples from N(x_q, σ_x²I), the best head has v(σ_x²(A + θbᵀ) + I) → I, "
        "as the loss tends to the mean square of that difference along θ.",
        [Formula(_MEAN_MISS, GENERAL, _LOCAL, {"v": 4, "sigma_x": 0.5}, kind="limit")],
        cross_checks=[reaches_floor(_UNBIASED, _TASK)],
        scope="the limit for all d, A, b, v and σ_x",
    ),
    Claim(
        "cui/thm5.4/rate",
        "Theorem 5.4",
        "On examples from N(x_q, σ_x²I), the least loss is O(σ_x²/D) + o(1/D), "
        "as A = 0, b = 0 and v = 1 give σ_x²/D + o(1/D).",
        [Formula(local**2 / D, head(0, 1), _LOCAL, _AT_MEAN)],
        cross_checks=other_routes(local**2 / D, head(0, 1), _LOCAL, _AT_MEAN),
        note="The paper gives no constant, and that head is not the best one.",
    ),
    *misprint(
        Claim(
            "cui/thm5.4/expansion",
            "Appendix A.7.1",
            "On examples from N(x_q, σ_x²I), at A = aI and b = 0, the coefficient of 1/D is "
            "2vg·R(a − a²/2) − 2v²g²·R(a − a²) + vσ_x²(2a + v(1 − 2a² − σ_x²a²))·R(a²), "
            "where g = 1 + σ_x²a and R(t) = (1 − 2t)^(−d/2−1).",
            [Formula(_LIMIT + _PRINTED, head(a, v), _LOCAL, _POINT)],
            cross_checks=[exact_loss_tends_to(_UNBIASED, _TASK, 0, number(D * _PRINTED, _POINT))],
            flaw="error",
            change=("the 1/D term at A = aI", "right only at a = 0"),
            note="This is the last expansion of that appendix, averaged over θ and x_q. "
            "It is right at A = 0, the one point that the proof uses, so Theorem 5.4 survives.",
        ),
        "On examples from N(x_q, σ_x²I), at A = aI and b = 0, the coefficient of 1/D is "
        "v²σ_x²(1 + tρ)ρ^(d/2) − 2v(vg − 1)(σ_x²a·ρ^(d/2+1) + g(1 + t)^(−d/2−1)), "
        "where t = σ_x²a² < 1/2, g = 1 + σ_x²a and ρ = 1/(1 − 2t).",
        [Formula(_LIMIT + _TERM, head(a, v), _LOCAL, _POINT)],
        [exact_loss_tends_to(_UNBIASED, _TASK, 0, number(D * _TERM, _POINT)), simulates_to(_UNBIASED, _TASK)],
    ),
    Claim(
        "cui/thm5.4/expansion/at-zero",
        "Appendix A.7.1",
        "On examples from N(x_q, σ_x²I), at A = 0 and b = 0, the loss is (v − 1)² + (v²σ_x² + 2v − 2v²)/D + o(1/D).",
        [Formula((_LIMIT + _PRINTED).subs(a, 0), head(0, v), _LOCAL, _AT_MEAN | {"v": 0.5})],
    ),
    Claim(
        "cui/thm5.5/limit",
        "Theorem 5.5",
        "On examples from N(x_q, σ_x²I), the loss of the head A = I/v, b = 0 of Theorem 4.1 tends to (σ_x² + v − 1)², "
        "so it vanishes only if σ_x² + v = 1.",
        [Formula(_SHIFTED, single_head(v), _LOCAL, _AT_SHIFT, kind="limit")],
        cross_checks=[
            exact_loss_tends_to(single_head(1.5), _NEAR, number(_SHIFTED, _AT_SHIFT)),
            simulates_to(single_head(1.5), _NEAR, "reduced"),
            simulates_to(
                single_head(1.5), Task(5, 3, local_std=0.4)
            ),  # the limit is noisy, so its excess has to be large
        ],
        note="The proof's O(1/D) remainder needs v² > 2σ_x².",
    ),
]
