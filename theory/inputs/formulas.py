"""Read formulas, conditions and chains of relations, plain or in LaTeX, without `eval`."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from types import MappingProxyType
from typing import TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory import symbols
from theory.inputs.reader import equations, latex, macros, marks, parser, plain, remainders, vocabulary
from theory.inputs.reader.arithmetic import Node, operand, truth, value
from theory.inputs.reader.latex import Token
from theory.inputs.reader.remainders import Reading
from theory.inputs.reader.remainders import Remainder as Remainder
from theory.inputs.reader.scope import Notes, Scope
from theory.models import nodes
from theory.models.errors import BadInput, inside
from theory.models.formula import LABEL, ROW
from theory.plumbing.steps import TooManySteps, within

Result = TypeVar("Result")
Matrices = Mapping[str, sp.Expr]

MAX_LENGTH = 10_000
MAX_STEPS = 10**7  # function calls, which take a few seconds
_LAYOUT = re.compile(r"\\\\|&|\\(nonumber|notag)\b|\\(label|tag)\{[^}]*\}")
NO_MATRICES: Matrices = MappingProxyType({})


@dataclass(frozen=True)
class Text:
    """This is a formula, or a part of one, that has been cut into tokens."""

    source: str
    tokens: list[Token]
    is_plain: bool = False

    @staticmethod
    def of(source: str, scope: Scope, preamble: str = "") -> "Text":
        if len(source) > MAX_LENGTH:
            raise BadInput(f"it has {len(source):,} characters, and the limit is {MAX_LENGTH:,}")
        if not scope.is_lenient:
            vocabulary.check_backslashes(source, is_plain := not re.search(r"[\\{$]", source))
            if is_plain:
                return Text(source, plain.tokens(source, scope), is_plain=True)
            source = macros.expanded(source, macros.definitions(preamble))
        found = marks.joined(latex.tokens(source), source, scope)
        return Text(source, equations.without_numbers(found, scope.names))

    def part(self, tokens: list[Token]) -> "Text":
        return replace(self, tokens=tokens)

    def sides(self, signs: Collection[str] = vocabulary.RELATIONS) -> tuple[list["Text"], list[Token]]:
        """Split it at those of these signs that stand inside no bracket."""
        places = [at for at in latex.outermost(self.tokens) if self.tokens[at].sign in signs]
        ends = pairwise([-1, *places, len(self.tokens)])
        return [self.part(self.tokens[start + 1 : stop]) for start, stop in ends], [self.tokens[at] for at in places]

    def parsed(self, scope: Scope) -> Node:
        return parser.parse(self.source, self.tokens, scope, is_plain=self.is_plain)

    def read(self, scope: Scope) -> Reading:
        """Read a number or a matrix that may end in a remainder."""
        node = operand(self.parsed(scope))
        return replace(remainders.split(node), conditions=_cancelled(node, scope.notes))

    def __str__(self) -> str:
        if not self.tokens:
            return ""
        start = self.tokens[0].start
        opening = re.search(r"(\\(left|[bB]igg?l?|underbrace|overbrace)\s*)?$", self.source[max(start - 20, 0) : start])
        text = (opening[0] if opening else "") + self.source[start : self.tokens[-1].end]
        text = text if "\\begin" in text else _LAYOUT.sub(" ", text)
        return re.sub(r"(?<=[}(]) (?=[(^_)])|(?<=\() | (?=[)^_])", "", " ".join(text.split()))


def _cancelled(node: sp.Expr, notes: Notes) -> Boolean:
    """Return the condition under which the quotients, roots and logarithms are defined that have cancelled."""

    def need(x: sp.Expr) -> Boolean:
        return x.args[0] > 0 if not x.is_Pow else sp.Ne(x.base, 0) if x.exp.is_Integer else x.base >= 0

    left = {x.args[0] for x in node.atoms(sp.Pow, sp.log) if not (x.is_Pow and x.exp.is_Integer and x.exp > 0)}
    return sp.And(*(need(x) for x in notes.partial if x.args[0] not in left and not x.has(sp.MatrixExpr)))


def bounded(job: Callable[[], Result]) -> Result:
    """Run a reading within its limit of steps."""
    try:
        return within(MAX_STEPS, job)
    except TooManySteps as error:
        raise BadInput(str(error)) from None
    except RecursionError:  # as from a thousand roots without braces
        raise BadInput("it is nested too deeply") from None
    except (TypeError, OverflowError):  # from comparing what is not real, or is beyond any float
        raise BadInput("a value in it is not a real number of usable size") from None


def read_with(name: str, source: str, scope: Scope, read: Callable[[Text], Result], preamble: str = "") -> Result:
    """Return what `read` makes of a text. Every refusal names it."""
    if not isinstance(preamble, str):
        raise BadInput("the preamble must be text, such as the content of your file of macros")
    with inside(f"cannot read {name}"):
        return bounded(lambda: read(Text.of(source, scope, preamble)))


def _without_remainder(node: Node) -> Node:
    if remainders.occurs_in(node):
        raise BadInput("a remainder such as o(1/D) belongs only in the formula of a claim; leave it out here")
    return node


def formula(name: str, text: str, matrices: Matrices = NO_MATRICES, kind: Callable[[Node], sp.Expr] = value) -> sp.Expr:
    """Read a number. Every name but pi, the functions and those of `matrices` is a real symbol."""
    scope = Scope((), matrices)

    def read(whole: Text) -> sp.Expr:
        right, *_ = equations.split_off_name(whole, scope, is_loss=False)
        return kind(_without_remainder(right.parsed(scope)))

    return read_with(name, text, scope, read)


def operator(name: str, text: str, matrices: Matrices) -> sp.Expr:
    """Read a formula whose value may also be a vector or a matrix."""
    return formula(name, text, matrices, operand)


def condition(name: str, text: str, matrices: Matrices = NO_MATRICES) -> Boolean:
    scope = Scope((), matrices)
    return read_with(name, text, scope, lambda x: truth(_without_remainder(x.parsed(scope))))


def prediction(text: str, listed: Matrices) -> sp.Expr:
    """Read a formula in the prompt X, y and x_q, and in sums over the examples x_i and their labels y_i."""
    families = {"x": ROW, "y": LABEL}
    prompt = {"x_q": symbols.x_q, "X": symbols.X, "y": symbols.y}
    if taken := [name for name in listed if name in prompt and listed[name] != prompt[name]]:
        raise BadInput(f"{taken[0]} is the name of a part of the prompt; rename that symbol")
    scope = Scope(
        [name for name, x in listed.items() if not x.is_Matrix], prompt | dict(listed), families, count=symbols.D
    )

    def read(text: Text) -> sp.Expr:
        sides, signs = text.sides()
        is_named = [x.text for x in signs] in (["=="], [":="]) and sides[0].tokens[0].text in ("yhat", "f", "y_hat")
        found = value(_without_remainder((sides[1] if is_named else text).parsed(scope)))
        counts = {x.args[2] for x in found.atoms(*nodes.TOTALS)} - {symbols.D}
        if len(counts) > 1 or any(str(x) not in ("n", "N") for x in counts):
            raise BadInput("a sum over the examples runs to their number, which is D, n or N")
        members = {x for x in found.atoms(sp.Symbol, sp.MatrixSymbol) if re.fullmatch(r"[xy]_(?!q$|i\d*$).+", x.name)}
        if unknown := sorted(x.name for x in members if x.name not in listed):
            raise BadInput(f"{unknown[0]} is not known: the query is x_q, and an example stands in a sum over i")
        return found.xreplace(dict.fromkeys(counts, symbols.D))

    return read_with("the prediction", text, scope, read)


def read_claim(
    name: str, text: str, known: Collection[str] = (), matrices: Matrices = NO_MATRICES, preamble: str = ""
) -> Reading:
    """Read a formula for a loss, which may have the loss's name on its left, and end in a remainder such as o(1/D).

    `known` holds the symbols of the model and task. In LaTeX they settle what `e` is, and that `a(2b)` is a product.
    Beside `matrices`, they also settle whether `I` is the identity and `^T` a transpose.
    """
    scope = Scope([x for x in known if x not in matrices], matrices)

    def read(whole: Text) -> Reading:
        right, left_side, is_excess = equations.split_off_name(whole, scope)
        reading = right.read(scope)
        return replace(reading, expr=value(reading.expr), left_side=left_side, is_excess=is_excess)

    return read_with(name, text, scope, read, preamble)
