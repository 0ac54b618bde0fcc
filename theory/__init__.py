"""Describe an attention model and a task, and derive the loss."""

from theory.exact import exact_loss
from theory.expansion import expand
from theory.models import Attention, Head, Task, Unsupported, single_head, two_head

__all__ = ["Attention", "Head", "Task", "Unsupported", "exact_loss", "expand", "single_head", "two_head"]
