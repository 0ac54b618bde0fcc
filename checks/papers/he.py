"""The code of He et al. has an approximation to the loss of several softmax heads."""

import sympy as sp

from checks.budget import Share
from checks.claim import Claim, Paper
from checks.kinds.formula import Formula
from checks.kinds.measured import scales, simulates_to
from checks.measure import Figure
from checks.routes import exact_loss
from theory import Attention, Head, Task
from theory.symbols import d

_SOURCE = "approx_loss in the authors' code"
_APPROXIMATION = "1 + σ² − 2μᵀω + μᵀ(ωωᵀ + (1 + σ²)·exp(d·ωωᵀ)/L)μ, with exp entrywise,"
_SETTING = "L = 8d, σ² = 0.1"
_SCORE, _VALUE = sp.Rational("0.13"), sp.Rational("3.5")


def _heads(*pairs: tuple[sp.Expr, sp.Expr]) -> Attention:
    return Attention([Head(omega, mu) for omega, mu in pairs], attend_to_self=False)


def _task(size: int | sp.Expr) -> Task:
    return Task(size, 8 * size, noise_std=1 / sp.sqrt(10))


def _approximation(model: Attention, task: Task) -> sp.Expr:
    labels, heads = 1 + task.noise_std**2, model.heads
    pairs = sum(g.v * h.v * (g.A * h.A + labels * sp.exp(task.d * g.A * h.A) / task.D) for g in heads for h in heads)
    return labels - 2 * sum(h.v * h.A for h in heads) + pairs


def _opposite(size: int) -> Attention:
    """Make opposite heads, with ω = ±0.13 and μ = ±3.5 at d = 5. Other sizes keep dω² and μω."""
    root = sp.sqrt(sp.Rational(size, 5))
    return _heads((_SCORE / root, _VALUE * root), (-_SCORE / root, -_VALUE * root))


def _within(rtol: float, size: int) -> Formula:
    model, task = _opposite(size), _task(size)
    return Formula(_approximation(model, task), model, task, kind="exact", rtol=rtol)


def _error(model: Attention, task: Task) -> Figure:
    loss = exact_loss(model, task)
    return Figure(abs(float(_approximation(model, task)) - float(loss)), loss.error)


_a1, _a2, _m1, _m2 = sp.symbols("a1 a2 m1 m2", real=True)
_ANY_TWO = _heads((_a1 / sp.sqrt(d), _m1 * sp.sqrt(d)), (_a2 / sp.sqrt(d), _m2 * sp.sqrt(d)))

PAPER = Paper(
    "In-Context Linear Regression Demystified: "
    "Training Dynamics and Mechanistic Interpretability of Multi-Head Softmax Attention",
    [
        Claim(
            "he/approximation",
            _SOURCE,
            f"For two heads with ω = ±0.13·√(5/d) and μ = ±3.5·√(d/5), {_APPROXIMATION} is within 9% of the loss at "
            "d = 5, within 2.5% at d = 20, and within 0.7% at d = 80.",
            [_within(0.09, 5), _within(0.025, 20), _within(0.007, 80)],
            cross_checks=[simulates_to(_opposite(5), _task(5))],
            note="The tolerances are our measurements, not the authors' claims. The approximation is too low at each.",
            scope=f"{_SETTING}, and no attention of the query to itself",
        ),
        Claim(
            "he/proportional",
            _SOURCE,
            "If d and L grow together, with ω of order 1/√d and μ of order √d, the error of the approximation "
            "vanishes, like 1/d.",
            [
                Formula(
                    _approximation(_ANY_TWO, _task(d)),
                    _ANY_TWO,
                    _task(d),
                    {"a1": 0.3, "a2": -0.5, "m1": 1.5, "m2": -0.8},
                    kind="limit",
                    growing="d",
                ),
                scales(
                    "the error of the approximation",
                    lambda size: _error(_opposite(size), _task(size)),
                    -1,
                    _SETTING,
                    sizes=(80, 320, 1280),
                    variable="d",
                ),
            ],
            note="The scaling and the rate are ours.",
            scope=f"{_SETTING}; the limit for one unequal pair of heads, and the rate for those of he/approximation",
        ),
        Claim(
            "he/fixed-heads",
            _SOURCE,
            "If d and L grow together while ω and μ stay fixed, the error of the approximation grows in the end.",
            [
                scales(
                    "the error of the approximation",
                    lambda size: _error(_opposite(5), _task(size)),
                    "grows",
                    _SETTING,
                    sizes=(160, 320, 640),
                    variable="d",
                )
            ],
            note="This marks where the approximation stops, at exp(dω²) near L. It is no claim of the authors'.",
            scope=f"ω = ±0.13 and μ = ±3.5, {_SETTING}, d = 160 to 640",
        ),
    ],
    authors="He et al.",
    version="We did not read the paper (arXiv 2503.12734). The formula and the model are those of src/funcs.py in the "
    "authors' repository XintianPan/ICL_linear, at commit d511666. The settings and the statements are ours, so no "
    "verdict here is one on the paper.",
    share=Share(1e-4, 10),
)
