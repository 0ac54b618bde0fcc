"""Turn tokens into SymPy by recursive descent. In plain text a product has its *, and a function its brackets."""

from collections.abc import Callable

import sympy as sp

from theory.inputs.reader import ambiguities, arithmetic, matrices, remainders, scripts, statistics
from theory.inputs.reader.arithmetic import EXTREMES, RELATIONS, Node, operand, truth, value
from theory.inputs.reader.cursor import Cursor
from theory.inputs.reader.latex import CLOSING, NAMES, Token, closing, outermost
from theory.inputs.reader.matrices import reciprocal
from theory.inputs.reader.scope import Scope
from theory.inputs.reader.scripts import power
from theory.models import abstract, nodes
from theory.models.errors import BadInput

MAX_DEPTH = 40
_BARS = ("|", "‖")
_BRACKETS = ("(", "[", "\\{")
_OPENERS = (*CLOSING, "frac", "sqrt", "sum")


def parse(text: str, tokens: list[Token], scope: Scope, *, is_plain: bool) -> Node:
    cursor = Cursor(text, tokens, scope, is_plain)
    node = _either(cursor)
    if cursor.peek().kind != "end":
        raise cursor.unexpected("an operator such as *")
    return matrices.fitted(node, scope.size)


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
        is_mirror = sign == "==" and matrices.is_square(left) and right == left.T
        relations.append(
            sp.Eq(left, right, evaluate=False) if is_mirror else RELATIONS[sign](value(left), value(right))
        )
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
        return token.sign != cursor.open_bar and not cursor.is_plain
    kinds = (*NAMES, "number", "function", "order", "statistic")
    return not cursor.is_plain and (token.kind in kinds or token.sign in _OPENERS)


def _term(cursor: Cursor, first: tuple[Node, int] | None = None) -> Node:
    """Read a product. Its first factor may have been read already, and is then given with its place."""
    left = cursor.at if first is None else first[1]
    node, is_below = _factor(cursor) if first is None else first[0], False
    while (sign := cursor.skip("*", "/")) or _starts_factor(cursor):
        right = cursor.at
        factor = _factor(cursor)
        if not sign and is_below:
            is_below = not ambiguities.denominator_ends(cursor, left, right)
        elif not sign:
            ambiguities.check_product(cursor, left, right)
        is_below = sign == "/" or (is_below and not sign)
        node, left = matrices.multiply(node, cursor.note(reciprocal(factor)) if is_below else factor), right
    return node


def _factor(cursor: Cursor) -> Node:
    if cursor.depth > MAX_DEPTH:
        raise BadInput(f"it is nested more than {MAX_DEPTH} deep")
    cursor.depth += 1
    start, token = cursor.at, cursor.peek()
    if sign := cursor.skip("+", "-"):
        node = operand(_factor(cursor)) * (1 if sign == "+" else -1)
    elif _starts_remainder(cursor):
        node = _remainder(cursor)
    elif token.sign == "sum":
        node = _summation(cursor)
    elif token.kind == "statistic" or (token.text == "E" and _is_mean(cursor)):
        node = _statistic(cursor)
    elif token.kind in NAMES and not cursor.is_plain:
        node = _symbol(cursor)
    else:
        node = _raised(cursor, _function(cursor) if token.kind == "function" else _atom(cursor))
    cursor.depth -= 1
    cursor.last_factor = range(start + bool(sign), cursor.at)
    return cursor.note(node)


def _raised(cursor: Cursor, node: Node) -> Node:
    """Apply the primes and the superscript that follow. In plain text several may, as in A^-1^T."""
    while matrices.is_matrix(node) and cursor.skip("'", "′"):
        node = matrices.transpose(node)
    while cursor.skip("^"):
        if cursor.is_plain and matrices.is_matrix(node) and not scripts.peek_transpose(cursor):
            node = power(node, (-1 if cursor.skip("-") else 1) * value(_atom(cursor)))
            if cursor.peek().sign == "^" and cursor.peek(1).text not in ("T", "⊤"):
                raise cursor.unexpected("only a transpose after the power of a matrix")
        else:
            node = power(cursor.note(node), _exponent(cursor))
        if not cursor.is_plain:
            break
    return node


def _enclosed(cursor: Cursor, several: bool = False) -> list[Node]:
    """Read what stands between the next bracket and its partner."""
    opening, outer_bar = cursor.take().text, cursor.open_bar
    cursor.open_bar = opening if opening in _BARS else ""
    found = [_either(cursor)]
    while several and cursor.skip(","):
        found.append(_either(cursor))
    cursor.expect(CLOSING.get(opening, opening))
    cursor.open_bar = outer_bar
    return found


def _argument(cursor: Cursor) -> sp.Expr:
    """Read the argument of a fraction, a root or a power: a group in braces, or else one character."""
    if not cursor.is_plain:
        cursor.split_digit()
        token = cursor.peek()
        if token.sign == "{":
            return operand(_enclosed(cursor)[0])
        is_digit = token.text.isdigit() and token.kind == "number"
        if not (is_digit or token.kind in ("name", "symbol") or token.sign in ("frac", "sqrt")):  # as in x^\frac12
            raise cursor.unexpected("one letter, one digit or a group in braces")
    return operand(_atom(cursor))


def _exponent(cursor: Cursor) -> sp.Expr:
    if transpose := scripts.peek_transpose(cursor):
        exponent, cursor.at = transpose
        return exponent
    if cursor.is_plain:
        return value(_factor(cursor))  # so a^b^c is a^(b^c)
    ambiguities.check_superscript(cursor)
    return value(_argument(cursor))


def _superscript(cursor: Cursor) -> sp.Expr | None:
    """Read a ^ with its exponent, if one follows."""
    return _exponent(cursor) if cursor.skip("^") else None


def _named(cursor: Cursor, start: int, name: str, exponent: sp.Expr | None, stop: int | None = None) -> sp.Expr:
    found = scripts.meaning(cursor, start, name, exponent)
    if found != sp.E:
        cursor.scope.notes.spellings.setdefault(name, cursor.source(start, stop))
    return found


def _name(cursor: Cursor) -> tuple[str, sp.Expr | None, int]:
    """Read a name with its scripts, in either order. Return its power too, and where the name itself ends."""
    name, label = ambiguities.take_name(cursor), scripts.take_label(cursor)
    stop, exponent = cursor.at, _superscript(cursor)
    subscript = f"_{scripts.take_subscript(cursor)}" if cursor.skip("_") else ""
    label, stop = label or scripts.take_label(cursor), cursor.at if exponent is None else stop
    if exponent is None:
        exponent = _superscript(cursor)
    may_be_primed = exponent is None and cursor.scope.is_lenient and cursor.peek().sign == "'"
    if may_be_primed and not matrices.is_matrix(cursor.scope.value(name + subscript)):
        cursor.take()
        label += "prime"
    return name + (f"_{label}" if label else "") + subscript, exponent, stop


def name_of(text: str, tokens: list[Token], scope: Scope) -> tuple[str, sp.Expr | None, list[Token]]:
    """Return the name with which some tokens start, its power, and the tokens after them."""
    cursor = Cursor(text, tokens, scope)
    if cursor.peek().kind not in NAMES:
        raise cursor.unexpected("a name")
    name, exponent, _ = _name(cursor)
    return name, exponent, cursor.tokens[cursor.at : -1]


def _call(cursor: Cursor, start: int, name: str) -> sp.Expr:
    """Read the arguments of a function that the text has defined."""
    body, parameters = cursor.scope.values[name], cursor.scope.functions[name]
    arguments = [operand(x) for x in _enclosed(cursor, several=True)]
    if len(arguments) != len(parameters):
        raise BadInput(f"{cursor.source(start)} has {len(arguments)} arguments, and its definition {len(parameters)}")
    if body.has(*nodes.MEANS) and any(x.has(*nodes.RANDOM) for x in arguments):
        raise BadInput(f"{cursor.source(start)} has a random argument, which its expectation may or may not cover")
    given = {x.name: matrices.shaped_like(y, x) for x, y in zip(parameters, arguments, strict=True)}
    return abstract.replaced(body, given)


def _symbol(cursor: Cursor) -> Node:
    start = cursor.at
    name, exponent, stop = _name(cursor)
    if name in ("lambda_min", "lambda_max") and cursor.peek().sign in _BRACKETS and cursor.scope.has_matrices:
        return _raised(cursor, power(matrices.call(name, _enclosed(cursor)[0]), exponent))
    base = _named(cursor, start, name, exponent, stop)
    if name in cursor.scope.functions and cursor.peek().sign == "(":
        return _raised(cursor, power(_call(cursor, start, name), exponent))
    if base != sp.E and not (matrices.is_matrix(base) and exponent is not None):
        ambiguities.check_call(cursor, start, name)
    return power(base, exponent) if exponent is not None else _raised(cursor, base)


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


def _summation(cursor: Cursor) -> sp.Expr:
    """A sum reaches to the end of the product that follows it. In plain text it has brackets."""
    start = cursor.at
    cursor.take()
    upper = value(_argument(cursor)) if cursor.skip("^") else None
    lower = scripts.spelt(cursor.take_script()) if cursor.skip("_") else ""
    upper = value(_argument(cursor)) if upper is None and cursor.skip("^") else upper
    read_term = _argument if cursor.is_plain else _term
    result = statistics.summation(cursor, start, lower, upper, read_term)
    return _raised(cursor, result) if cursor.is_plain else result


def _is_mean(cursor: Cursor) -> bool:
    """A plain E is an expectation before a square bracket."""
    is_free = cursor.scope.has_gaussians and not cursor.scope.holds("E")
    return is_free and cursor.peek(1).sign == "["


def _statistic(cursor: Cursor) -> sp.Expr:
    """Without square brackets, an expectation reaches to the end of the product that follows it."""
    start, name, scope = cursor.at, cursor.take().text, cursor.scope
    if not scope.has_gaussians:
        raise BadInput(f"the expectation {cursor.located(start)} is not worked out here; write its value, or use holds")
    over = statistics.named_gaussians(cursor.take_script(), scope, derived=True) if cursor.skip("_") else None
    exponent, given = _superscript(cursor), set[sp.Expr]()
    if is_enclosed := cursor.peek().sign in _BRACKETS:
        opening, end, bracket = cursor.at, closing(cursor.tokens, cursor.at), cursor.peek().sign
        inside = cursor.tokens[cursor.at + 1 : end]
        bars = [k for k in outermost(inside) if inside[k].sign in ("|", "mid")]
        if mid := next((k for k in bars if inside[k].sign == "mid"), bars[-1] if len(bars) % 2 else 0):
            if not (found := statistics.named_gaussians(inside[mid + 1 :], scope)):
                raise BadInput(f"{cursor.source(start, end + 1)} is conditioned on something that is no Gaussian")
            given, cursor.tokens[cursor.at + 1 + mid : end] = found, []
        arguments = [operand(x) for x in _enclosed(cursor, several=True)]
        has_power, has_more = cursor.peek().sign == "^", _starts_factor(cursor) or cursor.peek().sign == "*"
        if name == "E" and not (cursor.is_plain or mid) and (has_power or has_more):
            usual = bracket == "(" and has_power  # E(x)² is the mean square, and E[x]² the squared mean
            is_clear = not scope.is_lenient and (usual or bracket != "(")
            is_enclosed = usual == bool(
                not is_clear and cursor.either(start, "the mean of the bracket", "that of the whole product")
            )
            arguments = arguments if is_enclosed else [_term(cursor, (_raised(cursor, arguments[0]), opening))]
    else:
        arguments = [operand(_term(cursor))]
    arguments = [matrices.fitted(x, scope.size) for x in arguments]
    others = {z for x in arguments for z in x.atoms(*nodes.RANDOM) if over and not statistics.is_among(z, over)}
    is_named = others and any(x.atoms(*nodes.RANDOM) - others for x in arguments)
    if others and not (scope.is_lenient and (not is_named or cursor.either(None, "", "the mean over all"))):
        given |= others
    result = power(statistics.statistic(name, arguments, given), exponent)
    return _raised(cursor, result) if is_enclosed else result


def _function(cursor: Cursor) -> Node:
    start, name = cursor.at, cursor.take().text
    exponent, base = _superscript(cursor), None
    if name == "log" and cursor.skip("_"):
        ambiguities.check_script(cursor)
        base = value(_argument(cursor))
    if exponent is None:
        exponent = _superscript(cursor)
    if exponent == -1:
        raise cursor.ambiguous(start, "the inverse function", "the reciprocal", "name the inverse, or use \\frac")
    if name in EXTREMES and cursor.peek().sign not in _BRACKETS:
        raise cursor.unexpected(f"the values of \\{name} in brackets, as in \\{name}\\{{a, b\\}}")
    is_listed = name in EXTREMES or cursor.is_plain
    arguments = _enclosed(cursor, several=name in EXTREMES) if is_listed else [_function_argument(cursor, start)]
    if name in matrices.FUNCTIONS:
        return power(matrices.call(name, matrices.fitted(arguments[0], cursor.scope.size)), exponent)
    result = cursor.note(value(arithmetic.call(name, [value(x) for x in arguments])))
    return power(result if base is None else result * reciprocal(sp.log(base)), exponent)


def _function_argument(cursor: Cursor, start: int) -> Node:
    first, head = cursor.at, cursor.source(start)
    if cursor.peek().sign in (*_BRACKETS, "{"):
        argument = _enclosed(cursor)[0]
        is_inside = cursor.peek().sign == "^" and ambiguities.power_is_inside(cursor, start, first)
        return _raised(cursor, argument) if is_inside else argument
    argument, after = _factor(cursor), cursor.at
    if cursor.peek().sign == "/" or (_starts_factor(cursor) and cursor.peek().kind != "function"):
        whole = _term(cursor, (argument, first))
        inside, rest = cursor.source(first, after), cursor.source(after)
        if not cursor.either(start, f"{head}({inside} {rest})", f"{head}({inside}) {rest}"):
            return whole
        cursor.at = after
    return argument


def _fraction(cursor: Cursor) -> sp.Expr:
    start = cursor.at
    cursor.take()
    top, bottom = _argument(cursor), _argument(cursor)
    ambiguities.check_derivative(cursor, start)
    return top * cursor.note(reciprocal(bottom))


def _root(cursor: Cursor) -> sp.Expr:
    cursor.take()
    degree = value(_enclosed(cursor)[0]) if cursor.peek().sign == "[" else sp.Integer(2)
    radicand = operand(_factor(cursor)) if cursor.is_plain else _argument(cursor)
    sign = -1 if degree.is_odd and radicand.is_negative else 1  # SymPy's cube root of −8 is not real
    return sign * matrices.power(sign * radicand, reciprocal(degree))


def _bars(cursor: Cursor) -> Node:
    """Read an absolute value, a norm or a determinant."""
    start, bar = cursor.at, cursor.peek().text
    inner = matrices.fitted(operand(_enclosed(cursor)[0]), cursor.scope.size)
    if bar in _BARS and _starts_factor(cursor) and cursor.peek().sign != bar:
        cursor.bar_may_have_opened = True
    if not matrices.is_matrix(inner):
        is_labelled = bar.endswith("‖") and cursor.skip("_") and not scripts.take_subscript(cursor).isdigit()
        if is_labelled or (bar.endswith("‖") and cursor.scope.is_lenient and not inner.has(*nodes.RANDOM)):
            raise arithmetic.needs_matrices(f"the norm {cursor.source(start)}")
        return sp.Abs(inner)
    if bar.endswith("|") and matrices.is_square(inner):
        if cursor.tokens[start - 1].sign.endswith("|") and cursor.peek().sign.endswith("|"):
            raise cursor.ambiguous(start, "a determinant", "part of a norm", "write \\det(A) or \\|A\\|_F")
        return matrices.call("det", inner)
    exponent = _superscript(cursor)
    subscript = (scripts.take_norm_label(cursor, inner) or _argument(cursor)) if cursor.skip("_") else ""
    if exponent is not None and cursor.peek().sign == "^":
        raise cursor.unexpected("only one power of the norm")
    if subscript == "" and not matrices.is_vector(inner):
        subscript = ("2", "F")[cursor.either(start, "the spectral norm, ‖A‖_2,", "the Frobenius norm, ‖A‖_F")]
    return power(matrices.norm(inner, subscript), exponent)


def _inner_product(cursor: Cursor) -> sp.Expr:
    start, sides = cursor.at, _enclosed(cursor, several=True)
    if len(sides) != 2:
        raise BadInput(f"{cursor.source(start)} needs two vectors, with a comma between them")
    return matrices.inner_product(*sides)


def _blocks(cursor: Cursor) -> sp.Expr:
    cursor.take()
    rows = [[operand(_sum(cursor))]]
    while sign := cursor.skip("&", "row"):
        if sign == "row" and cursor.peek().sign != "end of matrix":
            rows.append([])
        if cursor.peek().sign != "end of matrix":
            rows[-1].append(operand(_sum(cursor)))
    cursor.expect("end of matrix")
    return matrices.blocks(rows, cursor.scope.size)


def _group(cursor: Cursor) -> Node:
    """Braces do not print, so they may not be all that holds a sum or a product together."""
    start, before = cursor.at, cursor.peek(-1)
    node = _enclosed(cursor)[0]
    inside, after = range(start + 1, cursor.at - 1), cursor.peek()
    is_alone = before.sign in (*CLOSING, *RELATIONS, "+") or before.kind == "end"
    is_alone &= after.sign in (*CLOSING.values(), *RELATIONS, "+", "-") or after.kind == "end"
    tokens = cursor.tokens[start + 1 : cursor.at - 1]
    is_product = all(tokens[at].sign not in ("+", "-", "/", "or") for at in outermost(tokens))
    if not (is_alone or cursor.last_factor == inside or (is_product and before.sign != "/" and after.sign != "^")):
        held = cursor.source(start + 1, cursor.at - 1)
        raise cursor.ambiguous(start, f"({held})", f"{held} without brackets, as it prints")
    return node


def _atom(cursor: Cursor) -> Node:
    token = cursor.peek()
    if token.kind == "number":
        return arithmetic.number(cursor.take().text)
    if token.kind in ("name", "symbol"):
        return _named(cursor, cursor.at, cursor.take().text, None)
    if token.sign in _BRACKETS:
        inner = _enclosed(cursor)[0]
        if cursor.peek().sign == "_" and cursor.peek(1).sign == "+":  # the positive part
            cursor.at += 2
            return sp.Max(value(inner), 0)
        return inner
    if token.sign in (*_BARS, "left|", "left‖"):
        return _bars(cursor)
    rules: dict[str, Callable[[Cursor], Node]] = {
        "frac": _fraction,
        "sqrt": _root,
        "{": _group,
        "⟨": _inner_product,
        "matrix": _blocks,
    }
    if token.sign not in rules:
        raise cursor.unexpected("a number, a name or an opening bracket")
    return rules[token.sign](cursor)
