"""Describe a predictor and a task, derive the loss, and find the best parameters."""

from theory.exact import ExactLoss, exact_loss
from theory.expanded import Expansion
from theory.expansion import expand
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
from theory.optima.optimization import optimize
from theory.optima.result import Optimum
from theory.validity import examples_needed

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
