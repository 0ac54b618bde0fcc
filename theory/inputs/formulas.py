"""Parse formulas and conditions without `eval`, and within limits that keep SymPy quick."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory import symbols
from theory.deadline import within
from theory.inputs.tokens import Token, tokens
from theory.models import values

MAX_DEPTH = 40
MAX_EXPONENT = 1000
MAX_DIGITS = 300
_MAX_ROOT = 10**4
_MAX_BITS = 4000
_SECONDS = 5

_FUNCTIONS = {"sqrt": sp.sqrt, "exp": sp.exp, "log": sp.log, "ln": sp.log, "abs": sp.Abs}
_NAMES = {"pi": sp.pi, "d": symbols.d, "D": symbols.D}
_RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "==": sp.Eq, "!=": sp.Ne}
_BINDING = {"or": 1, "and": 2, **dict.fromkeys(_RELATIONS, 3), "+": 4, "-": 4, "*": 5, "/": 5, "^": 7}
_SIGN = 6  # −a^2 is −(a^2)


def _bits(number: sp.Rational) -> int:
    return max(abs(number.p).bit_length(), number.q.bit_length())


def _check_exponent(exponent: sp.Expr) -> None:
    if exponent.has(sp.exp) or any(not x.exp.is_Rational for x in exponent.atoms(sp.Pow)):
        raise ValueError("an exponent may not hold another exponential")
    if any(abs(x) > MAX_EXPONENT or x.q > _MAX_ROOT for x in exponent.atoms(sp.Rational)):
        raise ValueError(f"exponents may be up to {MAX_EXPONENT:,}, with denominators up to {_MAX_ROOT:,}")


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    _check_exponent(exponent)
    size = max(map(_bits, base.atoms(sp.Rational)), default=0)
    if size * max((abs(x.p) for x in exponent.atoms(sp.Rational)), default=1) > 25 * _MAX_BITS:
        raise ValueError("a power in it is too large")
    result = base**exponent
    for power in result.atoms(sp.Pow, sp.exp):  # SymPy multiplies nested exponents
        _check_exponent(power.exp)
    return result


def _number(text: str) -> sp.Rational:
    if len(text) > MAX_DIGITS or abs(int(text.lower().partition("e")[2] or 0)) > MAX_DIGITS:
        raise ValueError(f"numbers may have up to {MAX_DIGITS} digits")
    return sp.Rational(Fraction(Decimal(text)))


def _value(node: Any) -> sp.Expr:
    if not isinstance(node, sp.Expr):
        raise ValueError("a comparison stands where a number belongs")
    if node.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I) or (node.is_number and node.is_real is False):
        raise ValueError("it divides by zero, or is not a real number")
    if any(_bits(x) > _MAX_BITS for x in node.atoms(sp.Rational)):
        raise ValueError("a number in it is too large")
    return node


def _truth(node: Any) -> Boolean:
    if isinstance(node, sp.Expr):
        raise ValueError("a condition needs a comparison, such as v^2 > 2")
    return node


def _unexpected(token: Token, wanted: str) -> ValueError:
    found = f"{values.shown(token.text)} at character {token.place}" if token.text else "the end"
    return ValueError(f"expected {wanted}, but found {found}")


def _closed(stack: list[Token], depth: int) -> Any:
    inner = _expression(stack, 0, depth + 1)
    if stack[-1].text != ")":
        raise _unexpected(stack[-1], "an operator such as * or a closing bracket")
    stack.pop()
    return inner


def _operand(stack: list[Token], depth: int) -> Any:
    token = stack.pop()
    if token.kind == "number":
        return _number(token.text)
    if token.text == "(":
        return _closed(stack, depth)
    if token.text in ("+", "-", "√"):
        inner = _value(_expression(stack, _SIGN, depth + 1))
        return sp.sqrt(inner) if token.text == "√" else -inner if token.text == "-" else inner
    if token.kind != "name":
        raise _unexpected(token, "a number, a name or an opening bracket")
    if stack[-1].text != "(":
        return _NAMES.get(token.text, sp.Symbol(token.text, real=True))
    if token.text not in _FUNCTIONS:
        raise ValueError(f"{values.unknown('function', token.text, _FUNCTIONS)} (a product needs *)")
    stack.pop()
    argument = _value(_closed(stack, depth))
    return _power(sp.E, argument) if token.text == "exp" else _FUNCTIONS[token.text](argument)


def _expression(stack: list[Token], tighter_than: int, depth: int) -> Any:
    """By precedence climbing. The stack has the next token last."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    left, compared = _operand(stack, depth), None
    while stack[-1].kind == "operator" and _BINDING.get(name := stack[-1].text, 0) > tighter_than:
        stack.pop()
        right = _expression(stack, _BINDING[name] - (name == "^"), depth + 1)
        if name in ("and", "or"):
            left = (sp.And if name == "and" else sp.Or)(_truth(left), _truth(right))
        elif name in _RELATIONS:  # 0 < c < 1 is two comparisons
            relation = _RELATIONS[name](_value(left if compared is None else compared), _value(right))
            left, compared = relation if compared is None else left & relation, right
        elif name == "^":
            left = _power(_value(left), _value(right))
        elif name in "+-":
            left = _value(left) + (_value(right) if name == "+" else -_value(right))
        else:
            left = _value(left) * (_value(right) if name == "*" else _value(1 / _value(right)))
    return left


def _parse(name: str, text: str, checked: Any) -> Any:
    def whole() -> Any:
        stack = tokens(text)[::-1]
        node = _expression(stack, 0, 0)
        if stack[-1].kind != "end":
            raise _unexpected(stack[-1], "an operator such as *")
        return checked(node)

    try:
        return within(_SECONDS, whole)
    except (ValueError, TimeoutError) as error:
        raise ValueError(f"cannot read {name}: {error}") from None
    except (TypeError, OverflowError):  # from comparing what is not real, or is beyond any float
        raise ValueError(f"cannot read {name}: a value in it is not a real number of usable size") from None


def formula(name: str, text: str) -> sp.Expr:
    """Every name but pi and the functions is a real symbol. `name` is for messages."""
    return _parse(name, text, _value)


def condition(name: str, text: str) -> Boolean:
    return _parse(name, text, _truth)


@dataclass(frozen=True)
class Remainder:
    """O(rate) if big, and else o(rate)."""

    big: bool
    rate: sp.Expr


@dataclass(frozen=True)
class Reading:
    expr: sp.Expr
    remainder: Remainder | None


def read_claim(name: str, text: str, known: Collection[str] = ()) -> Reading:
    """A formula that may end in a remainder, such as + o(1/D)."""
    match = re.fullmatch(r"(?:(.*)\+)?\s*([oO])\((.*)\)\s*", text, re.DOTALL)
    if match is None:
        return Reading(formula(name, text), None)
    return Reading(formula(name, match[1] or "0"), Remainder(match[2] == "O", formula(name, match[3])))
