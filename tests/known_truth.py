"""Seeded claims whose truth is known by construction: the derived formula, rewritten, and then perhaps spoilt."""

import random
from dataclasses import dataclass
from functools import cache

import sympy as sp

from checks import verify
from theory import Attention, Head, Task, expand, single_head, two_head
from theory.symbols import D, c, d, v

a, sigma, local = sp.symbols("a sigma sigma_x", real=True)
R = sp.Rational

# Ordinary values come first. Every combination lies inside the expansion's conditions.
VALUES = {
    d: ([1, 2, 3, 5, 20], [100, 201, 1000, 10**5]),
    v: ([2, 3, 4, -3, R(7, 2)], [R(3, 2), R(14143, 10000), -R(3, 2), 1000, 10**6]),
    c: ([R(1, 2), R(3, 10), R(4, 5)], [R(1, 1000), R(999, 1000), 1]),
    a: ([R(1, 4), R(1, 2), -R(1, 5)], [R(1, 10**6), R(7, 10), -R(7, 10)]),
    sigma: ([0, R(1, 2), 1], [R(1, 10**9), 1000]),
    local: ([R(1, 2), 1], [R(1, 10**6), R(99, 100)]),
}
SETTINGS = [
    (single_head(v), Task(d, D)),
    (single_head(v), Task(d, D, noise_std=sigma)),
    (two_head(c, v), Task(d, D, noise_std=sigma)),
    (Attention([Head(a, v)]), Task(d, D)),
    (Attention([Head(a, v)], attend_to_self=False), Task(d, D, noise_std=sigma)),
    (single_head(v), Task(d, D, local_std=local)),
    (Attention([Head(a, v)], activation="linear"), Task(d, D, noise_std=sigma)),
]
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


@dataclass(frozen=True)
class Known:
    formula: object
    model: Attention
    task: Task
    point: dict
    kind: str
    is_true: bool
    is_true_everywhere: bool

    def judge(self):
        return verify(self.formula, self.model, self.task, self.point, kind=self.kind)

    def fault(self, outcome):
        if outcome.verdict == ("refuted" if self.is_true else "confirmed"):
            return "wrong verdict"
        if outcome.proved and not self.is_true_everywhere:
            return "false proof"
        if outcome.warnings and self.is_true_everywhere:
            return "false warning"
        return "inconclusive" if outcome.verdict == "inconclusive" else ""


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


@cache
def _derived(model, task):
    return expand(model, task)


def claim(seed):
    random_ = random.Random(seed)
    pick = random_.choice
    model, task = pick(SETTINGS)
    loss, extreme = _derived(model, task), random_.random() < 0.4
    symbols = sorted((model.free_symbols | task.free_symbols) - {D}, key=str)
    point = {x: pick(VALUES[x][extreme and random_.random() < 0.6]) for x in symbols}
    kind = pick(["asymptotic", "asymptotic", "limit", "exact" if model.activation == "linear" else "asymptotic"])
    limit, coefficient = pick(REWRITES[:3])(loss.limit), pick(REWRITES)(loss.coefficient)
    if kind == "exact":
        formula, errors = limit + coefficient / D, [1, 1 / D, 1 / D**3]
        point[D] = pick([1, 7, 1000, 10**12])
    elif kind == "limit":
        formula, errors = limit + pick(SIZES) * pick(ONLY_FADING), NOT_FADING
    else:
        formula = limit + coefficient * pick(LIKE_ONE_OVER_D) + pick(SIZES) * pick(BELOW_ONE_OVER_D)
        errors = [*ONLY_FADING, *NOT_FADING, 1 / D, 1 / D]
    truth, error = pick(["true", "true", "on the grid", "false", "false"]), pick(SIZES) * pick(errors)
    if truth == "false":
        formula += error
    elif truth == "on the grid":
        # One error vanishes at the point, and the other fades unless d = 7, which is no point's.
        x = pick(symbols)
        formula += pick([(x - point[x]) * error, 1 / (1 + (d - 7) ** 2 * D**2)][: 1 if kind == "exact" else 2])
    return Known(pick(SPELLINGS)(formula), model, task, point, kind, truth != "false", truth == "true")
