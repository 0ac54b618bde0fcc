"""Seeded claims of every kind, whose truth is known without the route that judges them.

The true formulas are typed from the papers or derived by hand, and the true numbers come from tests/reference.json or
from SciPy's quadrature. Nothing here asks `expand`, `exact_loss`, `simulate` or `optimize`. A false claim is a true
one, spoilt by more than its route can resolve.
"""

import math
import random
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from scipy import stats

from checks.budget import Trial
from checks.claim import Claim
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.optimal import Optimal
from tests.support import REFERENCE, described
from theory import (
    OLS,
    Attention,
    Bayes,
    GradientDescent,
    Head,
    Lasso,
    Layer,
    LinearStack,
    Mixture,
    Ridge,
    SparseTask,
    Task,
    single_head,
    two_head,
)
from theory.symbols import D, c, d, v

a, sigma = sp.symbols("a sigma", real=True)
A, H = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d)
R = sp.Rational
NOISY = Task(d, D, noise_std=sigma)

# Ordinary values come first. Every combination lies inside the expansion's conditions.
VALUES = {
    d: ([1, 2, 3, 5, 20], [100, 201, 1000, 10**5]),
    v: ([2, 3, 4, -3, R(7, 2)], [R(3, 2), R(14143, 10000), -R(3, 2), 1000, 10**6]),
    c: ([R(1, 2), R(3, 10), R(4, 5)], [R(1, 1000), R(999, 1000), 1]),
    a: ([R(1, 4), R(1, 2), -R(1, 5), R(3, 2)], [R(1, 10**6), 1000, -R(7, 10)]),
    sigma: ([0, R(1, 2), 1], [R(1, 10**9), 1000]),
}
LIKE_ONE_OVER_D = [
    1 / D,
    1 / (D + 7),
    1 / (D + d),
    1 / (D + 10**40),
    sp.log(1 + 1 / D),
    sp.exp(1 / D) - 1,
    sp.sqrt(D**2 + 2) - D,
    D**2 * sp.log(1 + 1 / D**3),
    sp.tanh(1 / D),
    (1 + 1 / sp.log(D)) / D,
    1 / (D + sp.sqrt(D)),
]
BELOW_ONE_OVER_D = [
    0,
    1 / D**2,
    D ** -R(101, 100),
    sp.log(D) / D**2,
    1 / (D * sp.log(D)),
    2**-D,
    (-1) ** D / D**2,
    d / D**3,
]
ONLY_FADING = [1 / D, (-1) ** D / D, sp.log(D) / D, D ** -R(99, 100), 1 / sp.sqrt(D), 1 / sp.log(D), 1 / (D + 10**40)]
NOT_FADING = [1, (-1) ** D, D / (D + 10**60), sp.log(sp.log(D)), (1 + (-1) ** D) / 2]
SIZES = [1, -1, R(1, 50), R(1, 10**9), -R(1, 10**30), 1000, 10**30]


def _powers(change):
    return lambda x: x.replace(lambda y: y.is_Pow and y.exp.has(d), lambda y: change(y.base, y.exp))


REWRITES = [
    lambda x: x,
    sp.together,
    lambda x: sp.expand_mul(x, deep=False),
    _powers(lambda base, power: sp.exp(power * sp.log(base))),
    _powers(lambda base, power: sp.expand(1 / base) ** -power),
    _powers(lambda base, power: base ** (power + 1) * sp.expand(1 / base)),
]
SPELLINGS = [lambda x: x, lambda x: str(x).replace("Abs", "abs"), lambda x: f"${sp.latex(x)}$"]
KURTOSIS = {"gaussian": 3, "uniform": R(9, 5), "rademacher": 1}


@dataclass(frozen=True)
class Known:
    """A claim and its right verdict. One that is true but fails somewhere must not be proved."""

    kind: Kind
    right: str
    fails_somewhere: bool = False
    family: str = ""
    seed: int = 0

    def judge(self):
        """One claim in ten also seeks a second route, a hint and a correction, which take most of the time."""
        trial = Trial(self.seed)
        return Claim(self.family, "", "", [self.kind], wording="").outcome(trial.briefly() if self.seed % 10 else trial)

    def fault(self, outcome):
        if outcome.verdict != self.right:
            return "inconclusive" if outcome.verdict == "inconclusive" else "wrong verdict"
        return "false proof" if outcome.proved and self.fails_somewhere else ""


def known(kind, is_true):
    return Known(kind, "confirmed" if is_true else "refuted")


def linear(step):
    return Attention([Head(step, 1)], activation="linear")


def one_step(rng, step):
    """One step of descent has three spellings."""
    return rng.choice([linear(step), GradientDescent(step, 1), LinearStack([Layer(step)])])


def step_loss(step, size=d, length=D, noise=sigma, kurtosis=3):
    """By hand, from E[S²] = (1 + (d + kurtosis − 2)/D)·I for the sample covariance S."""
    return noise**2 + (step - 1) ** 2 + step**2 * (size + kurtosis - 2 + size * noise**2) / sp.S(length)


def heads_coefficient(heads, size=d, noise=sigma):
    """The coefficient of 1/D for unbiased heads (A, v), as in Theorems 4.1, 4.2 and 5.2 of Cui et al."""
    return sum(
        v1 * v2 * (1 + noise**2 + a1 * a2 / (1 - 2 * a1 * a2)) * (1 - 2 * a1 * a2) ** (-sp.S(size) / 2)
        for a1, v1 in heads
        for a2, v2 in heads
    )


def least_squares_loss(size=d, length=D, noise=sigma):
    """From the mean of an inverse Wishart matrix, for D > d + 1."""
    return noise**2 * (length - 1) / sp.S(length - size - 1)


def point_for(rng, *symbols):
    is_extreme = rng.random() < 0.4
    return {x: rng.choice(VALUES[x][is_extreme and rng.random() < 0.6]) for x in symbols}


def perhaps_spoilt(rng, formula, errors, model, task, point, **options):
    """Leave a true formula as it is, or add an error, which may vanish on the grid or at all but one size."""
    truth = rng.choice(["true"] * 4 + ["false"] * 4 + ["on the grid", "nearly everywhere"])
    error, x = rng.choice(SIZES) * rng.choice(errors), rng.choice([x for x in point if x != D])
    if truth == "nearly everywhere" and options["kind"] != "exact" and d in point:
        formula += 1 / (1 + (d - 77) ** 2 * D**2)
    else:
        formula += {"false": error, "on the grid": (x - point[x]) * error}.get(truth, 0)
        truth = "true" if truth == "nearly everywhere" else truth
    right = {"false": "refuted", "on the grid": "inconclusive"}.get(truth, "confirmed")
    return Known(Formula(rng.choice(SPELLINGS)(formula), model, task, point, **options), right, truth != "true")


def expansions(rng):
    two = [(c / v, 2 * v), ((2 * c - 1) / v, -v)]
    model, limit, coefficient = rng.choice(
        [
            (single_head(v), sigma**2, (v**2 - 1 + sigma**2 * (v**2 - 2)) * (v**2 / (v**2 - 2)) ** (d / 2 + 1)),
            (single_head(v), sigma**2, heads_coefficient([(1 / v, v)])),
            (two_head(c, v), sigma**2, heads_coefficient(two)),
            (linear(a), sigma**2 + (a - 1) ** 2, a**2 * (d + 1 + d * sigma**2)),
            (OLS(), sigma**2, sigma**2 * d),
        ]
    )
    point = point_for(rng, d, sigma, *sorted(model.free_symbols, key=str))
    excess = rng.choice([None, None, False, True])
    limit, coefficient = (
        rng.choice(REWRITES[:3])(limit - sigma**2 if excess else limit),
        rng.choice(REWRITES)(coefficient),
    )
    if rng.random() < 0.3:
        formula = limit + rng.choice(SIZES) * rng.choice(ONLY_FADING)
        return perhaps_spoilt(rng, formula, NOT_FADING, model, NOISY, point, kind="limit", excess=excess)
    formula = limit + coefficient * rng.choice(LIKE_ONE_OVER_D) + rng.choice(SIZES) * rng.choice(BELOW_ONE_OVER_D)
    errors = [*ONLY_FADING, *NOT_FADING, 1 / D, 1 / D]
    return perhaps_spoilt(rng, formula, errors, model, NOISY, point, kind="asymptotic", excess=excess)


def closed_forms(rng):
    point, features = point_for(rng, d, sigma, a), rng.choice(list(KURTOSIS))
    step, length = abs(point[a]), rng.choice([1, 7, 1000, 10**12])
    mixed = Mixture([NOISY, Task(d, 3 * D, noise_std=sigma)], [R(1, 4), R(3, 4)])
    formula, model, task, changes = rng.choice(
        [
            (step_loss(a, kurtosis=KURTOSIS[features]), linear(a), replace(NOISY, features=features), {D: length}),
            (step_loss(step), one_step(rng, step), NOISY, {D: length}),
            (step_loss(a) / 4 + 3 * step_loss(a, length=3 * D) / 4, linear(a), mixed, {D: length}),
            (least_squares_loss(), OLS(), NOISY, {D: point[d] + 1 + length}),
            # The shortest interpolator, as in Hastie et al., "Surprises in High-Dimensional Ridgeless Least Squares".
            (1 - D / d + sigma**2 * (d - 1) / (d - D - 1), OLS(), NOISY, {d: length + 5, D: 3}),
        ]
    )
    point = {x: value for x, value in (point | changes).items() if x != a or model.free_symbols}
    return perhaps_spoilt(rng, formula, [1, 1 / D, 1 / D**3], model, task, point, kind="exact")


def sparse_estimators(rng):
    size, count, step, noise = (
        rng.choice([4, 9]),
        rng.choice([1, 3]),
        rng.choice([R(1, 3), 1]),
        rng.choice([0, R(1, 2)]),
    )
    length, weights, excess = rng.choice([12, 40]), rng.choice(["gaussian", "sign"]), rng.choice([None, True, False])
    signal = count if weights == "gaussian" else 1
    descent = signal * step_loss(step, size, length, 0) + step**2 * size * noise**2 / sp.S(length)
    model, risk = rng.choice([(GradientDescent(step, 1), descent), (OLS(), noise**2 * R(size, length - size - 1))])
    error = rng.choice([0, 0, R(1, 4), R(1, 10**9)])
    formula = risk + (noise**2 if excess is False else 0) + error
    task = SparseTask(size, count, length, noise_std=noise, weights=weights)
    return known(Formula(formula, model, task, kind="exact", excess=excess), error == 0)


def two_readings(rng):
    """With no kind, a formula is exact, or right only to order 1/D, or wrong in either reading."""
    point = {d: rng.choice([2, 5]), sigma: rng.choice([R(1, 2), 2]), D: rng.choice([10, 500])}
    formula, right = rng.choice(
        [
            (least_squares_loss(), "confirmed"),
            (sigma**2 * D / (D - d), "inconclusive"),
            (sigma**2 * (1 + d / D), "inconclusive"),
            (sigma**2 * (1 + 3 * d / (D - d - 1)), "refuted"),
        ]
    )
    return Known(Formula(formula, OLS(), NOISY, point, kind=None), right)


def joint_limits(rng):
    ratio, step, noise = rng.choice([2, 3, 10]), rng.choice([R(1, 2), 2]), rng.choice([R(1, 2), 1])
    task, wide, share = Task(d, ratio * d, noise_std=noise), Task(ratio * d, d, noise_std=noise), 1 - ratio
    # The best ridge, as in Theorem 2.1 of Dobriban and Wager, "High-Dimensional Asymptotics of Prediction".
    best = (noise**2 + share + sp.sqrt((noise**2 - share) ** 2 + 4 * noise**2)) / 2
    limit, model, task = rng.choice(
        [
            (noise**2 + (step - 1) ** 2 + step**2 * (1 + noise**2) / sp.S(ratio), one_step(rng, step), task),
            (noise**2 * R(ratio, ratio - 1), rng.choice([OLS(), Ridge(1 / d)]), task),
            (noise**2 * R(ratio, ratio - 1) + 1 - R(1, ratio), OLS(), wide),
            (best, rng.choice([Bayes(task), Ridge(noise**2 / sp.S(ratio))]), task),
        ]
    )
    error, is_true = rng.choice([(0, True), (5 / sp.sqrt(d), True), (R(1, 10**6), False), (-R(1, 8), False)])
    return known(Formula(limit + error, model, task, kind="limit", growing="d"), is_true)


def extrapolated_limits(rng):
    """At v = t·√d the coefficient of `heads_coefficient` tends to t²·exp(1/t²)·d."""
    scale, ratio, factor = rng.choice([1, 2]), rng.choice([2, 4]), rng.choice([1, 1, R(21, 20), R(1, 2)])
    model = Attention([Head(1 / (scale * sp.sqrt(d)), scale * sp.sqrt(d))], attend_to_self=False)
    limit = factor * scale**2 * sp.exp(R(1, scale**2)) / ratio
    return known(Formula(limit, model, Task(d, ratio * d), kind="limit", growing="d"), factor == 1)


def floats(rng):
    """A float of some width stands for an irrational number, in the grid, the task, the model or the formula."""
    width, miss = rng.choice([(float, 1e-9), (np.float64, 1e-9), (sp.Float, 1e-9), (np.float32, 1e-2), (np.float16, 9)])
    square, size, length = R(rng.randrange(2, 60), 61), rng.choice([2, 5, 28]), rng.choice([40, 1000])
    root, rounded, is_true = sp.sqrt(square), width(math.sqrt(square)), rng.random() < 0.6
    factor, plain = 1 if is_true else 1 + R(str(miss)), Task(size, length)
    loss, weight = least_squares_loss(size, length, root) * factor, 3 + root
    coefficient = heads_coefficient([(1 / weight, weight)], size, 0) * factor
    arguments, kind = rng.choice(
        [
            ((loss, OLS(), plain, {"noise_std": rounded}), "exact"),
            ((loss, OLS(), replace(plain, noise_std=rounded)), "exact"),
            ((step_loss(root, size, length, 0) * factor, linear(rounded), plain), "exact"),
            ((width(float(step_loss(root, size, length, 0) * factor)), linear(root), plain), "exact"),
            ((coefficient / D, single_head(width(float(weight))), Task(size, D)), "asymptotic"),
            ((float(coefficient) / D, single_head(weight), Task(size, D)), "asymptotic"),
        ]
    )
    return known(Formula(*arguments, kind=kind), is_true)


def about_a_number(rng, loss, gap, model, task):
    """Claim a bound, or a value to within half the gap, which lies that share away from the loss or on it."""
    side, kind = rng.choice([-1, 1]), rng.choice(["upper", "lower", "exact", "exact"])
    if kind != "exact":
        return known(Formula(loss * (1 + side * gap), model, task, kind=kind), (side > 0) == (kind == "upper"))
    miss = rng.choice([0, side * gap])
    return known(Formula(loss * (1 + miss), model, task, kind=kind, rtol=gap / 2), miss == 0)


def quadrature(rng):
    case = rng.choice(REFERENCE["isotropic"])
    return about_a_number(rng, case["exact"], rng.choice([1e-5, 1e-3, 0.1]), *described(case))


def descent_by_hand(x, y, query):
    return 0.5 * np.einsum("pij,pi,pj->p", x, y, query) / y.shape[1]


def ridge_loss(penalty, length, noise):
    """At d = 1 the sample variance is χ²/D, so the loss is one integral."""
    law = stats.chi2(length, scale=1 / length)
    return noise**2 + law.expect(lambda s: (penalty**2 + noise**2 * s / length) / (s + penalty) ** 2)


def simulations(rng):
    case, length, penalty = rng.choice(REFERENCE["simulated"]), rng.choice([5, 12]), rng.choice([0.1, 1])
    loss, model, task = rng.choice(
        [
            (case["mean"], *described(case)),
            (float(step_loss(R(1, 2), 3, length, R(1, 2))), descent_by_hand, Task(3, length, noise_std=0.5)),
            (ridge_loss(penalty, length, 0.5), Ridge(penalty), Task(1, length, noise_std=0.5)),
            (2.0, Lasso(1000), SparseTask(4, 2, length)),  # which predicts 0
        ]
    )
    if rng.random() < 0.2 and not isinstance(model, Attention):
        factor = rng.choice([1, 1, 1.05])
        return known(Formula(loss * factor, model, task, kind="exact"), factor == 1)
    return about_a_number(rng, loss, rng.choice([0.1, 0.3]), model, task)


def bounds(rng):
    """Each bound is true for all values, or false at a point of the grid."""
    floor = sigma**2 + 1 - D / (D + d + 1 + d * sigma**2)  # the loss of the best step
    formula, kind, is_true = rng.choice(
        [
            (floor, "lower", True),
            (floor, "upper", False),
            (sigma**2 + (a - 1) ** 2, "lower", True),
            (step_loss(a, length=D + 1), "lower", True),
            (step_loss(a, length=D + 1), "upper", False),
            (step_loss(a, size=d + 1), "upper", True),
            (step_loss(a, size=d + 1), "lower", False),
            (step_loss(a), rng.choice(["upper", "lower"]), True),
        ]
    )
    grid = point_for(rng, d, sigma) | {a: [2, rng.choice(VALUES[a][0])], D: rng.choice([1, 20, 10**9])}
    return known(Formula(formula, linear(a), NOISY, grid, kind=kind), is_true)


def matrices(rng):
    """One linear layer under any covariance, from E[S M S] = H M H + (H Mᵀ H + tr(H M)·H)/D."""
    miss, eye = A.T * H - sp.Identity(d), sp.Identity(d)
    bias, twisted = sp.Trace(H * miss * miss.T), sp.Trace(H * miss.T * miss)
    spread, own = sp.Trace(H) * sp.Trace(H * A.T * H * A), sp.Trace(H * A.T * H * H * A)
    task, grid = Task(d, D, covariance=H, prior_covariance=1), {D: rng.choice([3, 50])}
    best = ((1 + 1 / D) * H + sp.Trace(H) / D * eye) ** -1  # Theorem 4.1 of Zhang, Frei and Bartlett
    return known(
        *rng.choice(
            [
                (Formula(bias + (spread + own) / D, linear(A), task, grid, kind="exact"), True),
                (Formula(bias + spread / D, linear(A), task, grid, kind="exact"), False),
                (Formula(bias, linear(A), task, kind="limit"), True),
                (Formula(twisted, linear(A), task, kind="limit"), False),
                (Formula(bias, linear(A), task, grid | {d: 2}, kind="lower"), True),
                (Formula(sp.Trace(H), linear(R(1, 2)), task, grid, kind="upper"), False),
                (Optimal({A: best}, linear(A), task, grid | {d: 2}, exact=True), True),
                (Optimal({A: H**-1}, linear(A), task, grid | {d: 2}, exact=True), False),
            ]
        )
    )


def optima(rng):
    size, length, noise = rng.choice([1, 2, 5, 20]), rng.choice([3, 40]), rng.choice([0, R(1, 2), 2])
    point, ratio = {d: size, D: length, sigma: noise}, rng.choice([2, 5])
    factor = rng.choice([1, 1, 1, R(11, 10), R(1, 2), 1 + R(1, 10**4)])
    options = {"stationary": rng.random() < 0.2}
    best, model, task, grid, more = rng.choice(
        [
            (D / (D + d + 1 + d * sigma**2), one_step(rng, a), NOISY, point, {"exact": rng.choice([True, False])}),
            (sp.S.One, one_step(rng, a), NOISY, {d: size, sigma: noise}, {}),
            (
                ratio / sp.S(ratio + 1 + noise**2),
                linear(a),
                Task(d, ratio * d, noise_std=noise),
                None,
                {"growing": "d"},
            ),
            # The slope of Eq. (5) of Cui et al. vanishes where v⁴ − (d + 4)v² + d + 2 = 0.
            (sp.sqrt((d + 4 + sp.sqrt(d**2 + 4 * d + 8)) / 2), single_head(a), Task(d, D), {d: size}, {}),
            # The posterior mean is ridge with this penalty.
            (sigma**2 * d / D, Ridge(a), NOISY, point | {sigma: 1}, {"exact": True, "stationary": False}),
        ]
    )
    return known(Optimal({a: best * factor}, model, task, grid, **options | more), factor == 1)


def comparisons(rng):
    size, length, noise = rng.choice([2, 5]), rng.choice([12, 100]), rng.choice([R(1, 2), 1])
    task, large = Task(size, length, noise_std=noise), Task(size, D, noise_std=noise)
    steps = [(one_step(rng, x), step_loss(x, size, length, noise)) for x in (R(1, 4), R(7, 10), 1, 1 + R(1, 10**9))]
    heads = [[(R(1, x), x)] for x in (2, 3, 6)] + [[(R(1, 6), 6), (0, -3)], [(R(1, 10), 6), (-R(2, 15), -3)]]
    limits = [(Attention([Head(*x) for x in each]), heads_coefficient(each, size, noise)) for each in heads]
    references = [x for x in REFERENCE["isotropic"] if x["task"] == {"d": 5, "D": 1000}]
    task, models = rng.choice(
        [
            (task, [*steps, (OLS(), least_squares_loss(size, length, noise))]),
            (large, [*limits, (linear(1), size + 1 + size * noise**2), (OLS(), size * noise**2)]),
            (Task(5, 1000), [(described(x)[0], x["exact"]) for x in references]),
            (Task(1, 5, noise_std=0.5), [(Ridge(x), ridge_loss(x, 5, 0.5)) for x in (0.05, 0.5, 2)]),
            (task, [(Bayes(task), 0), rng.choice([(Ridge(3), 1), (descent_by_hand, 1)])]),  # nothing beats Bayes
        ]
    )
    (model, ours), (rival, theirs) = rng.sample(models, 2)
    return known(Beats(model, rival, task), ours < theirs)


# How many of every 100 claims each family makes.
SHARES = {
    expansions: 22,
    closed_forms: 10,
    sparse_estimators: 4,
    two_readings: 2,
    joint_limits: 9,
    extrapolated_limits: 1,
    floats: 11,
    quadrature: 6,
    simulations: 6,
    bounds: 6,
    matrices: 3,
    optima: 10,
    comparisons: 10,
}


def claim(seed, family=None):
    rng = random.Random(seed)
    family = family or rng.choices(list(SHARES), list(SHARES.values()))[0]
    return replace(family(rng), family=family.__name__, seed=seed)
