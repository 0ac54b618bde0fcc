"""von Oswald et al. show that a layer of linear attention is a gradient step, and that GD++ does better."""

from typing import Literal

import sympy as sp

from checks.budget import Share
from checks.claim import Claim, Paper
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.relation import identity
from theory import Attention, GradientDescent, Head, Layer, LinearStack, Task
from theory.symbols import d

_N = sp.Symbol("N", positive=True, integer=True)
_eta, _gamma = sp.Symbol("eta", positive=True), sp.Symbol("gamma", real=True)

# Three examples and the query, as columns, and the weights before the step.
_X, _Y, _W = (sp.Matrix(sp.symarray(*each, real=True)) for each in (("x", (2, 4)), ("y", (1, 4)), ("w", (1, 2))))
_TOKENS, _EXAMPLES = _X.col_join(_Y), _X[:, :3]
_SMALL = "all tokens, weights, η{}, at d = 2 with three examples"


def _after_layer(gamma: sp.Expr | int) -> sp.Matrix:
    """Return every token after the layer of Appendix A.10. Only the examples give keys and values."""
    keys = queries = sp.diag(1, 1, 0)
    values = sp.Matrix([[1, 0, 0], [0, 1, 0], [*_W, -1]])
    projection, context = sp.diag(-gamma, -gamma, _eta / 3), _TOKENS[:, :3]
    return _TOKENS + projection * values * context * (keys * context).T * queries * _TOKENS


def _labels_after_step() -> sp.Matrix:
    loss = sum(miss**2 for miss in _W * _EXAMPLES - _Y[:, :3]) / (2 * 3)
    change = -_eta * sp.Matrix([loss]).jacobian(_W)
    return _Y - change * _X


def _task(size: int | sp.Expr, examples: int | sp.Expr, features: Literal["uniform", "gaussian"] = "uniform") -> Task:
    """Make the paper's task. Features that are uniform on (−1, 1) have the variance 1/3."""
    return Task(size, examples, covariance=sp.Rational(1, 3), prior_covariance=1, features=features)


_ONE_STEP = "d/3 * ((1 - eta/3)^2 + (eta/3)^2 * (d - 1/5)/N)"
_ANY_X = sp.MatrixSymbol("X", d, _N)
_HESSIAN = _ANY_X * _ANY_X.T
_MOVED = (sp.Identity(d) - _gamma * _HESSIAN) * _ANY_X

# A Layer's B is γN/η, as the paper's γ has no 1/N.
_GD_PLUS_PLUS = LinearStack([Layer(3, B=0.13)] * 2)
_DESCENT = GradientDescent(_eta, 2)

PAPER = Paper(
    "Transformers Learn In-Context by Gradient Descent",
    [
        Claim(
            "von-oswald/prop1",
            "Proposition 1",
            "One head of linear attention can map every token (x, y), the query too, to (x, y − ΔWx), where ΔW is one "
            "gradient step on the examples' squared error. So from W = 0 it has the loss of one step.",
            [
                identity("the tokens", lambda: _X.col_join(_labels_after_step()), lambda: _after_layer(0)),
                *(
                    Formula(_ONE_STEP, model, _task(d, _N), {"d": 10, "N": 10, "eta": 1.5}, kind="exact")
                    for model in (Attention([Head(_eta, 1)], activation="linear"), GradientDescent(_eta, 1))
                ),
            ],
            note="The formula for that loss is ours.",
            scope=f"the map for {_SMALL.format('')}; the loss for all d, N and η, on the paper's uniform features",
        ),
        Claim(
            "von-oswald/eq23",
            "Eq. (23)",
            "The same head can also map every x to (I − γXXᵀ)x, which is GD++.",
            [
                identity(
                    "the tokens",
                    lambda: ((sp.eye(2) - _gamma * _EXAMPLES * _EXAMPLES.T) * _X).col_join(_labels_after_step()),
                    lambda: _after_layer(_gamma),
                )
            ],
            scope=_SMALL.format(" and γ"),
        ),
        Claim(
            "von-oswald/eq25",
            "Eq. (25)",
            "GD++ turns H = XXᵀ into H − 2γH² + γ²H³, so each eigenvalue λ goes to λ − 2γλ² + γ²λ³.",
            [
                identity(
                    "the new XXᵀ",
                    _HESSIAN - 2 * _gamma * _HESSIAN**2 + _gamma**2 * _HESSIAN**3,
                    _MOVED * _MOVED.T,
                    "all γ, and X of every size",
                )
            ],
        ),
        Claim(
            "von-oswald/fig3a",
            "Figure 3a",
            "With two steps that share their parameters, tuned GD++ has a lower loss than tuned gradient descent, "
            "for x uniform on (−1, 1)^10, w ~ N(0, I) and ten examples.",
            [
                Beats(
                    _GD_PLUS_PLUS,
                    _DESCENT,
                    _task(10, 10),
                    {"eta": [1.2, 1.45, 1.7]},
                    method="direct",
                    prompts=25_000,  # descent at η = 1.7 has a heavy tail, which can take 25 times as many
                )
            ],
            cross_checks=[Beats(_GD_PLUS_PLUS, _DESCENT, _task(10, 10, "gaussian"), {"eta": [1.2, 1.37, 1.5]})],
            note="We judge the two algorithms, not the trained transformer.",
            scope="GD++ with η = 3 and γ = 0.039, against descent at three values of η around its best; "
            "by simulation, and exactly for Gaussian features of the same variance",
        ),
    ],
    authors="von Oswald et al.",
    version="We read Sections 2 and 3 and Appendix A.10 of arXiv 2212.07677, as machine-read text that does not name "
    "its version. The layer's weights are those of Appendix A.10.",
    share=Share(1e-4, 20),
)
