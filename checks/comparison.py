"""Judge whether one model beats another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from checks import cases
from checks.budget import chosen_seed
from checks.judges.numerical import exactly_better, less
from checks.judges.routes import expand
from checks.judges.statistical import better
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Outcome, worst
from theory.evaluation import precise
from theory.models import Task, Unsupported
from theory.models.description import named

_PROMPTS = (50_000, 500_000)


def _for_large_size(case: cases.Case) -> Evidence:
    ours, theirs = (expand(model, case.task) for model in case.models)
    what, sides = "limit", (ours.limit, theirs.limit)
    if precise(sides[0] - sides[1], {}, 5) == 0:
        if missing := ours._missing or theirs._missing:
            return Evidence("inequality", INCONCLUSIVE, f"the limits are equal, and {missing}")
        what, sides = "coefficient of 1/D", (ours.coefficient, theirs.coefficient)
    gap = precise(sides[0] - sides[1], {}, 5)
    if gap == 0:
        return Evidence("inequality", INCONCLUSIVE, "the losses agree to first order; give D a value")
    evidence = less(f"{what} below the rival's", (float(sides[0]), 0), (float(sides[1]), 0), "")
    return replace(evidence, verdict=CONFIRMED if gap is not None and gap < 0 else REFUTED)  # floats may tie


def _judged(case: cases.Case, growing: bool, seed: int, tests: int) -> Evidence:
    model, rival = case.models
    if model == rival:
        return Evidence("counterexample", REFUTED, "the two models are the same")
    if growing:
        return _for_large_size(case)
    try:
        return exactly_better(model, rival, case.task)
    except Unsupported:
        for prompts in _PROMPTS:
            evidence = better(model, rival, case.task, seed, prompts, "auto", len(_PROMPTS) * tests)
            if evidence.verdict != INCONCLUSIVE:
                break
        return evidence


def beats(
    model: Any,
    rival: Any,
    task: Any,
    grid: Mapping[Any, Any] | None = None,
    *,
    where: Any = None,
    name: str = "comparison",
    seed: int | None = None,
) -> Outcome:
    """Whether `model` has a strictly smaller loss than `rival` at every point of the grid where `where` holds.

    It uses exact losses where there are any, else simulation. If D has no value, the claim is about large D.
    """
    seed, names = chosen_seed(seed), named({} if grid is None else grid, "grid")
    growing = isinstance(task, Task) and task.D.is_Symbol and task.D.name not in names
    family, found = cases.family([model, rival], task, grid, where, growing=growing), []
    for case in family.cases:
        evidence = _judged(case, growing, seed, len(family.cases))
        found.append(replace(evidence, scope=case.text, figures=evidence.figures | {"point": case.plain}))
        if evidence.verdict == REFUTED:
            break
    return Outcome(str(name), (family.summarised(worst(found)),), seed)
