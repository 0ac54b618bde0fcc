"""The o(…) and O(…) terms of a claim."""

from dataclasses import dataclass
from functools import reduce

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.models.errors import BadInput

_Term = sp.Function("remainder", real=True)


@dataclass(frozen=True)
class Remainder:
    """O(rate) if `big`, and else o(rate)."""

    big: bool
    rate: sp.Expr

    def __str__(self) -> str:
        return f"{'O' if self.big else 'o'}({self.rate})"


@dataclass(frozen=True)
class Reading:
    """A claim's formula, and apart from it the remainder, if it states one."""

    expr: sp.Expr
    remainder: Remainder | None
    conditions: Boolean = sp.true  # under which the parts that cancelled are defined
    left_side: str = ""  # the name of the loss, if one was given
    is_excess: bool = False  # whether that names the excess risk


def term(big: bool, rate: sp.Expr, place: int) -> sp.Expr:
    """Stands for a remainder while parsing. Its place in the text keeps o(1) − o(1) from cancelling."""
    if rate.is_zero or rate.has(_Term):
        raise BadInput("the rate of a remainder may not be zero or hold another remainder")
    return _Term(int(big), rate, place)


def is_term(node: sp.Basic) -> bool:
    return not node.is_Matrix and node.as_coeff_Mul()[1].func == _Term


def occurs_in(node: sp.Basic) -> bool:
    return node.has(_Term)


def covers(first: Remainder, second: Remainder) -> bool:
    """Say whether the second is within the first as the sizes grow, with other symbols as constants."""
    names = first.rate.free_symbols | second.rate.free_symbols
    sizes = {x for x in names if x.name in ("d", "D", "n", "N")} or (names if len(names) == 1 else set())
    ratio, exponents = second.rate / first.rate, []
    for size in sizes:
        ratio, exponent = ratio.as_coeff_exponent(size)
        exponents.append(exponent)
    if ratio.has(*sizes) or not all(x.is_nonpositive for x in exponents) or not (sizes or ratio.is_number):
        return False
    if second.big and not first.big:  # it must then be smaller, whichever size grows
        return bool(exponents) and all(x.is_negative for x in exponents)
    return first.big != second.big or ratio.is_number or any(exponents)


def _weaker(first: Remainder, second: Remainder) -> Remainder:
    if covers(first, second):
        return first
    if covers(second, first):
        return second
    if first.big == second.big:
        return Remainder(first.big, abs(first.rate) + abs(second.rate))
    raise BadInput(f"which of {first} and {second} is weaker depends on what grows; keep one of them")


def weakest(found: list[Remainder]) -> Remainder | None:
    return reduce(_weaker, found) if found else None


def split(expr: sp.Expr) -> Reading:
    kept, found = [], []
    for part in expr.args if expr.is_Add else [expr]:
        scalar = part.as_coeff_matrices()[0] if part.is_Matrix and part.has(sp.OneMatrix) and part.is_Mul else part
        if is_term(scalar):
            unscaled = scalar.as_coeff_Mul()[1]
            found.append(Remainder(bool(unscaled.args[0]), unscaled.args[1]))
        elif part.has(_Term):
            raise BadInput("a remainder must be added to the whole formula, as in a/D + o(1/D); move it to the end")
        else:
            kept.append(part)
    return Reading(
        sp.MatAdd(*kept).doit(deep=False) if expr.is_Matrix and kept else sp.Add(*kept),
        weakest(found),
    )
