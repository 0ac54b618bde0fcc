"""Read formulas and conditions, plain or in LaTeX, without `eval`."""

from collections.abc import Callable, Collection
from typing import TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.inputs import plain, remainders
from theory.inputs.arithmetic import Node, truth, value
from theory.inputs.latex import macros, parser
from theory.inputs.remainders import Reading, Remainder
from theory.plumbing.deadline import within

__all__ = ["Reading", "Remainder", "condition", "formula", "read_claim"]

Result = TypeVar("Result")

MAX_LENGTH = 10_000
_SECONDS = 5


def _parse(text: str, known: Collection[str] = (), *, is_condition: bool = False) -> Node:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    if any(sign in text for sign in "\\{$"):
        return parser.parse(text, known, is_condition=is_condition)
    try:
        node = plain.parse(text)
    except ValueError:
        macros.check_backslashes(text, "bad plain")
        raise
    macros.check_backslashes(text, "good plain")
    return node


def _without_remainder(node: Node) -> Node:
    if remainders.occurs_in(node):
        raise ValueError("a remainder such as o(1/D) belongs only in the formula of a claim; leave it out here")
    return node


def _read(name: str, job: Callable[[], Result]) -> Result:
    try:
        return within(_SECONDS, job)
    except (ValueError, TimeoutError) as error:
        raise ValueError(f"cannot read {name}: {error}") from None
    except (TypeError, OverflowError):  # from comparing what is not real, or is beyond any float
        raise ValueError(f"cannot read {name}: a value in it is not a real number of usable size") from None


def formula(name: str, text: str) -> sp.Expr:
    """Every name but pi and the functions is a real symbol. `name` is for messages."""
    return _read(name, lambda: value(_without_remainder(_parse(text))))


def condition(name: str, text: str) -> Boolean:
    return _read(name, lambda: truth(_without_remainder(_parse(text, is_condition=True))))


def read_claim(name: str, text: str, known: Collection[str] = ()) -> Reading:
    """A formula that may end in a remainder, such as + o(1/D).

    `known` holds the symbols of the model and task. In LaTeX they settle what `e` is, and that `a(2b)` is a product.
    """
    return _read(name, lambda: remainders.split(value(_parse(text, known))))
