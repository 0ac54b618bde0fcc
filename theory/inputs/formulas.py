"""Read formulas and conditions, plain or in LaTeX, without `eval`."""

from collections.abc import Callable, Collection
from types import MappingProxyType
from typing import TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.inputs import plain, remainders
from theory.inputs.arithmetic import Node, operand, truth, value
from theory.inputs.latex import macros, parser
from theory.inputs.matrices import Matrices, Scope
from theory.inputs.remainders import Reading, Remainder
from theory.models.errors import BadInput
from theory.plumbing.steps import TooManySteps, within

__all__ = ["Reading", "Remainder", "condition", "formula", "operator", "read_claim"]

Result = TypeVar("Result")

MAX_LENGTH = 10_000
NO_MATRICES: Matrices = MappingProxyType({})
MAX_STEPS = 10**7  # function calls, which take a few seconds


def _parse(text: str, scope: Scope, *, is_condition: bool = False) -> Node:
    if len(text) > MAX_LENGTH:
        raise BadInput(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    if any(sign in text for sign in "\\{$"):
        return parser.parse(text, scope, is_condition=is_condition)
    try:
        node = plain.parse(text, scope)
    except BadInput:
        macros.check_backslashes(text, "bad plain")
        raise
    macros.check_backslashes(text, "good plain")
    return node


def _without_remainder(node: Node) -> Node:
    if remainders.occurs_in(node):
        raise BadInput("a remainder such as o(1/D) belongs only in the formula of a claim; leave it out here")
    return node


def _read(name: str, job: Callable[[], Result]) -> Result:
    try:
        return within(MAX_STEPS, job)
    except (BadInput, TooManySteps) as error:
        raise BadInput(f"cannot read {name}: {error}") from None
    except (TypeError, OverflowError):  # from comparing what is not real, or is beyond any float
        raise BadInput(f"cannot read {name}: a value in it is not a real number of usable size") from None


def formula(name: str, text: str, matrices: Matrices = NO_MATRICES) -> sp.Expr:
    """Every name but pi, the functions and those of `matrices` is a real symbol. `name` is for messages.

    The value is a number, in which matrices stand only inside `sp.Trace` and `sp.Determinant`.
    """
    return _read(name, lambda: value(_without_remainder(_parse(text, Scope((), matrices)))))


def operator(name: str, text: str, matrices: Matrices) -> sp.Expr:
    """A formula whose value may also be a vector or a matrix."""
    return _read(name, lambda: operand(_without_remainder(_parse(text, Scope((), matrices)))))


def condition(name: str, text: str, matrices: Matrices = NO_MATRICES) -> Boolean:
    return _read(name, lambda: truth(_without_remainder(_parse(text, Scope((), matrices), is_condition=True))))


def read_claim(name: str, text: str, known: Collection[str] = (), matrices: Matrices = NO_MATRICES) -> Reading:
    """A formula that may end in a remainder, such as + o(1/D).

    `known` holds the symbols of the model and task. In LaTeX they settle what `e` is, and that `a(2b)` is a product.
    Beside `matrices`, they also settle whether `I` is the identity and `^T` a transpose.
    """
    return _read(name, lambda: remainders.split(value(_parse(text, Scope(known, matrices)))))
