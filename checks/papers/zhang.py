"""Zhang et al. find the best layer of linear attention, trained on N examples and tested on M."""

from functools import cache
from itertools import product

import numpy as np
import sympy as sp

from checks.budget import Share
from checks.claim import Claim, Paper
from checks.judge import later
from checks.kinds.formula import Formula
from checks.kinds.measured import Measured, simulates_to
from checks.kinds.optimal import Optimal
from checks.papers.flows import near
from theory import Attention, Flow, Head, Mixture, Model, Task, gradient_flow
from theory.symbols import D, X, d, v, x_q, y

_N, _M = sp.symbols("N M", positive=True, integer=True)
_c, _kappa, _p = sp.symbols("c kappa p", positive=True)
_A, _LAMBDA, _QUERY = (sp.MatrixSymbol(name, d, d) for name in ("A", "Lambda", "Q"))
_w = sp.MatrixSymbol("w", d, 1)


def _layer(A: sp.MatrixExpr, value: sp.Expr | int = 1) -> Attention:
    return Attention([Head(A, value)], activation="linear")


def _task(covariance: sp.MatrixExpr, examples: sp.Expr | int, **options: sp.MatrixExpr) -> Task:
    return Task(covariance.rows, examples, covariance=covariance, prior_covariance=1, **options)


def _gamma(covariance: sp.MatrixExpr, examples: sp.Expr = _N) -> sp.MatrixExpr:
    return (1 + 1 / examples) * covariance + sp.trace(covariance) / examples * covariance**0


def _trained(covariance: sp.MatrixExpr, examples: sp.Expr = _N) -> Attention:
    return _layer(_gamma(covariance, examples).inv())


_GAMMA = "((1 + 1/N)*Lambda + tr(Lambda)/N*I)"
_SIGMA = "(‖w‖_(Lambda)^2*Lambda + Lambda*w*w^T*Lambda)"
_ERROR = (
    f"tr({_SIGMA}*{_GAMMA}^-2*Lambda)/M + (‖w‖_({_GAMMA}^-2*Lambda^3)^2 "
    f"+ 2*tr(Lambda)*‖w‖_({_GAMMA}^-2*Lambda^2)^2 + tr(Lambda)^2*‖w‖_({_GAMMA}^-2*Lambda)^2)/N^2"
)
_SHARPER = "(d + 1)*tr(Lambda)/M + (tr(Lambda) + 2*d*tr(Lambda) + tr(Lambda^-1)*tr(Lambda)^2)/N^2"
_FULL = sp.ImmutableMatrix([[2, 1], [1, 1]])

# Rotating the features changes neither side of Corollary 4.3, so Λ may be diagonal.
_SPECTRUM = sp.ImmutableMatrix(sp.diag(_p, _p * _kappa))


@later
def _best_on_mixture(examples: int) -> Optimal:
    """The two entries of Λ are independent: the first is 1 or 2, and the second 1/2 or 3."""
    diagonals = [sp.diag(*entries) for entries in product((1, 2), (sp.S.Half, 3))]
    weighted = sum((_gamma(x, sp.S(examples)) * x**2 for x in diagonals), sp.zeros(2))
    best = weighted.inv() * sum((x**2 for x in diagonals), sp.zeros(2))
    task = Mixture([_task(x, examples) for x in diagonals])
    return Optimal({"A": best}, _layer(sp.MatrixSymbol("A", 2, 2)), task, exact=True)


# Eq. (3.6), in which the query attends to itself too. W^PV ends in the row (uᵀ, v), and W^KQ starts with A above bᵀ.
_u, _b = sp.MatrixSymbol("u", d, 1), sp.MatrixSymbol("b", d, 1)
_WHOLE = Model(((_u.T * X.T + v * y.T) * (X * _A + y * _b.T) + _u.T * x_q * x_q.T * _A) * x_q / D)
_FLOW_TASK = _task(sp.ImmutableMatrix([[2, 1, 0], [1, 2, 1], [0, 1, 1]]) / 2, 10)
_FLOW_GAMMA = np.array(_gamma(_FLOW_TASK.covariance, _FLOW_TASK.D), float)
_LARGEST = np.sqrt(2 / (np.linalg.norm(_FLOW_GAMMA, 2) * np.sqrt(3)))  # the theorem's bound on σ
_FLOW_SETTING = "d = 3, N = 10 and one full Λ"
STARTS = {"σ at 99% of its bound": (0.99 * _LARGEST, 3), "σ = 0.001": (1e-3, 3), "σ = 0.1, Θ of rank one": (0.1, 1)}


@cache
def flow_from(sigma: float, rank: int) -> Flow:
    """Start as in Assumption 3.3. The paper halves the loss, which only changes the unit of time."""
    theta = np.random.default_rng(0).normal(size=(3, rank))
    start: dict = {_A: sigma * theta @ theta.T / np.linalg.norm(theta @ theta.T), v: sigma, _u: 0, _b: 0}
    return gradient_flow(_WHOLE, _FLOW_TASK, start, np.geomspace(0.01, 1e4, 300))


def _converges(name: str) -> Measured:
    def distance() -> float:
        inverse, at = np.linalg.inv(_FLOW_GAMMA), flow_from(*STARTS[name]).at
        scale = np.trace(inverse @ inverse) ** (1 / 4)
        return max(abs(at[x][-1] - end).max() for x, end in {_A: inverse / scale, v: scale, _u: 0, _b: 0}.items())

    return near("the largest distance of an entry from Eq. (4.1)", distance, 0, 1e-4, f"{_FLOW_SETTING}; {name}")


_GAMMA_TEXT = "Γ = (1 + 1/N)Λ + tr(Λ)/N·I"
_OPTIMUM = "We judge the optimum, not the gradient flow that reaches it."
_BLOCKS = "among layers whose scores and values leave out the off-diagonal blocks, as the theorem's do"

PAPER = Paper(
    "Trained Transformers Learn Linear Models In-Context",
    [
        Claim(
            "zhang/thm4.1",
            "Theorem 4.1",
            "On N examples with x ~ N(0, Λ) and w ~ N(0, I), the best layer of linear attention predicts "
            f"x_qᵀΓ⁻¹Xᵀy/N, where {_GAMMA_TEXT}.",
            [Optimal({"A": f"{_GAMMA}^-1"}, _layer(_A), _task(_LAMBDA, _N), {"d": 2, "N": 10}, exact=True)],
            scope=f"all d, N and Λ, {_BLOCKS}",
        ),
        Claim(
            "zhang/thm4.1/flow",
            "Theorem 4.1",
            "From a value matrix with σ in its last corner, and a key–query matrix with σΘΘᵀ in its first "
            "block, where ‖ΘΘᵀ‖_F = 1 and σ²‖Γ‖√d < 2, "
            "gradient flow takes that corner to tr(Γ⁻²)^(1/4) and that block to Γ⁻¹/tr(Γ⁻²)^(1/4). All else stays 0.",
            [_converges(name) for name in STARTS],
            scope=f"{_FLOW_SETTING}; three starts, with σ from 0.001 to near its bound, and Θ of rank 1 or 3",
        ),
        Claim(
            "zhang/thm4.2",
            "Theorem 4.2",
            "On M examples with y = wᵀx, that layer has the error tr(ΣΓ⁻²Λ)/M + (‖w‖²_{Γ⁻²Λ³} + 2tr(Λ)‖w‖²_{Γ⁻²Λ²} + "
            "tr(Λ)²‖w‖²_{Γ⁻²Λ})/N², where Σ = ‖w‖²_Λ·Λ + ΛwwᵀΛ and ‖w‖²_A = wᵀAw.",
            [
                Formula(
                    _ERROR,
                    _trained(_LAMBDA),
                    Task(d, _M, covariance=_LAMBDA, prior_mean=_w, prior_scale=0),
                    {"N": 10, "M": 7},
                    kind="exact",
                )
            ],
            cross_checks=[
                simulates_to(
                    _trained(_FULL, sp.S(10)), Task(2, 7, covariance=_FULL, prior_mean=[1, -0.5], prior_scale=0)
                )
            ],
            note="The theorem also covers labels that are not linear in x, which we do not test.",
        ),
        Claim(
            "zhang/cor4.3",
            "Corollary 4.3",
            "Averaged over w ~ N(0, I), that error is at most (d + 1)tr(Λ)/M + (1 + 2d + d²κ)tr(Λ)/N², "
            "where κ is the condition number of Λ.",
            [
                *(
                    Formula(_SHARPER, _trained(_LAMBDA), _task(_LAMBDA, _M), {"N": N, "M": [2, 10**6]}, kind="upper")
                    for N in (2, 1000)
                ),
                Formula(
                    "(d + 1)*p*(1 + kappa)/M + (1 + 2*d + d^2*kappa)*p*(1 + kappa)/N^2",
                    _trained(_SPECTRUM),
                    _task(_SPECTRUM, _M),
                    {"N": [2, 1000], "M": [2, 10**6], "p": 1, "kappa": [1, 100]},
                    kind="upper",
                    where="kappa >= 1",
                ),
            ],
            scope="the paper's sharper bound, with tr(Λ⁻¹)tr(Λ) for d²κ, on random Λ at d = 1 to 4, N = 2 and 1000, "
            "M = 2 and 10⁶; the bound with κ at d = 2",
        ),
        Claim(
            "zhang/sec4.2/query-shift",
            "Section 4.2",
            "For large N and M, the layer predicts wᵀx_q even if the query has another law than the examples.",
            [Formula(0, _layer(_LAMBDA.inv()), _task(_LAMBDA, _M, query_covariance=_QUERY), kind="limit")],
            cross_checks=[
                Formula(0, _trained(_FULL, _M), _task(_FULL, _M, query_covariance=_FULL.inv()), kind="limit")
            ],
            scope="Gaussian queries of any covariance, for all d and Λ with N → ∞ first; N = M for one Λ",
        ),
        Claim(
            "zhang/sec4.2/covariate-shift",
            "Section 4.2",
            "For large N and M, on features that are scaled by c the layer predicts c²wᵀx_q. So its error tends to "
            "(c² − 1)²c²·tr(Λ), and that of its prediction over c² to 0.",
            [
                Formula(limit, _layer(_LAMBDA.inv(), value), _task(_c**2 * _LAMBDA, _M), {"c": 2}, kind="limit")
                for limit, value in (("(c^2 - 1)^2*c^2*tr(Lambda)", 1), ("0", 1 / _c**2))
            ],
            scope="all d, Λ and c > 0, with N → ∞ first",
        ),
        Claim(
            "zhang/thm4.5",
            "Theorem 4.5",
            "If each prompt has its own diagonal Λ, with independent entries, the best layer has the matrix "
            f"(EΓΛ²)⁻¹·EΛ², where {_GAMMA_TEXT}.",
            [_best_on_mixture(3), _best_on_mixture(20)],
            note=_OPTIMUM,
            scope=f"d = 2, N = 3 and 20, and entries that are 1 or 2, and 1/2 or 3; {_BLOCKS}",
        ),
    ],
    authors="Zhang et al.",
    version="We read Sections 3 and 4 of arXiv 2306.09927v3, as machine-read text that has lost its Greek letters and "
    "many signs. We restored those from the context, so a mismatch would first be a doubt about our reading.",
    share=Share(1e-4, 10),
)
