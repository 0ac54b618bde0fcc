"""Ahn et al. find the best layer of linear attention over all its parameters, and critical points of two layers.

The layer is Z + PZM(ZᵀQZ)/n, where M hides the query, and it predicts minus its last entry. That holds only the last
row (pᵀ, v) of P, and the first d columns of Q, which are A above kᵀ.
"""

from functools import cache

import sympy as sp

from checks.budget import Share
from checks.claim import Claim, Paper
from checks.kinds.measured import within
from checks.kinds.optimal import Optimal
from checks.kinds.relation import identity
from checks.measure import Figure
from checks.routes import exact_loss
from checks.verdicts import Route
from theory import Gaussian, Layer, LinearStack, Model, Task, expect, optimize, slopes
from theory.algebra import calculus
from theory.symbols import D, X, d, v, x_q, y
from theory.traces import as_scalars

_n, (_a, _b, _c) = sp.Symbol("n", positive=True, integer=True), sp.symbols("a b c", real=True)
_A, _B, _E, _G, _SIGMA = (sp.MatrixSymbol(name, d, d) for name in ("A", "B", "E", "G", "Sigma"))
_p, _k, _g = (sp.MatrixSymbol(name, d, 1) for name in "pkg")

LAYER = Model(-(_p.T * X.T + v * y.T) * (X * _A + y * _k.T) * x_q / D)
# The layer is this with G = −vA − pkᵀ, B = −A and g = −vk. For any p its loss is a convex quadratic in those three.
_WIDER = Model((y.T * X * _G + _p.T * X.T * X * _B + y.T * y * _g.T) * x_q / D)

_TASK, _GRID = Task(d, _n, covariance=_SIGMA, prior_covariance=1), {"d": 2, "n": 10}
_EXAMPLE = {"Sigma": [[[2, 1], [1, 1]]], "p": [[1, -2]]}
_BEST = "((n + 1)/n*Sigma + tr(Sigma)/n*I)^-1"
_POINT = {"A": f"-{_BEST}", "v": 1, "p": 0, "k": 0}

_DISTORTED = Task(d, _n, covariance=_SIGMA, prior_covariance=_SIGMA**-1)
_TWO, _ON_THE_SET = LinearStack([Layer(_A), Layer(_G)]), {_A: _a * _SIGMA**-1, _G: _b * _SIGMA**-1}


@cache
def _off_the_set() -> sp.Matrix:
    """Give the squared norm of each gradient, less its part along the set. That is (∂f/∂a)·Σ/d for A = aΣ⁻¹."""
    loss = sp.S(exact_loss(_TWO.subs(_ON_THE_SET), _DISTORTED))
    found = slopes(_TWO, _DISTORTED, _ON_THE_SET, exact=True)
    rests = (found[A] - loss.diff(a) / d * _SIGMA for A, a in ((_A, _a), (_G, _b)))
    return sp.Matrix([sp.Trace(x.T * x) for x in rests])


def _loss_with_moved_features(S: sp.MatrixExpr) -> sp.Expr:
    """Give the loss of `Layer(A, B)` and then `Layer(G)`, if the examples have the second moment S."""
    eye = sp.Identity(d)
    moved = eye - _B * S * _A
    rest = (eye - S * _A) * (eye - S * moved.T * _G * moved)  # the error is wᵀ·rest·x_q
    return sp.Trace(_SIGMA**-1 * rest * _SIGMA * rest.T)


@cache
def _off_the_wider_set() -> sp.Matrix:
    """Give tr(E·gradient) for any E, less its part along the set, in A, B and G.

    The mean loss in all three is too long to derive, so the mean comes last. On the set, whitening makes the layers
    scalar. Their loss comes from `LinearStack`, and so checks the one above.
    """
    S, Z = sp.MatrixSymbol("S", d, d), Gaussian("Z", (_n, d), covariance=_SIGMA)
    loss = sp.S(exact_loss(LinearStack([Layer(_a, _c), Layer(_b)]), Task(d, _n, prior_covariance=1)))
    point, rests = _ON_THE_SET | {_B: _c * sp.Identity(d)}, []
    mean = cache(lambda trace: expect(trace.xreplace({S: Z.T * Z / _n})).expr)
    for matrix, scalar, direction in ((_A, _a, _SIGMA), (_B, _c, sp.Identity(d)), (_G, _b, _SIGMA)):
        gradient = calculus.derivative(_loss_with_moved_features(S), matrix, {S, _SIGMA})
        (slope,), traces = as_scalars([sp.Trace(sp.MatMul(_E, gradient.xreplace(point)))], [S, _SIGMA])
        slope = slope.xreplace({x: mean(trace) for x, trace in traces.items()})  # it is linear in them
        rests.append(slope - loss.diff(scalar) / d * sp.Trace(_E * direction))
    return sp.Matrix(rests)


@cache
def _gain_of_symmetric() -> Figure:
    """Compare a search over two symmetric matrices with one over their diagonals."""
    entries = sp.symbols("a1:4 b1:4", real=True)
    stack = LinearStack([Layer(sp.Matrix([[x, z], [z, w]])) for x, w, z in (entries[:3], entries[3:])])
    full, diagonal = (optimize(x, Task(2, 10, prior_covariance=1)).loss for x in (stack, stack.subs(a3=0, b3=0)))
    return Figure(float(diagonal - full), 1e-14, route=Route.SEARCH)


PAPER = Paper(
    "Transformers Learn to Implement Preconditioned Gradient Descent for In-Context Learning",
    [
        Claim(
            "ahn/thm1",
            "Theorem 1",
            "For x ~ N(0, Σ) and w ~ N(0, I), one layer of linear attention is best, over all its parameters, if P "
            "has only a 1 in its last corner, and Q only the block −((n + 1)Σ/n + tr(Σ)·I/n)⁻¹.",
            [
                Optimal(_POINT, LAYER, _TASK, _GRID, exact=True, stationary=True),
                Optimal({"G": _BEST, "B": 0, "g": 0}, _WIDER, _TASK, _GRID | _EXAMPLE, exact=True),
            ],
            note="The matrix is second-hand. The authors say that it is that of Zhang, Frei and Bartlett, and it is.",
            scope="all d, n and Σ",
            by_hand="every layer is one of the models (yᵀXG + pᵀXᵀXB + yᵀy·gᵀ)x_q/n, and for every p the "
            "best of those is this layer",
        ),
        Claim(
            "ahn/thm2",
            "Theorem 2",
            "For x and w from N(0, I), among two layers that take steps of descent with symmetric preconditioners, "
            "some best ones have diagonal preconditioners.",
            [within("what the other entries gain", lambda _: [_gain_of_symmetric()], 0, 1e-12, "d = 2, n = 10")],
            scope="d = 2 and n = 10, by a search",
        ),
        Claim(
            "ahn/thm3",
            "Theorem 3",
            "For x ~ N(0, Σ) and w ~ N(0, Σ⁻¹), layers that take steps of descent with preconditioners A_i = a_i·Σ⁻¹ "
            "come arbitrarily close to a critical point in all the entries of the A_i.",
            [
                identity(
                    "the gradients' parts off that set", sp.zeros(2, 1), _off_the_set, at=_GRID | {"a": 0.5, "b": 2}
                )
            ],
            scope="two layers, and all d, n and Σ",
            by_hand="on that set each gradient is (∂f/∂a_i)·Σ/d, and a smooth f ≥ 0 has arbitrarily small slopes in a",
        ),
        Claim(
            "ahn/thm4",
            "Theorem 4",
            "If those layers also move each x to x − B_i·S·A_i·x, where S = XᵀX/n, then A_i = a_i·Σ⁻¹ and "
            "B_i = b_i·I come arbitrarily close to a critical point in all the entries of the A_i and the B_i.",
            [
                identity(
                    "the gradients' parts off that set",
                    sp.zeros(3, 1),
                    _off_the_wider_set,
                    at=_GRID | {"a": 0.5, "b": 2, "c": 0.25},
                )
            ],
            note="The statement is from memory.",
            scope="two layers, and all d, n and Σ",
            by_hand="on that set the gradients are (∂f/∂a_i)·Σ/d and (∂f/∂b_i)·I/d, the last B has no effect, and a "
            "smooth f ≥ 0 has arbitrarily small slopes in a and b",
        ),
    ],
    authors="Ahn et al.",
    version="We read the NeurIPS 2023 version of arXiv 2306.00297, up to Appendix A.4, as machine-read text that has "
    "lost every displayed formula. The layer and the hypotheses are from its prose, the matrix of Theorem 1 is "
    "second-hand, and the form of Eq. (8) is from Lemma 1 and from memory. So no verdict is on a formula as printed.",
    share=Share(1e-5, 1),
)
