"""Y. Zhang et al. show how several heads of linear attention learn, with key and query merged or apart.

Their flow is τθ′ = −∇L/2, so ours has τ = 1/2. Their D is our d, and their N our D.
"""

from functools import cache

import numpy as np
import sympy as sp

from checks.budget import Share
from checks.claim import Claim, Paper
from checks.kinds.formula import Formula
from checks.kinds.measured import Measured
from checks.kinds.relation import identity
from checks.papers.flows import near, plateaus, random_start
from theory import Attention, Flow, Head, Task, gradient_flow, slopes
from theory.models.values import Array

_SPECTRUM, _EXAMPLES = np.array([0.4, 0.3, 0.2, 0.1]), 31
TASK = Task(4, _EXAMPLES, covariance=np.diag(_SPECTRUM), prior_covariance=1)
_SETTING = "D = 4, N = 31 and Λ = diag(0.4, 0.3, 0.2, 0.1)"

_v = sp.symbols("v1:5", real=True)
_U = [sp.MatrixSymbol(f"U{i}", 4, 4) for i in (1, 2)]
_k, _q = ([sp.MatrixSymbol(f"{name}{i}", 4, 1) for i in range(1, 5)] for name in "kq")
_MERGED = Attention([Head(U, v) for U, v in zip(_U, _v, strict=False)], activation="linear")
_SEPARATE = Attention([Head(k * q.T, v) for k, q, v in zip(_k, _q, _v, strict=True)], activation="linear")


def _learnt(spectrum: Array, examples: sp.Expr | int) -> Array:
    """Give the share of each eigenvector that a head fits."""
    return 1 / (1 + (1 + spectrum.sum() / spectrum) / examples)


LEVELS = (_SPECTRUM.sum() - np.cumsum([0, *(_SPECTRUM * _learnt(_SPECTRUM, _EXAMPLES))])).tolist()  # Eq. (19)


@cache
def merged_flow() -> Flow:
    return gradient_flow(_MERGED, TASK, random_start([*_v[:2], *_U], 1e-6), np.geomspace(1, 1e4, 400))


def separate_flow_from(size: float, seed: int) -> Flow:
    start = random_start([*_v, *_k, *_q], size, seed)
    return gradient_flow(_SEPARATE, TASK, start, np.geomspace(0.1, 1e4, 2000) / size)


@cache
def separate_flow() -> Flow:
    return separate_flow_from(0.01, 0)


def _map(flow: Flow) -> Array:
    """Give Σ v_i·U_i at each time."""
    return np.sum([flow.at[v][:, None, None] * flow.at[U] for U, v in zip(_U, _v, strict=False)], 0)


@cache
def _off_the_sigmoid() -> float:
    size, shares, times = 1e-6, (0.6, -0.8), np.linspace(0, 6, 61)
    start = {v: size * x for v, x in zip(_v, shares, strict=False)}
    start |= {U: size * x / 2 for U, x in zip(_U, shares, strict=True)}  # ‖I‖ = 2
    flow = gradient_flow(_MERGED, Task(4, _EXAMPLES, prior_covariance=1), start, times)
    growth = np.exp(2 * np.sqrt(4) * times / 0.5)
    printed = growth / ((1 + (1 + 4) / _EXAMPLES) * (growth - 1) + np.sqrt(4) / size**2)
    return abs(_map(flow) - printed[:, None, None] * np.eye(4)).max()


def _off_least_squares() -> float:
    printed = np.diag(1 / (_SPECTRUM + (_SPECTRUM + _SPECTRUM.sum()) / _EXAMPLES))
    return abs(_map(merged_flow())[-1] - printed).max()


def _plateau(m: int) -> Measured:
    return near(f"the loss on plateau {m}", lambda: plateaus(separate_flow())[m], LEVELS[m], 1e-3, _SETTING)


_N, _lambda = sp.Symbol("N", positive=True, integer=True), np.array(sp.symbols("lambda1:3", positive=True))
_ANY = Task(2, _N, covariance=sp.diag(*_lambda), prior_covariance=1)
_GRID = {"N": 7, "lambda1": 3, "lambda2": 0.5}
_FITS = _learnt(_lambda, _N) / _lambda


def _loss_with(m: int) -> Formula:
    head = Head(sp.diag(*_FITS[:m], *[0] * (2 - m)), 1)
    printed = _lambda.sum() - (_lambda * _learnt(_lambda, _N))[:m].sum()
    return Formula(printed, Attention([head], activation="linear"), _ANY, _GRID, kind="exact")


@cache
def _slopes_at_a_saddle() -> sp.Matrix:
    """One head fits the lesser eigenvector. The other has no value, that eigenvector as its key, and another query."""
    k, q = ([sp.MatrixSymbol(f"{name}{i}", 2, 1) for i in (1, 2)] for name in "kq")
    point: dict = {"v1": 1, "k1": [0, _FITS[1]], "q1": [0, 1], "v2": 0, "k2": [0, 1], "q2": [1, 2]}
    model = Attention([Head(k[i] * q[i].T, _v[i]) for i in range(2)], activation="linear")
    return sp.Matrix([sp.Matrix([x]) for x in slopes(model, _ANY, point, exact=True).values()])


_SHARE = "1/(1 + (1 + tr(Λ)/λ_i)/N)"

PAPER = Paper(
    "Training Dynamics of In-Context Learning in Linear Attention",
    [
        Claim(
            "yedi-zhang/one-drop",
            "Section 3, Eq. (11)",
            "With key and query merged, and small starting weights, the loss drops once. In the end the heads "
            "predict βᵀ(Λ + (Λ + tr(Λ)I)/N)⁻¹x_q, where β = Xᵀy/N.",
            [
                near("the number of drops", lambda: len(plateaus(merged_flow())) - 1, 1, 0.25, _SETTING),
                near("the largest error in an entry of that matrix", _off_least_squares, 0, 1e-4, _SETTING),
            ],
            scope=f"{_SETTING}; two heads, from one random start with entries of size 10⁻⁶",
        ),
        Claim(
            "yedi-zhang/eq10",
            "Eq. (10)",
            "If Λ = I, the merged heads predict σ(t)βᵀx_q, where σ = E/((1 + (1 + D)/N)(E − 1) + √D/w²), "
            "E = exp(2√D·t/τ), and w is the starting norm of each layer.",
            [near("the largest error in σ(t)·I, up to t = 12τ", _off_the_sigmoid, 0, 1e-4, "D = 4, N = 31")],
            note="We start in the direction in which small weights grow. A random start delays the curve.",
            scope="D = 4 and N = 31; two heads with U_i = v_i·I/√D and w = 10⁻⁶",
        ),
        Claim(
            "yedi-zhang/fixed-points",
            "Eq. (16)–(18)",
            "With separate keys and queries of rank one, heads that fit any set of Λ's eigenvectors e_i, with "
            f"Σ v·kqᵀ = Σ {_SHARE}·e_i e_iᵀ/λ_i, are a fixed point of the flow.",
            [identity("the gradient", sp.zeros(10, 1), _slopes_at_a_saddle)],
            scope="D = 2, and all N and eigenvalues; one choice of two heads that fit e₂ alone",
        ),
        Claim(
            "yedi-zhang/eq19",
            "Eq. (19)",
            f"Heads that fit the first m eigenvectors have the loss tr(Λ) − Σ_{{i≤m}} λ_i·{_SHARE}.",
            [_loss_with(m) for m in (1, 2)],
            scope="D = 2, and all m, N and eigenvalues",
        ),
        Claim(
            "yedi-zhang/plateaus",
            "Section 4",
            "From small starting weights, the loss of such heads drops D times, and rests in between at the values "
            "of Eq. (19), with the eigenvalues in falling order.",
            [
                near("the number of drops", lambda: len(plateaus(separate_flow())) - 1, 4, 0.25, _SETTING),
                *map(_plateau, range(5)),
            ],
            scope=f"{_SETTING}; four heads, from one random start with entries of size 0.01; each plateau to 0.001",
        ),
    ],
    authors="Y. Zhang et al.",
    version="We read the main text of arXiv 2501.16265, as machine-read text of an unknown version, without its "
    "appendices or its figures' captions. Its fractions and roots had lost their layout, and we restored that. The "
    "eigenvalues are those that a third party's summary gives for its Figure 3.",
    share=Share(1e-5, 1),
)
