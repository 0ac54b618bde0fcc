"""Parse a plain formula, in which every product has its *."""

import sympy as sp

from theory.inputs import arithmetic, remainders
from theory.inputs.arithmetic import RELATIONS, Node, number, power, symbol, truth, value
from theory.inputs.tokens import Token, tokens
from theory.models import values

_BINDING = {"or": 1, "and": 2, **dict.fromkeys(RELATIONS, 3), "+": 4, "-": 4, "*": 5, "/": 5, "^": 7}
_SIGN = 6  # −a^2 is −(a^2)


def _unexpected(token: Token, wanted: str) -> ValueError:
    found = f"{values.shown(token.text)} at character {token.place}" if token.text else "the end"
    hint = "; decimals take a point" if token.text == "," else ""
    return ValueError(f"expected {wanted}, but found {found}{hint}")


def _close(stack: list[Token]) -> None:
    if stack[-1].text != ")":
        raise _unexpected(stack[-1], "an operator such as * or a closing bracket")
    stack.pop()


def _closed(stack: list[Token], depth: int) -> Node:
    inner = _expression(stack, 0, depth + 1)
    _close(stack)
    return inner


def _operand(stack: list[Token], depth: int) -> Node:
    token = stack.pop()
    if token.kind == "number":
        return number(token.text)
    if token.text == "(":
        return _closed(stack, depth)
    if token.text in ("+", "-", "√"):
        inner = value(_expression(stack, _SIGN, depth + 1))
        return sp.sqrt(inner) if token.text == "√" else -inner if token.text == "-" else inner
    if token.kind != "name":
        raise _unexpected(token, "a number, a name or an opening bracket")
    if stack[-1].text != "(":
        return symbol(token.text)
    stack.pop()
    return _call(token, stack, depth)


def _call(name: Token, stack: list[Token], depth: int) -> sp.Expr:
    if name.text in ("o", "O"):
        return remainders.term(name.text == "O", value(_closed(stack, depth)), name.place)
    if name.text in arithmetic.MATRIX_FUNCTIONS:
        raise arithmetic.needs_matrices(name.text)
    if name.text not in arithmetic.FUNCTIONS:
        raise ValueError(f"{values.unknown('function', name.text, arithmetic.FUNCTIONS)} (a product needs *)")
    arguments = [value(_expression(stack, 0, depth + 1))]
    while name.text in arithmetic.EXTREMES and stack[-1].text == ",":
        stack.pop()
        arguments.append(value(_expression(stack, 0, depth + 1)))
    _close(stack)
    return arithmetic.call(name.text, arguments)


def _expression(stack: list[Token], tighter_than: int, depth: int) -> Node:
    """By precedence climbing. The stack has the next token last."""
    arithmetic.check_depth(depth)
    left, compared = _operand(stack, depth), None
    while stack[-1].kind == "operator" and _BINDING.get(name := stack[-1].text, 0) > tighter_than:
        stack.pop()
        right = _expression(stack, _BINDING[name] - (name == "^"), depth + 1)
        if name in ("and", "or"):
            left = (sp.And if name == "and" else sp.Or)(truth(left), truth(right))
        elif name in RELATIONS:  # 0 < c < 1 is two comparisons
            relation = RELATIONS[name](value(left if compared is None else compared), value(right))
            left, compared = relation if compared is None else left & relation, right
        elif name == "^":
            left = power(value(left), value(right))
        elif name in "+-":
            left = value(left) + (value(right) if name == "+" else -value(right))
        else:
            left = value(left) * value(right) if name == "*" else arithmetic.divide(left, right)
    return left


def parse(text: str) -> Node:
    stack = tokens(text)[::-1]
    node = _expression(stack, 0, 0)
    if stack[-1].kind != "end":
        raise _unexpected(stack[-1], "an operator such as *")
    return node
