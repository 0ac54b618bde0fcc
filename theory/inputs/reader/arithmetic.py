"""The operations that formulas may use, within limits that keep SymPy quick."""

from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.models.errors import BadInput, comparing

Node: TypeAlias = sp.Expr | Boolean

MAX_EXPONENT = 1000
MAX_DIGITS = 300
_MAX_ROOT = 10**4
_MAX_BITS = 4000

_EXPONENTIAL = (sp.sinh, sp.cosh, sp.sech, sp.csch)
_INVERSES = {"sinh": sp.asinh, "cosh": sp.acosh, "tanh": sp.atanh}
EXTREMES = {"min": sp.Min, "max": sp.Max}
FUNCTIONS = {"exp": sp.exp, "log": sp.log, "ln": sp.log, "abs": sp.Abs, **EXTREMES}
FUNCTIONS |= {
    function.__name__: function for function in (*_EXPONENTIAL, sp.tanh, sp.coth, sp.erf, sp.sin, sp.cos, sp.sign)
}
FUNCTIONS |= {"relu": lambda x: sp.Max(x, 0), "sgn": sp.sign}
FUNCTIONS |= {prefix + name: inverse for name, inverse in _INVERSES.items() for prefix in ("a", "ar", "arc")}
MATRIX_FUNCTIONS = ("tr", "Tr", "trace", "det")
RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "==": sp.Eq, "!=": sp.Ne}


def _bits(x: sp.Rational) -> int:
    return max(abs(x.p).bit_length(), x.q.bit_length())


def check_exponent(exponent: sp.Expr) -> None:
    if exponent.has(sp.exp, *_EXPONENTIAL) or any(not x.exp.is_Rational for x in exponent.atoms(sp.Pow)):
        raise BadInput("an exponent may not hold another exponential")
    if any(abs(x) > MAX_EXPONENT or x.q > _MAX_ROOT for x in exponent.atoms(sp.Rational)):
        raise BadInput(f"exponents may be up to {MAX_EXPONENT:,}, with denominators up to {_MAX_ROOT:,}")


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    check_exponent(exponent)
    size = max(map(_bits, base.atoms(sp.Rational)), default=0)
    if size * max((abs(x.p) for x in exponent.atoms(sp.Rational)), default=1) > 25 * _MAX_BITS:
        raise BadInput("a power in it is too large")
    result = base**exponent
    for part in result.atoms(sp.Pow, sp.MatPow, sp.exp):  # SymPy multiplies nested exponents
        check_exponent(part.exp)
    return result


def number(text: str) -> sp.Rational:
    if len(text) > MAX_DIGITS or abs(int(text.lower().partition("e")[2] or 0)) > MAX_DIGITS:
        raise BadInput(f"numbers may have up to {MAX_DIGITS} digits")
    return sp.Rational(Fraction(Decimal(text)))


def operand(node: Node) -> sp.Expr:
    """Check that a node is a number, a vector or a matrix."""
    if not isinstance(node, sp.Expr):
        raise BadInput("a comparison stands where a number belongs")
    if node.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I) or (node.is_number and node.is_real is False):
        raise BadInput("it divides by zero, or is not a real number")
    if any(_bits(x) > _MAX_BITS for x in node.atoms(sp.Rational)):
        raise BadInput("a number in it is too large")
    return node


def shape_in_words(node: Node) -> str:
    if not isinstance(node, sp.MatrixExpr):
        return "a number"
    return "a matrix" if node.rows == node.cols else "a vector" if node.cols == 1 else "a transposed vector"


def value(node: Node) -> sp.Expr:
    """Return a node as a number, which may hold symbols."""
    if not isinstance(node, sp.MatrixExpr):
        return operand(node)
    if node.shape == (1, 1):  # as all are when d is 1
        return sp.Trace(operand(node))
    raise BadInput(
        f"{shape_in_words(node)} stands where a number belongs; take a trace, a determinant, a norm or an inner product"
    )


def truth(node: Node) -> Boolean:
    if isinstance(node, sp.Expr):
        raise BadInput("a condition needs a comparison, such as v^2 > 2")
    return node


def call(name: str, arguments: list[sp.Expr]) -> sp.Expr:
    if name in EXTREMES and len(arguments) < 2:
        raise BadInput(f"{name} takes two or more values, with commas between them")
    if name in EXTREMES:
        with comparing():
            return EXTREMES[name](*arguments)
    if name == "exp":
        return power(sp.E, *arguments)
    if FUNCTIONS[name] in _EXPONENTIAL:
        check_exponent(*arguments)
    return FUNCTIONS[name](*arguments)


def needs_matrices(what: str) -> BadInput:
    return BadInput(
        f"{what} needs vectors or matrices, but has only scalars; declare them, under [matrices] in a file "
        "or as sp.MatrixSymbol in the model or task, or write it out in scalars"
    )
