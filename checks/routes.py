"""This module gives the routes of `theory`, with a memory: a claim and its control ask the same questions."""

import re
import textwrap
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import sympy as sp

import theory
from theory.losses import exact
from theory.models import AnyTask, Predictor, Unsupported
from theory.models.description import Description, holds_own_code

Answer = TypeVar("Answer")
_LONGEST = 300


def remembered(route: Callable[..., Answer]) -> Callable[..., Answer]:
    """A user's own code can change unseen, so what it gave is not remembered."""
    cached = lru_cache(maxsize=4096)(route)

    def ask(*arguments: object, **options: object) -> Answer:
        fresh = any(isinstance(x, Description) and holds_own_code(x) for x in arguments)
        return (route if fresh else cached)(*arguments, **options)

    return ask


expand = remembered(theory.expand)
exact_loss = remembered(theory.exact_loss)


@remembered
def closed_form(model: Predictor, task: AnyTask) -> sp.Expr | None:
    try:
        return exact.closed_form(model, task)
    except Unsupported:
        return None


def setting(model: Predictor, task: AnyTask) -> str:
    """Write a model and a task in one line, with decimals for long fractions."""
    text = re.sub(r"\b(\d+)/(\d{4,})\b(?!\*\*)", lambda x: f"{int(x[1]) / int(x[2]):.6g}", f"{model!r} on {task!r}")
    return textwrap.shorten(text, _LONGEST, placeholder=" …")
