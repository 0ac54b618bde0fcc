"""A step of a calculation may hold expectations and sums. It is read here, and judged as a relation."""

import re
from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import sympy as sp

from checks import cases
from checks.algebra.means import outside_means, worked_out
from checks.asymptotes import Remainder
from checks.budget import Trial
from checks.cases import Case, Family
from checks.judge import Kind
from checks.kinds.relation import Relation
from checks.kinds.unclosed import InTheLimit, Open
from checks.words import Reading, condition_text
from theory.algebra.expectation import definite_symbols, without_sums
from theory.inputs import formulas
from theory.inputs.reader import remainders
from theory.inputs.reader.scope import Notes, Scope
from theory.models import nodes, values
from theory.models.abstract import symbols_in
from theory.models.errors import BadInput
from theory.models.nodes import MEANS, RANDOM, TOTALS

SIGNS = {"==": "=", "<": "<", "<=": "≤", ">": ">", ">=": "≥", "→": "→", "⪯": "⪯", "⪰": "⪰", "≺": "≺", "≻": "≻"}
_BETWEEN_NUMBERS = {"⪯": "≤", "⪰": "≥", "≺": "<", "≻": ">", "→": "="}  # such as the quadratic forms of two matrices
_VANISHING = formulas.Remainder(False, sp.S.One)
_COUNTS = ("n", "N", "D")  # the letters of which one grows, unless another is named


def _plain(like: Any, name: str) -> sp.Expr:
    return sp.MatrixSymbol(name, *like.shape) if like.is_Matrix else sp.Symbol(name, real=True)


def _unified(formula: sp.Basic, listed: Collection[sp.Basic] = ()) -> Any:
    """Give all scalars of one name the same assumptions. Sizes and counts are whole numbers."""
    sizes = [*(x.args[2] for x in formula.atoms(*TOTALS)), *(y for x in formula.atoms(sp.MatrixExpr) for y in x.shape)]
    whole, best = {x.name for x in sp.Tuple(*sizes).free_symbols}, dict[str, sp.Symbol]()
    indices = {x.args[1] for x in formula.atoms(*TOTALS)}
    found = sorted(formula.atoms(sp.Symbol) - indices, key=lambda x: len(x.assumptions0))
    for x in found:
        is_count = (x.name in whole or (x.name in _COUNTS and x not in listed)) and not x.is_integer
        best[x.name] = sp.Symbol(x.name, positive=True, integer=True) if is_count else x
    return formula.xreplace({x: best[x.name] for x in found})


@dataclass(frozen=True, eq=False)
class Step(Kind):
    """The claim of `checks.holds`, for one relation sign. A Gaussian outside an expectation stands for any value."""

    left: formulas.Reading
    sign: str
    right: formulas.Reading
    _: KW_ONLY
    where: Iterable[cases.Condition] = ()
    grid: cases.Grid = None
    growing: str | None = None
    symbols: Collection[sp.Basic] = ()  # that the hypotheses and the grid may use beside those of the sides
    definite: Collection[str] = ()  # matrices that are positive definite, beside the covariances
    what: str = "the left side"

    def _sides(self, left: sp.Expr, right: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        left, right = nodes.as_number(left), nodes.as_number(right)
        left, right = (
            sp.ZeroMatrix(*y.shape) if x == 0 and y.is_Matrix else x for x, y in ((left, right), (right, left))
        )
        if getattr(left, "shape", None) != getattr(right, "shape", None):
            raise BadInput("its two sides differ in shape")
        if not left.is_Matrix or self.sign in "=→":
            return left, right
        if self.sign not in _BETWEEN_NUMBERS or not left.is_square:
            raise BadInput(f"{self.sign} compares numbers, but its sides are matrices; \\preceq compares those")
        direction = sp.MatrixSymbol("any_vector", left.rows, 1)
        return sp.Trace(direction.T * left * direction), sp.Trace(direction.T * right * direction)

    def _growing(self, formula: sp.Basic, rate: sp.Expr) -> sp.Symbol:
        known = {x.name: x for x in formula.atoms(sp.Symbol)}
        names = {x.name for x in rate.free_symbols}
        options = [x for x in _COUNTS if x in (names or known)] or [
            x for x in "d" if x in names and known.keys().isdisjoint(_COUNTS)
        ]
        options = [self.growing] if self.growing and (self.growing in names or not names) else options
        if len(options) != 1:
            raise BadInput("it is not clear which symbol tends to infinity; name it, as in growing='n'")
        return known.get(options[0], sp.Symbol(options[0], positive=True, integer=True))

    def _family(self, used: Iterable[sp.Basic], n: sp.Symbol | None, gaussians: Iterable[Any]) -> Family:
        """Return the range of the symbols in the sides, and of those that the hypotheses and the grid name."""
        listed = {y.name: y for x in self.symbols if not isinstance(x, RANDOM) for y in symbols_in(x)}
        words = {word for x in [*self.where, *(self.grid or ())] for word in re.findall(r"\w+", str(x))}
        drawn = {name: x for name, x in listed.items() if name in words} | {x.name: x for x in used}
        family = cases.family([], self.grid, None, growing=n, drawn=[drawn[name] for name in sorted(drawn)])
        definite = {x.name for x in definite_symbols(z.covariance for z in gaussians)} | set(self.definite)
        family = replace(
            family,
            definite={x for name, x in family.matrices.items() if name in definite and x.is_square},
            drawn=[name for name in family.drawn if name[0] != "#"],
            is_bound=self.sign not in "=→",
        )
        return reduce(Family.assuming, self.where, family)

    @cached_property
    def _judged(self) -> Relation | Open:
        """Work the expectations out. The Gaussians that are left become free symbols."""
        limit = _VANISHING if self.sign == "→" else None
        ours, theirs = self.left.remainder, self.right.remainder or limit
        claimed = remainders.weakest([x for x in (ours, self.right.remainder, limit) if x])
        rate, defined = claimed.rate if claimed else 1, self.left.conditions & self.right.conditions
        left, right, rate, defined = whole = _unified(
            sp.Tuple(self.left.expr, self.right.expr, rate, defined), self.symbols
        )
        (sides, finite), n = worked_out(sp.Tuple(left, right)), self._growing(whole, rate) if claimed else None
        sides = without_sums(sp.Tuple(*self._sides(*sides)))
        free = [x for x in outside_means(sides) if isinstance(x, RANDOM)]
        if any(x.has(n) for x in free):
            raise BadInput(f"a Gaussian outside an expectation stands for one value, but its law depends on {n}")
        unclosed = dict.fromkeys(x for x in sp.preorder_traversal(sides) if isinstance(x, (*TOTALS, *MEANS)))
        hidden = {x: _plain(x, f"#{k}") for k, x in enumerate(unclosed)}
        condition = sp.And(*(x for x in sp.And.make_args(defined & finite) if not x.has(*hidden)))
        parts = sp.Tuple(*sides.xreplace(hidden), condition, rate)
        left, right, condition, _ = parts = parts.xreplace({x: _plain(x, x.name) for x in parts.atoms(*RANDOM)})
        inside = (x for x in sp.Tuple(*hidden, n or 1).atoms(sp.Symbol, sp.MatrixSymbol) if not isinstance(x, RANDOM))
        used = {*symbols_in(parts), *inside} - {x.args[1] for x in whole.atoms(*TOTALS)}
        family = self._family(used, n, sp.Tuple(whole, *self.symbols).atoms(*RANDOM))
        for case in (Case(family, point) for point in family.points):
            if finite.xreplace(case.values) == sp.false != family.where.xreplace(case.values):
                raise BadInput(f"its means are known only where {condition_text(finite)}, and the grid has {case}")
        family = family.assuming(condition)
        sign = _BETWEEN_NUMBERS.get(self.sign, self.sign)
        relation = Relation(left, sign, right, family, self.what)
        if claimed:
            factor, shape = sp.factor(rate).as_independent(n, as_Add=False)
            lost = str(ours) if ours and not (theirs and remainders.covers(theirs, ours)) else ""
            relation = InTheLimit(
                left, sign, right, family, self.what, remainder=Remainder(0, claimed.big, factor), rate=shape, lost=lost
            )
        return (
            Open(relation, {y: x for x, y in hidden.items()}, not (claimed or free or left.is_Matrix))
            if hidden
            else relation
        )

    @property
    def family(self) -> Family:  # type: ignore[override]
        return self._judged.family

    @property
    def is_closed(self) -> bool:
        """Say whether every expectation and sum in it was worked out."""
        return isinstance(self._judged, Relation)

    @property
    def _relation(self) -> Relation:
        return self._judged.relation if isinstance(self._judged, Open) else self._judged

    def in_normal_form(self) -> tuple[sp.Expr, sp.Expr]:
        """Return the left side, and the left side less the right, as plainly as they can be written."""
        relation = self._relation
        return relation.in_normal_form(relation.left), relation.in_normal_form(relation.left - relation.right)

    def reading(self) -> Reading:
        def side(x: formulas.Reading) -> Reading:
            return (x.expr, *([" + ", sp.Function("O" if r.big else "o")(r.rate)] if (r := x.remainder) else []))

        large = () if self.family.growing is None else (" as ", self.family.growing, " → ∞")
        where = () if self.family.where == sp.true else (", where ", self.family.where)
        symmetric = (f", with {x} symmetric" for x in sorted(self.family.symmetric, key=str))
        stated = *side(self.left), f" {self.sign} ", *side(self.right)
        return *stated, *large, *where, *symmetric, self._relation.where_defined

    def settled(self, trial: Trial) -> Kind:
        return self._judged

    def control(self) -> Kind:
        return self._judged.control()


def _scope_of(symbols: Iterable[Any]) -> Scope:
    """Return the names that a text may use: the listed symbols, those in their laws, and members such as x_i."""
    listed = values.several("symbols", symbols, sp.Basic, 1000, "symbols or Gaussians") if symbols else ()
    found = {y.name: y for x in listed for y in x.atoms(sp.Symbol, sp.MatrixSymbol, *RANDOM)}
    families = {x.name: nodes.member(x, "i") for x in found.values() if isinstance(x, RANDOM) and "_" not in x.name}
    families |= {name[:-2]: x for name, x in found.items() if isinstance(x, RANDOM) and name.endswith("_i")}
    return Scope([name for name, x in found.items() if not x.is_Matrix], found, families)


def _check_copies(formula: sp.Basic, scope: Scope) -> None:
    """Refuse y_i for a y whose law holds x, as each copy may have its own x or share it."""
    for z in formula.atoms(*RANDOM):
        original = scope.values.get(z.name.rpartition("_")[0]) if z.name not in scope.values else None
        for parent in (x for x in z.atoms(*RANDOM) - {z} if isinstance(original, RANDOM) and "_" not in x.name):
            raise BadInput(
                f"the copies of {original} may share one {parent}, or each have its own; declare {original}_i, "
                f"with {parent} or {parent}_i in its law"
            )


def steps_of(statement: Any, symbols: Iterable[Any], preamble: str = "", **options: Any) -> list[Step]:
    """Read a chain of relations, or take one of SymPy's."""
    scope = _scope_of(symbols)
    if isinstance(statement, sp.Rel) and statement.rel_op in SIGNS:
        sides, signs = [formulas.Reading(x, None) for x in statement.args], [statement.rel_op]
    elif isinstance(statement, str):

        def read(text: formulas.Text) -> tuple[list[formulas.Reading], list[str]]:
            parts, found = text.sides()
            counts = {x.text for x in text.tokens if x.text in _COUNTS}
            counted = replace(scope, count=scope.number(*counts)) if len(counts) == 1 else scope
            return [x.read(replace(counted, notes=Notes())) for x in parts], [x.text for x in found]

        sides, signs = formulas.read_with("the statement", statement, scope, read, preamble)
    else:
        raise BadInput(
            f"the statement must be text, or a relation such as sp.Eq(a, b, evaluate=False): {values.shown(statement)}"
        )
    if not signs or not set(signs) <= SIGNS.keys():
        raise BadInput("the statement needs a relation such as =, \\le or \\to, and no other")
    _check_copies(sp.Tuple(*(x.expr for x in sides)), scope)
    # The grid and the hypothesis may speak of any symbol in the chain.
    listed = list(scope.values.values())
    known = [*listed, *_unified(sp.Tuple(*(x.expr for x in sides)), listed).atoms(sp.Symbol)]
    names = [f"step {k}: the left side" if signs[1:] else "the left side" for k in range(1, len(sides))]
    steps = zip(pairwise(sides), signs, names, strict=True)
    return [Step(a, SIGNS[sign], b, symbols=known, what=name, **options) for (a, b), sign, name in steps]
