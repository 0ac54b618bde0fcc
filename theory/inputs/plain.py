"""Parse a plain formula, in which every product has its *."""

import re
from dataclasses import replace

import sympy as sp

from theory.inputs import arithmetic, matrices, remainders
from theory.inputs.arithmetic import RELATIONS, Node, number, operand, truth, value
from theory.inputs.matrices import Scope
from theory.inputs.tokens import Token, tokens
from theory.models import values
from theory.models.errors import BadInput

_BINDING = {"or": 1, "and": 2, **dict.fromkeys(RELATIONS, 3), "+": 4, "-": 4, "*": 5, "/": 5, "^": 7}
_SIGN = 6  # −a^2 is −(a^2)
_TRANSPOSES = ("^T", "^-T", "^(T)", "^(-T)")  # each character is a token


def _unexpected(token: Token, wanted: str) -> BadInput:
    found = f"{values.shown(token.text)} at character {token.place}" if token.text else "the end"
    hint = "; decimals take a point" if token.text == "," else ""
    return BadInput(f"expected {wanted}, but found {found}{hint}")


def _close(stack: list[Token], bracket: str = ")") -> None:
    if stack[-1].text != bracket:
        raise _unexpected(stack[-1], "an operator such as * or a closing bracket")
    stack.pop()


def _skip(stack: list[Token], *texts: str) -> bool:
    """Pass the next tokens if they are these."""
    if tuple(x.text for x in stack[: -len(texts) - 1 : -1]) != texts:
        return False
    del stack[-len(texts) :]
    return True


def _closed(stack: list[Token], scope: Scope, depth: int, bracket: str = ")") -> Node:
    inner = _expression(stack, scope, 0, depth + 1)
    _close(stack, bracket)
    return inner


def _atom(stack: list[Token], scope: Scope, depth: int) -> Node:
    token = stack.pop()
    if token.kind == "number":
        return number(token.text)
    if token.text == "(":
        return _closed(stack, scope, depth)
    if token.text == "‖":
        return _norm(stack, scope, depth)
    if token.text == "⟨":
        return matrices.inner_product(_closed(stack, scope, depth, ","), _closed(stack, scope, depth, "⟩"))
    if token.text in ("+", "-", "√"):
        inner = operand(_expression(stack, scope, _SIGN, depth + 1))
        return _root(inner) if token.text == "√" else -inner if token.text == "-" else inner
    if token.kind != "name":
        raise _unexpected(token, "a number, a name or an opening bracket")
    return _call(token, stack, scope, depth) if _skip(stack, "(") else scope.lookup(token.text)


def _root(node: sp.Expr) -> sp.Expr:
    return matrices.power(node, sp.S.Half) if matrices.is_matrix(node) else sp.sqrt(node)


def _norm(stack: list[Token], scope: Scope, depth: int) -> sp.Expr:
    """After the opening bars. A power may stand before the subscript, as in ‖w‖²_A."""
    inner, exponent = _closed(stack, scope, depth, "‖"), sp.S.One
    if stack[-1].text == "^" and any(x.kind == "number" and "_" in x.text for x in stack[-3:]):  # 2_2 is 22
        raise BadInput("a power and a subscript of a norm run together; put the subscript first, as in ||b||_2^2")
    if [x.text for x in stack[-3:][::2]] == ["_", "^"] and stack[-2].kind == "number":
        stack.pop()
        exponent = number(stack.pop().text)
    if not _skip(stack, "_"):
        return matrices.norm(inner) if matrices.is_matrix(inner) else sp.Abs(value(inner))
    is_weight = stack[-1].text == "(" or (matrices.is_vector(inner) and scope.matrix(stack[-1].text) is not None)
    if not is_weight and stack[-1].kind not in ("name", "number"):
        raise _unexpected(stack[-1], "the subscript of the norm")
    subscript = operand(_atom(stack, scope, depth + 1)) if is_weight else stack.pop().text
    return matrices.power(matrices.norm(inner, subscript), exponent)


def _operand(stack: list[Token], scope: Scope, depth: int) -> Node:
    """With its transposes."""
    node = _atom(stack, scope, depth)
    while True:
        is_t_a_symbol = "T" in scope.known
        takes_t = matrices.is_matrix(node) or (matrices.holds_inner_product(node) and not is_t_a_symbol)
        if stack[-1].kind == "transpose":
            node = matrices.transpose(node, inverted=stack.pop().text == "⁻ᵀ")
        elif takes_t and (mark := next((x for x in _TRANSPOSES if _skip(stack, *x)), "")):
            if is_t_a_symbol and not matrices.is_vector(node):
                raise matrices.ambiguous_t()
            node = matrices.transpose(node, inverted="-" in mark)
        else:
            return node


def _call(name: Token, stack: list[Token], scope: Scope, depth: int) -> sp.Expr:
    if name.text in ("o", "O"):
        return remainders.term(name.text == "O", value(_closed(stack, scope, depth)), name.place)
    if name.text in arithmetic.MATRIX_FUNCTIONS and not scope.matrices:
        raise arithmetic.needs_matrices(name.text)
    if name.text in matrices.FUNCTIONS:
        return matrices.call(name.text, _closed(stack, scope, depth))
    if name.text == "sqrt":
        return _root(operand(_closed(stack, scope, depth)))
    if name.text not in arithmetic.FUNCTIONS:
        functions = [*arithmetic.FUNCTIONS, *(matrices.FUNCTIONS if scope.matrices else ())]
        raise BadInput(f"{values.unknown('function', name.text, functions)} (a product needs *)")
    arguments = [value(_expression(stack, scope, 0, depth + 1))]
    while name.text in arithmetic.EXTREMES and _skip(stack, ","):
        arguments.append(value(_expression(stack, scope, 0, depth + 1)))
    _close(stack)
    return arithmetic.call(name.text, arguments)


def _expression(stack: list[Token], scope: Scope, tighter_than: int, depth: int) -> Node:
    """By precedence climbing. The stack has the next token last."""
    arithmetic.check_depth(depth)
    left, compared = _operand(stack, scope, depth), None
    while stack[-1].kind == "operator" and _BINDING.get(name := stack[-1].text, 0) > tighter_than:
        stack.pop()
        right = _expression(stack, scope, _BINDING[name] - (name == "^"), depth + 1)
        if name in ("and", "or"):
            left = (sp.And if name == "and" else sp.Or)(truth(left), truth(right))
        elif name in RELATIONS:  # 0 < c < 1 is two comparisons
            relation = RELATIONS[name](value(left if compared is None else compared), value(right))
            left, compared = relation if compared is None else left & relation, right
        elif name == "^":
            left = matrices.power(left, right)
        elif name in "+-":
            left = matrices.add(left, right if name == "+" else -operand(right))
        else:
            left = matrices.multiply(left, right) if name == "*" else matrices.divide(left, right)
    return left


def parse(text: str, scope: Scope) -> Node:
    found = tokens(text)
    # A T that stands anywhere but in a superscript is a symbol.
    if "T" not in scope.matrices and " T " in re.sub(r"\^ (\( )?(- )?T ", "", f" {' '.join(x.text for x in found)}"):
        scope = replace(scope, known={*scope.known, "T"})
    stack = found[::-1]
    node = _expression(stack, scope, 0, 0)
    if stack[-1].kind != "end":
        raise _unexpected(stack[-1], "an operator such as *")
    return node
