"""Descriptions of models and tasks: all that the routes to the loss have in common."""

from theory.models.attention import Attention, Head, single_head, two_head
from theory.models.task import Task
from theory.models.values import Unsupported

__all__ = ["Attention", "Head", "Task", "Unsupported", "single_head", "two_head"]
