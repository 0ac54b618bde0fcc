"""The routes of `theory`, with a memory: a claim and its control ask the same questions."""

import textwrap
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import sympy as sp

import theory
from theory.losses import exact
from theory.models import AnyTask, Predictor, Unsupported
from theory.models.description import Description, fields_of, holds_own_code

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


def _short(value: object, without: str) -> str:
    if isinstance(value, Description):
        pairs = [
            f"{field.name}={_short(x, without)}"
            for field in fields_of(value)
            if (x := getattr(value, field.name)) != field.default and field.name not in (without, str(x))
        ]
        return repr(value) if holds_own_code(value) else f"{type(value).__name__}({', '.join(pairs)})"
    if isinstance(value, tuple):
        return f"[{', '.join(_short(x, without) for x in value)}]"
    if isinstance(value, sp.MatrixBase):
        rows = value.T.tolist() if value.cols == 1 else value.tolist()
        return f"[{'; '.join(' '.join(_short(x, without) for x in row) for row in rows)}]"
    return f"{float(value):.6g}" if isinstance(value, sp.Expr) and value.is_number else str(value)


def setting(model: Predictor, task: AnyTask, *, without: str = "") -> str:
    """A model and a task in one line, with numbers in decimals."""
    return textwrap.shorten(f"{_short(model, without)} on {_short(task, without)}", _LONGEST, placeholder=" …")
