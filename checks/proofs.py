"""This module says what a proof may reason from, and the range that it then speaks of, in words."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean

from checks.algebra.domains import NONNEGATIVE, POSITIVE, Domain, Need, assumed, needs, stand_in, stated
from checks.algebra.limits import general_limit
from checks.cases import Family
from checks.sizes import counting_symbols, shared_sizes
from checks.verdicts import CONFIRMED, Evidence
from checks.words import condition_text
from theory import traces
from theory.losses.domain import task_domain
from theory.losses.setting import covariances_of
from theory.models.description import Description, entries_of

_RELATIONS = {(1,): ">", (0, 1): "≥", (-1, 1): "≠", (-1, 0): "≤", (-1,): "<", (0,): "="}  # by the signs they allow


def entries(description: Description) -> Iterator[sp.Expr]:
    """Yield every scalar in a description."""
    for entry in entries_of(description):
        if entry.has(sp.MatrixSymbol):
            yield from (x for x in entry.atoms(sp.Symbol, sp.Pow) if not x.has(sp.MatrixSymbol))
        else:
            yield from entry if entry.is_Matrix else [entry]


def _scalar_facts(condition: Boolean) -> Iterator[Need]:
    return (x for part in sp.And.make_args(condition) if not part.has(sp.MatrixSymbol) for x in stated(part))


def _existence(family: Family) -> Iterator[Need]:
    """Yield what holds of any such task, model and size, and so goes without saying."""
    yield from ((x - 1, NONNEGATIVE) for x in family.symbols.values() if x.is_integer and x.is_positive)
    if family.descriptions:
        yield from _scalar_facts(task_domain(family.task))
    for model in family.descriptions[:-1]:
        yield from ((getattr(model, name), NONNEGATIVE) for name in ("penalty", "step") if hasattr(model, name))


def _range(family: Family, said: Boolean, narrower: Iterable[Need], inverses: Iterable[sp.MatrixExpr]) -> str:
    symbols = [x for x in family.symbols.values() if not x.is_Matrix]
    # Assumptions hide from a prover what follows without them, so it is asked about plain symbols.
    plain = {x: stand_in(x) for x in symbols}
    without = Domain((x.xreplace(plain), signs) for x, signs in [*_existence(family), *_scalar_facts(said)])
    unsaid = [need for need in dict.fromkeys(narrower) if not without.meets([(need[0].xreplace(plain), need[1])])]
    words = [] if said == sp.true else [condition_text(said)]
    words += [
        f"{x} {_RELATIONS[tuple(sorted(signs))]} 0" for x, signs in unsaid if family.growing not in x.free_symbols
    ]
    counts = counting_symbols(family.task) if family.descriptions else set(symbols)
    for kind in ("even", "odd", "prime", "integer"):
        words += [f"{x} {kind}" for x in symbols if getattr(x, f"is_{kind}") and (kind != "integer" or x not in counts)]
    sizes = shared_sizes(family.task) if family.descriptions else {}
    fixed = [
        f"{'the task’s ' if x in family.symbols else ''}{x} = {size}" for x, size in sizes.items() if size.is_number
    ]
    text = "all values" if set(symbols) - {family.growing} or not fixed else "this setting"
    if family.matrices:
        text = f"all matrices{' of every size' if family.dimensions else ''}, and all values"
        obvious = covariances_of(family.task) if family.descriptions else ()
        words += sorted(f"{x} positive definite" for x in family.definite if x not in obvious)
        words += [*sorted(f"{x} symmetric" for x in family.symmetric), *sorted(f"{x} defined" for x in inverses)]
    return text + (f" with {' and '.join(words)}" if words else "") + (f", at {', '.join(fixed)}" if fixed else "")


def scope_of(
    family: Family, conditions: Boolean = sp.true, derived: sp.Basic = sp.S.Zero, inverses: Iterable[sp.MatrixExpr] = ()
) -> tuple[Domain, str]:
    """Return the facts and the range in words. `derived` is known to be a real number wherever `conditions` holds."""
    said = sp.And(conditions, family.where)
    given = [*_existence(family), *_scalar_facts(said), *needs(derived.replace(sp.Piecewise, lambda *_: sp.S.Zero))]
    narrower = [(x, assumed(x)) for x in family.symbols.values() if not x.is_Matrix]
    parts = (x for description in family.descriptions for x in entries(description))
    narrower += sorted({need for part in parts for need in needs(part) if need[0].free_symbols}, key=str)
    return Domain([*given, *narrower]), _range(family, said, narrower, inverses)


def _inverses(expression: sp.Basic) -> set[sp.MatPow]:
    return {x for x in expression.atoms(sp.MatPow) if not (x.exp.is_Integer and x.exp >= 0)}


def prove(
    family: Family,
    claimed: Sequence[sp.Expr],
    derived: Sequence[sp.Expr],
    follows: Callable[..., bool],
    summary: str,
    conditions: Boolean = sp.true,
) -> Evidence | None:
    """Return a proof if `follows(domain, *claimed, *derived)`, where each trace has become a symbol.

    What is derived counts as defined. What is claimed has to be shown to be.
    """
    sides = [as_number(x) for x in (*claimed, *derived)]
    if any(x.has(sp.Float) for x in sides) or any(x.has(*family.rounded) for x in claimed):
        return None
    inverses = {
        x for x in _inverses(sp.Tuple(*claimed)) - _inverses(sp.Tuple(*derived)) if x.base not in family.definite
    }
    if family.matrices:
        sides, meanings = traces.as_scalars(sides, {*family.definite, *family.symmetric}, definite=family.definite)
        if family.growing is not None and any(x.has(family.growing) for x in meanings.values()):
            return None
    domain, scope = scope_of(family, conditions, sp.Tuple(*sides[len(claimed) :]), inverses)
    sides = [domain.resolved(x) for x in sides]
    if not follows(domain, *sides):
        return None
    return Evidence("proof", CONFIRMED, summary, scope, proved=True, covers=True)


def has_relation(sign: str, domain: Domain, left: sp.Expr, right: sp.Expr) -> bool:
    """Say whether both sides are defined over the whole domain, and stand in this relation. True is a proof."""
    gap = right - left if sign in "<≤" else left - right
    if gap.has(sp.Piecewise, sp.oo) or not domain.meets([*needs(left), *needs(right)]):
        return False
    if sign in "=≤≥" and domain.is_zero(gap):
        return True
    return sign != "=" and domain.meets([(gap, POSITIVE if sign in "<>" else NONNEGATIVE)])


def as_number(side: sp.Expr) -> sp.Expr:
    """Return a number that vanishes only if a matrix does: its trace against any other matrix."""
    if isinstance(side, sp.MatrixBase):
        return sp.Add(*(x * sp.Symbol(f"any_{k}", real=True) for k, x in enumerate(side)))
    return sp.Trace(side * sp.MatrixSymbol("any_matrix", side.cols, side.rows)) if side.is_Matrix else side


def limit_for_all(family: Family, derived: sp.Expr, conditions: Boolean) -> sp.Expr | None:
    """Return the limit of a derived formula, if one formula gives it wherever the conditions hold."""
    masks = {x: stand_in(x) for x in derived.atoms(sp.Trace, sp.Determinant) if not x.has(family.growing)}
    masked = derived.xreplace(masks)
    if masked.has(sp.MatrixSymbol):
        return None
    limit = general_limit(masked, family.growing, scope_of(family, conditions, masked)[0])
    return None if limit is None else limit.xreplace({dummy: x for x, dummy in masks.items()})
