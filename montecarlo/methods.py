"""Choose the simulation method for a model and a task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from montecarlo import direct, reduced
from montecarlo.sampler import Sampler
from theory.models import Unsupported, values
from theory.models.attention import check_pair
from theory.models.description import require_numbers
from theory.models.isotropy import ISOTROPIC, isotropic_problem


def samplers(models: Sequence[Any], task: Any, method: str, prompts: int) -> list[Sampler]:
    """One sampler for each model. They all see the same prompts."""
    values.choice("method", method, ["auto", "direct", "reduced"])
    for model in models:
        check_pair(model, task)
    require_numbers("simulation", task, *models)
    problems = [problem for model in models if (problem := isotropic_problem(model, task))]
    reducible = len(problems) == len(models)
    if method == "reduced" and not reducible:
        raise Unsupported(f"the reduced method needs {ISOTROPIC}; use method='direct'")
    if reducible and method != "direct":
        return reduced.samplers(problems, prompts)
    remedy = ", or method='reduced'" if reducible else ""
    return [replace(direct.sampler(model, task), remedy=remedy) for model in models]
