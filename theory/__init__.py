"""Describe a predictor and a task, derive the loss, and find the best parameters."""

from typing import TYPE_CHECKING

from theory.models import (
    OLS,
    AnyTask,
    Attention,
    Bayes,
    CustomTask,
    Gaussian,
    GradientDescent,
    Head,
    Lasso,
    Layer,
    LinearStack,
    Mixture,
    Model,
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
    from theory.losses.exact import ExactLoss, exact_loss
    from theory.losses.expansion import expand
    from theory.losses.expansion_result import Expansion
    from theory.losses.moment import Moment, expect
    from theory.losses.validity import examples_needed
    from theory.optima.flow import Flow, gradient_flow
    from theory.optima.optimization import optimize
    from theory.optima.result import Optimum
    from theory.optima.stationary import slopes
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "ExactLoss": "losses.exact",
            "exact_loss": "losses.exact",
            "Expansion": "losses.expansion_result",
            "expand": "losses.expansion",
            "expect": "losses.moment",
            "Moment": "losses.moment",
            "Flow": "optima.flow",
            "gradient_flow": "optima.flow",
            "optimize": "optima.optimization",
            "Optimum": "optima.result",
            "slopes": "optima.stationary",
            "examples_needed": "losses.validity",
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
    "Flow",
    "Gaussian",
    "GradientDescent",
    "Head",
    "Lasso",
    "Layer",
    "LinearStack",
    "Mixture",
    "Model",
    "Moment",
    "Optimum",
    "Predictor",
    "Ridge",
    "SparseTask",
    "Task",
    "Unsupported",
    "exact_loss",
    "examples_needed",
    "expand",
    "expect",
    "gradient_flow",
    "optimize",
    "single_head",
    "slopes",
    "two_head",
]
