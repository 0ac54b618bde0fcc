"""The reduced method: one normal per example, with importance sampling and strata."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from montecarlo import limits
from montecarlo.kernels import reduced as kernels
from montecarlo.sampler import Sampler, stacked
from theory.models import Attention, Task, Unsupported
from theory.models.isotropy import ISOTROPIC, Isotropic, isotropic_problem
from theory.models.values import Array

_CELLS = 1024
_REACH = 11.0  # the query's length is further than this from √d with a chance under 1e-26
_PLAIN = 0.15  # the share of lengths drawn without regard to the heads, which bounds the weights
_MAX_DIMENSION = 10**8


@dataclass(frozen=True, eq=False)
class Reduced(Sampler):
    problem: kernels.Problem
    proposal: kernels.Proposal

    def losses(self, seed: int, start: int, count: int) -> Array:
        out = np.empty((1, count))
        kernels.weighted_losses(self.problem, self.proposal, np.uint64(seed), start, out[0])
        return out


def _proposal(problems: Sequence[Isotropic], strata: int) -> kernels.Proposal:
    """Favour long queries, for which a few examples take most of the softmax weight."""
    p = problems[0]
    slopes = [a * p.s for problem in problems for a in problem.a]
    edges = np.linspace(max(math.sqrt(p.d) - _REACH, 0), math.sqrt(p.d) + _REACH, _CELLS + 1)
    r = (edges[1:] + edges[:-1]) / 2
    log_chi = (p.d - 1) * np.log(r) - r * r / 2
    chi = np.exp(log_chi - log_chi.max())
    beta = max(map(abs, slopes)) * r
    concentration = 1 / (np.exp(-np.minimum(beta**2, 600)) + 4 / p.D)
    favoured = chi * (1 + np.minimum(beta**2, r * r)) * concentration
    plain = chi * (1 + r * r / p.d)
    mass = _PLAIN * plain / plain.sum() + (1 - _PLAIN) * favoured / favoured.sum() + 1e-9
    cumulative = np.concatenate([[0], np.cumsum(mass)])
    log_norm = (p.d / 2 - 1) * math.log(2) + math.lgamma(p.d / 2)
    extreme = [x for x in (min(*slopes, 0), max(*slopes, 0)) if x]
    return kernels.Proposal(edges, cumulative / cumulative[-1], log_norm, strata, np.array(extreme, float))


def sampler(models: Sequence[Attention], task: Task, prompts: int) -> Sampler:
    """One output for each model. They draw the same prompts."""
    problems = [problem for model in models if (problem := isotropic_problem(model, task))]
    if len(problems) < len(models):
        raise Unsupported(f"the reduced method needs {ISOTROPIC}")
    limits.at_most("d", problems[0].d, _MAX_DIMENSION, "the reduced method")
    # Each stratum needs enough prompts to estimate its own variance.
    strata = 2 ** int(np.clip(math.log2(prompts / 128), 0, 8))
    proposal = _proposal(problems, strata)
    result: list[Sampler] = []
    for p in problems:
        work = (p.D + 100) * (1.0 if len(p.a) == 1 else 2 + len(p.a) / 2)
        limits.prompt_work(work, f"D={p.D:,} and {len(p.a)} head(s)", "the reduced method")
        label = math.sqrt(p.signal) * p.s + math.sqrt(p.noise)
        value = sum(map(abs, p.w)) * label
        limits.magnitudes(
            labels=max(label, math.sqrt(p.signal)),
            scores=max(map(abs, p.a)) * max(p.s, 1),
            values=max(value, sum(map(abs, p.w))),
        )
        numbers = kernels.Problem(
            np.array(p.a), np.array(p.w), p.d, p.D, float(p.m), p.s, p.signal, p.noise, p.attend_to_self
        )
        rounding = (limits.FLOAT32 * value) ** 2
        result.append(Reduced("reduced", work, numbers, proposal, strata=strata, rounding=rounding, effective=15))
    return stacked(result)
