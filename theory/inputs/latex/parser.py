"""Parse LaTeX by recursive descent."""

import sympy as sp

from theory.inputs import arithmetic, matrices, remainders
from theory.inputs.arithmetic import EXTREMES, RELATIONS, Node, operand, truth, value
from theory.inputs.latex import ambiguities, equations, macros, matrix_marks, names
from theory.inputs.latex.cursor import Cursor
from theory.inputs.latex.matrix_marks import power, with_primes
from theory.inputs.latex.tokens import CLOSING, Token, tokens
from theory.inputs.matrices import Scope, divide
from theory.models.errors import BadInput

_BARS = ("|", "‖")
_BRACKETS = ("(", "[", "\\{")


def parse(text: str, scope: Scope, *, is_condition: bool) -> Node:
    macros.check_backslashes(text, "latex")
    found, known = tokens(text), {*scope.known, *scope.matrices}
    if scope.matrices:
        found = matrix_marks.with_matrix_tokens(found, text, scope)
    found = equations.without_numbers(found, known)
    if not is_condition:
        found = equations.right_side(found, text, known)
    cursor = Cursor(text, [*found, Token("end", "", len(text), len(text))], scope)
    ambiguities.check_numbers(cursor)
    node = _either(cursor)
    if cursor.peek().kind != "end":
        raise cursor.unexpected("an operator")
    return node


def _either(cursor: Cursor) -> Node:
    node = _both(cursor)
    while cursor.skip("or"):
        node = sp.Or(truth(node), truth(_both(cursor)))
    return node


def _both(cursor: Cursor) -> Node:
    node = _comparison(cursor)
    while cursor.skip("and"):
        node = sp.And(truth(node), truth(_comparison(cursor)))
    return node


def _comparison(cursor: Cursor) -> Node:
    left, relations = _sum(cursor), []
    while sign := cursor.skip(*RELATIONS):  # 0 < c < 1 is two comparisons
        right = _sum(cursor)
        relations.append(RELATIONS[sign](value(left), value(right)))
        left = right
    return sp.And(*relations) if relations else left


def _sum(cursor: Cursor) -> Node:
    terms = [_term(cursor)]
    while sign := cursor.skip("+", "-"):
        if sign == cursor.peek().sign == "-" and cursor.peek().apart:
            cursor.take()
            raise cursor.ambiguous(cursor.at - 2, "one minus, repeated on the new line,", "two", "keep one sign")
        term = operand(_term(cursor))
        terms.append(term if sign == "+" else -term)
    return terms[0] if len(terms) == 1 else matrices.add(*terms)


def _starts_factor(cursor: Cursor) -> bool:
    token = cursor.peek()
    if token.sign in _BARS:
        return token.sign != cursor.open_bar
    return token.kind in (*names.KINDS, "number", "function", "order") or token.sign in (*CLOSING, "frac", "sqrt")


def _term(cursor: Cursor) -> Node:
    start = left = cursor.at
    node = _factor(cursor)
    while (sign := cursor.skip("*", "/")) or _starts_factor(cursor):
        right = cursor.at
        factor = _factor(cursor)
        if not sign:
            ambiguities.check_product(cursor, left, right)
        node, left = divide(node, factor) if sign == "/" else matrices.multiply(node, factor), right
    cursor.last_term = range(start, cursor.at)
    return node


def _factor(cursor: Cursor) -> Node:
    arithmetic.check_depth(cursor.depth)
    cursor.depth += 1
    start, token = cursor.at, cursor.peek()
    if sign := cursor.skip("+", "-"):
        node = operand(_factor(cursor)) * (1 if sign == "+" else -1)
    elif _starts_remainder(cursor):
        node = _remainder(cursor)
    elif token.kind in names.KINDS:
        node = _symbol(cursor)
    else:
        node = _function(cursor) if token.kind == "function" else _atom(cursor)
        node = with_primes(cursor, node)
        if cursor.skip("^"):
            node = power(node, _exponent(cursor))
    cursor.depth -= 1
    cursor.last_factor = range(start + bool(sign), cursor.at)
    return node


def _enclosed(cursor: Cursor, several: bool = False) -> list[Node]:
    """What stands between the next bracket and its partner."""
    opening, outer_bar = cursor.take().text, cursor.open_bar
    cursor.open_bar = opening if opening in _BARS else ""
    nodes = [_either(cursor)]
    while several and cursor.skip(","):
        nodes.append(_either(cursor))
    cursor.expect(CLOSING.get(opening, opening))
    cursor.open_bar = outer_bar
    return nodes


def _argument(cursor: Cursor) -> sp.Expr:
    """Of a fraction, a root or a power: a group in braces, or else one character."""
    cursor.split_digit()
    token = cursor.peek()
    if token.sign == "{":
        return operand(_enclosed(cursor)[0])
    if token.kind == "name":
        return names.meaning(cursor, cursor.at, cursor.take().text, None)
    if token.text.isdigit() and token.kind == "number":
        return arithmetic.number(cursor.take().text)
    if token.sign == "frac" and cursor.peek(-1).sign in ("^", "sqrt"):  # x^\frac12
        return _fraction(cursor)
    raise cursor.unexpected("one letter, one digit or a group in braces")


def _exponent(cursor: Cursor) -> sp.Expr:
    if (transpose := matrix_marks.take_transpose(cursor)) is not None:
        return transpose
    ambiguities.check_superscript(cursor)
    return value(_argument(cursor))


def _symbol(cursor: Cursor) -> Node:
    """With its subscript and its power, in either order."""
    start, name = cursor.at, ambiguities.take_name(cursor)
    exponent = _exponent(cursor) if cursor.skip("^") else None
    if cursor.skip("_"):
        name += "_" + names.take_subscript(cursor)
    if exponent is None and cursor.skip("^"):
        exponent = _exponent(cursor)
    base = names.meaning(cursor, start, name, exponent)
    if base != sp.E and not (matrices.is_matrix(base) and exponent is not None):
        ambiguities.check_call(cursor, start, name)
    return power(base if exponent is not None else with_primes(cursor, base), exponent)


def _starts_remainder(cursor: Cursor) -> bool:
    letter, after = ambiguities.adjoining_letters(cursor), cursor.peek(1)
    is_applied = after.sign in (*_BRACKETS, "{", "frac", "sqrt") or after.kind == "function"
    return cursor.peek().kind == "order" or (letter in ("o", "O") and is_applied)


def _remainder(cursor: Cursor) -> sp.Expr:
    start, token = cursor.at, cursor.take()
    if cursor.peek().sign not in _BRACKETS:
        raise cursor.unexpected("the remainder's rate in brackets")
    rate = value(_enclosed(cursor)[0])
    if token.kind == "name" and token.text in cursor.known:
        raise cursor.ambiguous(start, "a remainder", "a product", "rename the symbol, or put \\cdot after it")
    return remainders.term(token.text != "o", rate, token.start)


def _function(cursor: Cursor) -> Node:
    start, name = cursor.at, cursor.take().text
    exponent = _exponent(cursor) if cursor.skip("^") else None
    base = None
    if name == "log" and cursor.skip("_"):
        ambiguities.check_script(cursor)
        base = value(_argument(cursor))
    if exponent is None and cursor.skip("^"):
        exponent = _exponent(cursor)
    if exponent == -1:
        raise cursor.ambiguous(start, "the inverse function", "the reciprocal", "name the inverse, or use \\frac")
    if name in EXTREMES and cursor.peek().sign not in _BRACKETS:
        raise cursor.unexpected(f"the values of \\{name} in brackets, as in \\{name}\\{{a, b\\}}")
    arguments = _enclosed(cursor, several=True) if name in EXTREMES else [_function_argument(cursor, start)]
    if name in matrices.FUNCTIONS:
        return power(matrices.call(name, arguments[0]), exponent)
    result = value(arithmetic.call(name, [value(x) for x in arguments]))
    result = result if base is None else divide(result, sp.log(base))
    return power(result, exponent)


def _function_argument(cursor: Cursor, start: int) -> Node:
    first, head = cursor.at, cursor.source(start)
    if cursor.peek().sign in (*_BRACKETS, "{"):
        as_sympy_prints = cursor.peek().sign == "{" and cursor.peek(1).sign == "("  # \log{\left(x \right)}^{2}
        argument = _enclosed(cursor)[0]
        if cursor.peek().sign == "^" and cursor.tokens[start].text in matrices.FUNCTIONS:
            matrix_marks.check_power_of_trace(cursor, start, first)
        elif cursor.peek().sign == "^" and not as_sympy_prints:
            cursor.take()
            _exponent(cursor)
            remedy = f"write it as {head}^2(x) or as {head}(x^2)"
            raise cursor.ambiguous(start, "a power of the function", "a power of its argument", remedy)
        return argument
    argument, after = _factor(cursor), cursor.at
    if cursor.skip("/") or (_starts_factor(cursor) and cursor.peek().kind != "function"):
        _factor(cursor)
        inside, rest = cursor.source(first, after), cursor.source(after)
        raise cursor.ambiguous(start, f"{head}({inside} {rest})", f"{head}({inside}) {rest}")
    return argument


def _fraction(cursor: Cursor) -> sp.Expr:
    start = cursor.at
    cursor.take()
    top, below = _argument(cursor), cursor.at
    bottom = _argument(cursor)
    ambiguities.check_derivative(cursor, start, below)
    return divide(top, bottom)


def _root(cursor: Cursor) -> sp.Expr:
    cursor.take()
    degree = value(_enclosed(cursor)[0]) if cursor.peek().sign == "[" else sp.Integer(2)
    radicand = _argument(cursor)
    sign = -1 if degree.is_odd and radicand.is_negative else 1  # SymPy's cube root of −8 is not real
    return sign * matrices.power(sign * radicand, divide(sp.S.One, degree))


def _bars(cursor: Cursor) -> Node:
    """An absolute value, a norm or a determinant."""
    start, bar = cursor.at, cursor.peek().text
    inner = operand(_enclosed(cursor)[0])
    if bar in _BARS and _starts_factor(cursor) and cursor.peek().sign != bar:
        cursor.bar_may_have_opened = True
    if not matrices.is_matrix(inner):
        if bar.endswith("‖") and cursor.skip("_") and not names.take_subscript(cursor).isdigit():
            raise arithmetic.needs_matrices(f"the norm {cursor.source(start)}")
        return sp.Abs(inner)
    if bar.endswith("|") and matrices.is_square(inner):
        matrix_marks.check_single_bars(cursor, start)
        return matrices.call("det", inner)
    exponent = _exponent(cursor) if cursor.skip("^") else None
    subscript = (matrix_marks.take_norm_label(cursor, inner) or _argument(cursor)) if cursor.skip("_") else ""
    if exponent is not None and cursor.peek().sign == "^":
        raise cursor.unexpected("only one power of the norm")
    return power(matrices.norm(inner, subscript), exponent)


def _inner_product(cursor: Cursor) -> sp.Expr:
    start, sides = cursor.at, _enclosed(cursor, several=True)
    if len(sides) != 2:
        raise BadInput(f"{cursor.source(start)} needs two vectors, with a comma between them")
    return matrices.inner_product(*sides)


def _group(cursor: Cursor) -> Node:
    """Braces do not print, so they may not be all that holds a sum or a product together."""
    start, before = cursor.at, cursor.peek(-1)
    node = _enclosed(cursor)[0]
    inside, after = range(start + 1, cursor.at - 1), cursor.peek()
    is_alone = before.sign in (*CLOSING, *RELATIONS, "+") or before.kind == "end"
    is_alone &= after.sign in (*CLOSING.values(), *RELATIONS, "+", "-") or after.kind == "end"
    is_product = cursor.last_term == inside and cursor.tokens[start + 1].sign not in ("+", "-")
    if not (is_alone or cursor.last_factor == inside or (is_product and before.sign != "/" and after.sign != "^")):
        held = cursor.source(start + 1, cursor.at - 1)
        raise cursor.ambiguous(start, f"({held})", f"{held} without brackets, as it prints")
    return node


def _atom(cursor: Cursor) -> Node:
    token = cursor.peek()
    if token.kind == "number":
        return arithmetic.number(cursor.take().text)
    if token.sign in _BRACKETS:
        return _enclosed(cursor)[0]
    if token.sign in (*_BARS, "left|", "left‖"):
        return _bars(cursor)
    rule = {"frac": _fraction, "sqrt": _root, "{": _group, "⟨": _inner_product}.get(token.sign)
    if rule is None:
        raise cursor.unexpected("a number, a name or an opening bracket")
    return rule(cursor)
