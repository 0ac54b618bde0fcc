"""Describe a predictor and a task, derive the loss, and find the best parameters."""

from typing import TYPE_CHECKING

from theory.models import (
    OLS,
    AnyTask,
    Attention,
    Bayes,
    CustomTask,
    GradientDescent,
    Head,
    Lasso,
    Layer,
    LinearStack,
    Mixture,
    Predictor,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
    single_head,
    two_head,
)
from theory.models.errors import BadInput
from theory.plumbing.lazy import on_first_use

if TYPE_CHECKING:
    from theory.exact import ExactLoss, exact_loss
    from theory.expanded import Expansion
    from theory.expansion import expand
    from theory.optima.optimization import optimize
    from theory.optima.result import Optimum
    from theory.validity import examples_needed
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "ExactLoss": "exact",
            "exact_loss": "exact",
            "Expansion": "expanded",
            "expand": "expansion",
            "optimize": "optima.optimization",
            "Optimum": "optima.result",
            "examples_needed": "validity",
            "sparse": "sparse",
        },
    )

__all__ = [
    "OLS",
    "AnyTask",
    "Attention",
    "BadInput",
    "Bayes",
    "CustomTask",
    "ExactLoss",
    "Expansion",
    "GradientDescent",
    "Head",
    "Lasso",
    "Layer",
    "LinearStack",
    "Mixture",
    "Optimum",
    "Predictor",
    "Ridge",
    "SparseTask",
    "Task",
    "Unsupported",
    "exact_loss",
    "examples_needed",
    "expand",
    "optimize",
    "single_head",
    "two_head",
]
