"""Describe an attention model and a task, derive the loss, and find the best parameters."""

from theory.exact import exact_loss
from theory.expansion import expand
from theory.models import Attention, Head, Task, Unsupported, single_head, two_head
from theory.optima.optimization import optimize
from theory.validity import examples_needed

__all__ = [
    "Attention",
    "Head",
    "Task",
    "Unsupported",
    "exact_loss",
    "examples_needed",
    "expand",
    "optimize",
    "single_head",
    "two_head",
]
