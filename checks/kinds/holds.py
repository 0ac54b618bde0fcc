"""One step of a calculation: an equality or an inequality between formulas that may hold expectations and sums."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import sympy as sp

import montecarlo
from checks import cases, corrections, proofs
from checks.algebra.domains import Domain, needs
from checks.algebra.means import outside_means, worked_out
from checks.algebra.signs import NotReal
from checks.asymptotes import Asymptote, Remainder, by_orders, proof_of_remainder
from checks.budget import RESOLUTION, Trial, two_percent_off
from checks.cases import Case, Family
from checks.judge import OPPOSITE, Kind, compare, first_decisive
from checks.measure import Figure, exactly
from checks.verdicts import CONFIRMED, INCONCLUSIVE, Evidence, Route, worst
from checks.words import Reading
from theory.algebra.expectation import definite_symbols, without_sums
from theory.algebra.normal import normal_form
from theory.inputs import formulas
from theory.inputs.reader import remainders
from theory.inputs.reader.scope import Notes, Scope
from theory.models import nodes, values
from theory.models.abstract import symbols_in
from theory.models.errors import BadInput
from theory.models.nodes import MEANS, RANDOM, TOTALS

SIGNS = {"==": "=", "<": "<", "<=": "≤", ">": ">", ">=": "≥", "→": "→", "⪯": "⪯", "⪰": "⪰", "≺": "≺", "≻": "≻"}
_OF_FORMS = {"⪯": "≤", "⪰": "≥", "≺": "<", "≻": ">"}  # what the quadratic forms of two matrices then satisfy
_COUNTS = ("n", "N", "D")  # the letters of which one grows, unless another is named
_DRAWS = (20_000, 200_000, 1_000_000)


def _plain(symbol: Any) -> sp.Expr:
    return sp.MatrixSymbol(symbol.name, *symbol.shape) if symbol.is_Matrix else sp.Symbol(symbol.name, real=True)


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


@dataclass(frozen=True)
class _Prepared:
    """The two sides, with the expectations worked out and the Gaussians that are left as free symbols."""

    left: sp.Expr
    right: sp.Expr
    family: Family
    remainder: Remainder | None  # of the difference, once that is divided by `rate`
    rate: sp.Expr
    hidden: dict[sp.Expr, sp.Expr]  # the symbols that stand for sums and expectations without a closed form
    has_free_gaussians: bool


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
    name: str = ""
    prepared: _Prepared | None = field(default=None, repr=False)  # of a variant

    def _sides(self, left: sp.Expr, right: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        left, right = nodes.as_number(left), nodes.as_number(right)
        left, right = (
            sp.ZeroMatrix(*y.shape) if x == 0 and y.is_Matrix else x for x, y in ((left, right), (right, left))
        )
        if getattr(left, "shape", None) != getattr(right, "shape", None):
            raise BadInput("its two sides differ in shape")
        if not left.is_Matrix or self.sign in "=→":
            return left, right
        if self.sign not in _OF_FORMS or not left.is_square:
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

    @cached_property
    def _prepared(self) -> _Prepared:
        if self.prepared is not None:
            return self.prepared
        written = [x.remainder for x in (self.left, self.right) if x.remainder]
        claimed = remainders.weakest([*written, *([formulas.Remainder(False, sp.S.One)] if self.sign == "→" else [])])
        parts = (
            self.left.expr,
            self.right.expr,
            claimed.rate if claimed else 1,
            self.left.conditions & self.right.conditions,
        )
        left, right, rate, defined = whole = _unified(sp.Tuple(*parts), self.symbols)
        (sides, finite), n = worked_out(sp.Tuple(left, right)), self._growing(whole, rate) if claimed else None
        sides = without_sums(sp.Tuple(*self._sides(*sides)))
        if n is not None and any(isinstance(x, RANDOM) and x.has(n) for x in outside_means(sides)):
            raise BadInput(f"a Gaussian outside an expectation stands for one value, but its law depends on {n}")
        hidden = {
            x: _plain(sp.MatrixSymbol(f"#{k}", *x.shape) if x.is_Matrix else sp.Symbol(f"#{k}"))
            for k, x in enumerate(
                dict.fromkeys(x for x in sp.preorder_traversal(sides) if isinstance(x, (*TOTALS, *MEANS)))
            )
        }
        free = {x: _plain(x) for x in outside_means(sides) if isinstance(x, RANDOM)}
        sides, condition = (
            sides.xreplace(hidden),
            sp.And(*(x for x in sp.And.make_args(defined & finite) if not x.has(*hidden))),
        )
        plain = {x: _plain(x) for x in sp.Tuple(sides, condition).atoms(*RANDOM)}
        (left, right), condition = sides.xreplace(plain), condition.xreplace(plain)
        inside = (x for node in hidden for x in node.atoms(sp.Symbol, sp.MatrixSymbol) if not isinstance(x, RANDOM))
        indices = {x.args[1] for x in whole.atoms(*TOTALS)}
        used = {*symbols_in(sp.Tuple(left, right, condition, rate)), *inside, *([] if n is None else [n])} - indices
        listed = {y.name: y for x in self.symbols if not isinstance(x, RANDOM) for y in symbols_in(x)}
        named = {
            y for x in [*self.where, *(self.grid or ())] for y in listed if re.search(rf"\b{re.escape(y)}\b", str(x))
        }
        drawn = {name: listed[name] for name in named} | {x.name: x for x in used}
        family = cases.family([], self.grid, None, growing=n, drawn=[drawn[name] for name in sorted(drawn)])
        gaussians = sp.Tuple(whole, *self.symbols).atoms(*RANDOM)
        definite = {x.name for x in definite_symbols(z.covariance for z in gaussians)} | set(self.definite)
        family = replace(
            family,
            definite={x for name, x in family.matrices.items() if name in definite and x.is_square},
            drawn=[name for name in family.drawn if name[0] != "#"],
            is_bound=self.sign not in "=→",
        )
        for hypothesis in (*self.where, condition):
            family = family.assuming(hypothesis)
        factor, shape = (1, 1) if n is None else sp.factor(rate).as_independent(n, as_Add=False)
        remainder = Remainder(0, claimed.big, sp.S(factor)) if claimed else None
        return _Prepared(left, right, family, remainder, sp.S(shape), {y: x for x, y in hidden.items()}, bool(free))

    @property
    def family(self) -> Family:  # type: ignore[override]
        return self._prepared.family

    @property
    def _relation(self) -> str:
        return "=" if self._prepared.remainder else _OF_FORMS.get(self.sign, self.sign)

    @property
    def is_closed(self) -> bool:
        """Whether every expectation and sum in it was worked out."""
        return not self._prepared.hidden

    def reading(self) -> Reading:
        def side(x: formulas.Reading) -> Reading:
            return (x.expr, *([" + ", sp.Function("O" if r.big else "o")(r.rate)] if (r := x.remainder) else []))

        large = () if self.family.growing is None else (" as ", self.family.growing, " → ∞")
        where = () if self.family.where == sp.true else (", where ", self.family.where)
        symmetric = (f", with {x} symmetric" for x in sorted(self.family.symmetric, key=str))
        return *side(self.left), f" {self.sign} ", *side(self.right), *large, *where, *symmetric, self._where_real

    def _scaled_gap(self, case: Case | None = None) -> sp.Expr:
        """Return the difference of the sides over the remainder's rate. Weights keep a matrix's entries apart."""
        gap = self._prepared.left - self._prepared.right
        if case is None or not gap.is_Matrix:
            return (proofs.as_number(gap) if case is None else case.put(gap)) / self._prepared.rate
        return sp.Add(*(x * sp.sqrt(sp.prime(k + 1)) for k, x in enumerate(case.put(gap)))) / self._prepared.rate

    def _in_the_limit(self, case: Case) -> Evidence:
        remainder, rate = self._prepared.remainder, self._prepared.rate
        what = "the difference of the sides" + ("" if rate == 1 else f", divided by {rate},")
        assert remainder is not None
        *_, found = by_orders(case, lambda at: Asymptote(self._scaled_gap(at)), sp.S.Zero, remainder)
        if found.found is not None:
            found = replace(found, summary=f"{what} tends to {found.found:.6g}".replace("inf", "∞"))
        if self.sign not in "=→" and found.verdict != CONFIRMED:
            return replace(found, verdict=INCONCLUSIVE, summary=f"{found.summary}, which says nothing of an inequality")
        if found.verdict == CONFIRMED and self._loses_remainder:
            return replace(
                found, verdict=INCONCLUSIVE, summary=f"it holds only up to the left side's {self.left.remainder}"
            )
        return found

    @property
    def _loses_remainder(self) -> bool:
        """Whether the right side claims a finer remainder than the left side has."""
        ours, theirs = (
            self.left.remainder,
            self.right.remainder or (self.sign == "→" and formulas.Remainder(False, sp.S.One)),
        )
        return bool(ours and not (theirs and remainders.covers(theirs, ours)))

    def _exactly(self, case: Case) -> Evidence:
        left, right = self._prepared.left, self._prepared.right
        if not left.is_Matrix:
            return compare("the left side", exactly(lambda at: at.put(left)), self._relation, right, case)
        ours, theirs = case.put(left), case.put(right)
        places = [(i, j) for i in range(ours.rows) for j in range(ours.cols)]
        return worst(
            compare(
                f"entry ({i + 1}, {j + 1}) of the left side",
                exactly(lambda at, i=i, j=j: at.put(left)[i, j]),  # type: ignore[misc]
                "=",
                lambda at, i=i, j=j: at.put(right)[i, j],
                case,
            )
            for i, j in [x for x in places if ours[x] != theirs[x]] or places[:1]
        )

    @cached_property
    def _averaged(self) -> tuple[sp.Expr, ...] | None:
        """What to average for each side. That needs sides that are linear in the expectations which are left."""
        prepared, scale = self._prepared, sp.Dummy(real=True)
        sides = [proofs.as_number(x) for x in (prepared.left, prepared.right)]
        means = {x: prepared.hidden[x] for x in sp.Tuple(*sides).free_symbols & prepared.hidden.keys()}
        is_plain = all(isinstance(x, MEANS) and len(x.args) == 1 and not x.body.has(*MEANS) for x in means.values())
        if prepared.remainder or prepared.has_free_gaussians or not is_plain:
            return None
        scaled = normal_form((sides[0] - sides[1]).xreplace({x: scale * x for x in means}))
        is_divided = any(x.base.has(*means) for x in sp.Tuple(*sides).atoms(sp.Pow, sp.MatPow))
        is_linear = not is_divided and scaled.is_polynomial(scale) and sp.degree(scaled, scale) <= 1
        return tuple(x.xreplace({y: mean.body for y, mean in means.items()}) for x in sides) if is_linear else None

    def _by_simulation(self, case: Case, trial: Trial) -> Evidence:
        if self._averaged is None:
            summary = "a sum or an expectation in it has no closed form, and cannot be simulated here"
            return Evidence("identity", INCONCLUSIVE, summary, route=Route.SIMULATION)
        prepared, (left, right) = self._prepared, self._averaged
        point = dict(case.point)
        if prepared.left.is_Matrix:
            rows, cols = (int(sp.S(x).xreplace(case.values)) for x in prepared.left.shape)
            point["any_matrix"] = sp.ImmutableMatrix(cols, rows, lambda i, j: sp.Rational(4 + 3 * i + i * j, 3 + j))

        def average(formula: sp.Expr, draws: int) -> Any:
            used = {x.name for x in formula.atoms(sp.Symbol, sp.MatrixSymbol)}
            return montecarlo.average(
                formula, {k: x for k, x in point.items() if k in used}, draws=draws, seed=trial.seed
            )

        def figures() -> Iterator[Figure]:
            for draws in _DRAWS:
                gap = average(left - right, draws)
                error, doubt = trial.threshold(len(_DRAWS)) * float(gap.stderr), "" if gap.reliable else gap.note
                yield Figure(
                    float(gap.mean),
                    error + 1e-12 * size,
                    route=Route.SIMULATION,
                    doubt=doubt,
                    remark=f"{draws:,} draws",
                    tests=1,
                )

        size = max(abs(float(average(x, _DRAWS[0]).mean)) for x in (left, right))
        return first_decisive(
            compare("the left side less the right", x, self._relation, 0, resolution=RESOLUTION * size)
            for x in figures()
        )

    def at(self, case: Case, trial: Trial) -> Evidence:
        powers = sp.Tuple(self._prepared.left, self._prepared.right).atoms(sp.MatPow) if self.is_closed else ()
        if any(x.exp.is_negative and case.put(sp.Determinant(x.base)) == 0 for x in powers):
            raise NotReal
        if self.is_closed:
            found = self._in_the_limit(case) if self._prepared.remainder else self._exactly(case)
        elif self.proof():
            found = Evidence(
                "identity", CONFIRMED, "it holds whatever the values of its sums and expectations", proved=True
            )
        else:
            found = self._by_simulation(case, trial)
        return replace(found, summary=f"{self.name}: {found.summary}") if self.name else found

    @cached_property
    def _proof(self) -> Evidence | None:
        prepared = self._prepared
        if prepared.remainder:
            if any(x.has(self.family.growing) for x in prepared.hidden.values()):
                return None
            found = proof_of_remainder(self.family, sp.S.Zero, Asymptote(self._scaled_gap()), prepared.remainder)
            return (
                None
                if self._loses_remainder
                else found and replace(found, summary="the difference is within the remainder")
            )

        def follows(domain: Domain, left: sp.Expr, right: sp.Expr) -> bool:
            return proofs.has_relation(domain, left, self._relation, right)

        sides = [proofs.as_number(x) for x in (prepared.left, prepared.right)]
        found = proofs.prove(self.family, [], sides, follows, "it follows by exact algebra")
        return found and replace(found, scope=found.scope + self._where_real)

    @property
    def _where_real(self) -> str:
        is_partial = any(x.is_positive is None for x, _ in needs(sp.Tuple(self._prepared.left, self._prepared.right)))
        return ", wherever both sides are defined" if is_partial else ""

    def proof(self) -> Evidence | None:
        return self._proof and replace(self._proof, summary=": ".join(filter(None, [self.name, self._proof.summary])))

    def is_about(self, names: set[str], case: Case) -> bool:
        return self.is_closed

    def _with(self, **changes: Any) -> "Step":
        return replace(self, prepared=replace(self._prepared, **changes))

    def variants(self) -> Iterator[tuple[str, Kind]]:
        if remainder := self.is_closed and self.right.remainder and self._prepared.remainder:
            for rate in (self._prepared.rate * self.family.growing**k for k in range(remainder.big, 3)):
                yield f"with the remainder O({rate})", self._with(rate=rate, remainder=replace(remainder, big=True))
        if self.is_closed and self.sign == "=":
            for remedy, right, family in corrections.slips(self._prepared.right, self.family):
                yield remedy, self._with(right=right, family=family)

    def in_normal_form(self) -> tuple[sp.Expr, sp.Expr]:
        """Return the left side, and the left side less the right, as plainly as they can be written."""
        left, right, family = self._prepared.left, self._prepared.right, self.family
        return normal_form(left, family.definite, family.symmetric), normal_form(
            left - right, family.definite, family.symmetric
        )

    def correction(self, case: Case) -> tuple[Reading, str] | None:
        if not self.is_closed or self.sign not in "=→":
            return None
        return ("the left side is ", self.in_normal_form()[0]), proofs.scope_of(self.family)[1]

    def control(self) -> "Step":
        if self._relation in OPPOSITE:
            return replace(self._with(), sign=OPPOSITE[self._relation])
        return self._with(right=two_percent_off(self._prepared.right))


def scope_of(symbols: Iterable[Any]) -> Scope:
    """Return the names that a text may use: the listed symbols, those in their laws, and members such as x_i."""
    listed = values.several("symbols", symbols, sp.Basic, 1000, "symbols or Gaussians") if symbols else ()
    found = {y.name: y for x in listed for y in x.atoms(sp.Symbol, sp.MatrixSymbol, *RANDOM)}
    families = {x.name: nodes.member(x, "i") for x in found.values() if isinstance(x, RANDOM) and "_" not in x.name}
    families |= {name[:-2]: x for name, x in found.items() if isinstance(x, RANDOM) and name.endswith("_i")}
    return Scope([name for name, x in found.items() if not x.is_Matrix], found, families)


def steps_of(statement: Any, symbols: Iterable[Any], preamble: str = "", **options: Any) -> list[Step]:
    """Read a chain of relations, or take one of SymPy's."""
    if isinstance(statement, sp.Rel) and statement.rel_op in SIGNS:
        sides, signs = [formulas.Reading(x, None) for x in statement.args], [statement.rel_op]
    elif isinstance(statement, str):
        scope = scope_of(symbols)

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
    names = [f"step {k}" if len(signs) > 1 else "" for k in range(1, len(sides))]
    # The grid and the hypothesis may speak of any symbol in the chain.
    listed = list(scope_of(symbols).values.values())
    known = [*listed, *_unified(sp.Tuple(*(x.expr for x in sides)), listed).atoms(sp.Symbol)]
    steps = zip(pairwise(sides), signs, names, strict=True)
    return [Step(a, SIGNS[sign], b, name=name, symbols=known, **options) for (a, b), sign, name in steps]
