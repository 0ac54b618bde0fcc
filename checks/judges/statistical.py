"""Judges that rest on simulation. Each confirms only if it was precise enough to have refuted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from checks.budget import RESOLUTION, threshold
from checks.judges.routes import compare, exact_loss, expand, setting, simulate
from checks.verdicts import Evidence, decided
from montecarlo.estimate import Estimate, with_error
from theory.models import Task

PROMPTS = 30_000_000  # the most for one comparison
FIT_RESOLUTION = 0.25  # an extrapolation is far noisier than one estimate


def agrees(
    claimed: float,
    scale: float,
    estimate: Estimate,
    scope: str,
    resolution: float = RESOLUTION,
    tests: int = 0,
) -> Evidence:
    """A confirmation implies that a value `resolution`·`scale` away, on either side, would be refuted."""
    margin, gap = threshold(tests) * estimate.stderr, estimate.mean - claimed
    verdict = decided(
        refuted=estimate.reliable and abs(gap) > margin,
        confirmed=estimate.reliable and 2 * margin <= resolution * abs(scale),
    )
    summary = f"{estimate.method} simulation {with_error(estimate.mean, estimate.stderr)} against {claimed:.6g}"
    if estimate.stderr and scale:
        summary += f" ({gap / estimate.stderr:+.1f}σ; it would show {2 * margin / abs(scale):.1%})"
    if not estimate.reliable:
        summary += f"; {estimate.note}"
    figures = {
        "claimed": claimed,
        "mean": estimate.mean,
        "stderr": estimate.stderr,
        "prompts": estimate.prompts,
    }
    return Evidence("simulation", verdict, summary, scope, figures, tests=1)


def simulation(
    model: Any,
    task: Any,
    seed: int,
    method: str = "direct",
    *,
    claimed: Any = None,
    tests: int = 0,
    prompts: int = PROMPTS,
) -> Evidence:
    """Whether simulation agrees with `claimed`, by default the exact loss, to 2% of its excess over the limit."""
    claimed = float(exact_loss(model, task) if claimed is None else claimed)
    scale = claimed - (float(expand(model, task).limit) if isinstance(task, Task) else 0)
    # One precision serves a claim and its control. The tenth to spare covers the error of the mean.
    wanted = 0.9 * RESOLUTION / 2 / threshold(tests) * abs(scale / claimed if claimed else 1)
    estimate = simulate(model, task, prompts, seed, method, min(max(float(f"{wanted:.2g}"), 1e-9), 0.1))
    return agrees(claimed, scale, estimate, setting(model, task), tests=tests)


def _reliably(run: Callable[[int], Estimate], prompts: int) -> Estimate:
    """One extreme prompt can make a sample unreliable. A longer run keeps that prompt, and dilutes it."""
    for growth in (1, 2, 4, 16):
        if (estimate := run(growth * prompts)).reliable or math.isinf(estimate.mean):
            break
    return estimate


def better(
    model: Any, rival: Any, task: Any, seed: int, prompts: int, method: str = "direct", tests: int = 0
) -> Evidence:
    """Whether `model` has the smaller loss, on shared prompts."""
    gap = _reliably(partial(compare, model, rival, task, seed=seed, method=method), prompts)
    margin = threshold(tests) * gap.stderr
    verdict = decided(refuted=gap.reliable and gap.mean >= margin, confirmed=gap.reliable and gap.mean < -margin)
    summary = f"simulated loss less the rival's: {with_error(gap.mean, gap.stderr)}"
    summary += "" if gap.reliable else f"; {gap.note}"
    figures = {"difference": gap.mean, "stderr": gap.stderr, "prompts": gap.prompts}
    return Evidence("simulation", verdict, summary, setting(model, task), figures, tests=1)


def own_seed(seed: int, size: int) -> int:
    """A fit takes the errors at its sizes to be independent."""
    return (seed * 1009 + size) % 2**64


def extrapolates(
    what: str,
    sizes: Sequence[int],
    estimates: Sequence[Estimate],
    claimed: float,
    scope: str,
    *,
    scale: float | None = None,
    resolution: float = FIT_RESOLUTION,
) -> Evidence:
    """Fits a parabola in 1/size. Its intercept's distance from a line's stands for the terms left out."""
    x, y = min(sizes) / np.array(sizes), np.array([each.mean for each in estimates])
    weights = 1 / np.array([each.stderr for each in estimates])
    (*_, value), covariance = np.polyfit(x, y, 2, w=weights, cov="unscaled")
    stderr = float(np.sqrt(covariance[-1, -1]))
    margin = threshold() * stderr + abs(value - np.polyfit(x, y, 1, w=weights)[-1])
    reliable, size = all(each.reliable for each in estimates), abs(claimed if scale is None else scale)
    verdict = decided(
        refuted=reliable and abs(value - claimed) > margin,
        confirmed=reliable and 2 * margin <= resolution * size,
    )
    summary = (
        f"{what} from sizes {min(sizes)} to {max(sizes)} tends to {with_error(value, stderr)}, "
        f"claimed {claimed:.6g} (margin {margin:.2g})"
    )
    figures = {"claimed": claimed, "value": float(value), "stderr": stderr, "margin": float(margin)}
    return Evidence("extrapolation", verdict, summary, scope, figures, tests=1)


def _growing(
    model: Any, task: Task, seed: int, sizes: Sequence[int], prompts: int, rival: Any = None
) -> list[Estimate]:
    run = partial(simulate, model) if rival is None else partial(compare, model, rival)
    return [
        _reliably(partial(run, replace(task, D=D), seed=own_seed(seed, D), method="direct"), prompts) for D in sizes
    ]


def limit_extrapolation(model: Any, task: Task, claimed: Any, seed: int, prompts: int = 200_000) -> Evidence:
    sizes, scope = (32, 64, 128, 256), setting(model, task, without="D")
    estimates = _growing(model, task, seed, sizes, prompts)
    return extrapolates("the loss", sizes, estimates, float(claimed), scope, scale=max(abs(float(claimed)), 1))


def extrapolation(
    model: Any,
    task: Task,
    limit: Any,
    coefficient: Any,
    seed: int,
    *,
    first: int = 32,
    prompts: int = 400_000,
    rival: Any = None,
) -> Evidence:
    """Of D·(loss − limit). With a rival, of the difference between the two losses."""
    sizes, what = (
        [first * 2**k for k in range(4)],
        "D·(loss − limit)" if rival is None else "D·(loss − the rival's)",
    )
    scaled = [
        replace(each, mean=D * (each.mean - float(limit)), stderr=D * each.stderr)
        for D, each in zip(sizes, _growing(model, task, seed, sizes, prompts, rival), strict=True)
    ]
    return extrapolates(what, sizes, scaled, float(coefficient), setting(model, task, without="D"))
