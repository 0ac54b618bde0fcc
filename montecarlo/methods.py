"""Choose the simulation method for models and a task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from montecarlo import direct, reduced, sparse
from montecarlo.sampler import Sampler, stacked
from theory.models import Unsupported, values
from theory.models.description import require_numbers
from theory.models.isotropy import ISOTROPIC, isotropic_problem
from theory.models.pairs import check_pair
from theory.models.sparse import SparseTask


def sampler(models: Sequence[Any], task: Any, method: str, prompts: int) -> Sampler:
    """With one output for each model. They all see the same prompts."""
    values.choice("method", method, ["auto", "direct", "reduced"])
    for model in models:
        check_pair(model, task)
    require_numbers("simulation", task, *models)
    if isinstance(task, SparseTask):
        return sparse.sampler(models, task, method, prompts)
    problems = [problem for model in models if (problem := isotropic_problem(model, task))]
    reducible = len(problems) == len(models)
    if method == "reduced" and not reducible:
        raise Unsupported(f"the reduced method needs {ISOTROPIC}; use method='direct'")
    if reducible and method != "direct":
        return stacked(reduced.samplers(problems, prompts))
    remedy = ", or method='reduced'" if reducible else ""
    return replace(stacked([direct.sampler(model, task) for model in models]), remedy=remedy)
