"""The range of values that a proof speaks of: as facts to reason from, and in words."""

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean

from checks.algebra.domains import NONNEGATIVE, NONZERO, POSITIVE, Domain, Need, needs, stated
from checks.cases import Family
from checks.sizes import counting_symbols, shared_sizes
from theory.algebra.derivation import covariance_symbols, covariances_of
from theory.losses.domain import task_domain
from theory.models.description import Description, entries_of

_RELATIONS = {POSITIVE: ">", NONNEGATIVE: "≥", NONZERO: "≠"}


def entries(description: Description) -> Iterator[sp.Expr]:
    """Every scalar in a description."""
    for entry in entries_of(description):
        if entry.has(sp.MatrixSymbol):
            yield from (x for x in entry.atoms(sp.Symbol, sp.Pow) if not x.has(sp.MatrixSymbol))
        else:
            yield from entry if entry.is_Matrix else [entry]


def _scalar_facts(condition: Boolean) -> Iterator[Need]:
    return (x for part in sp.And.make_args(condition) if not part.has(sp.MatrixSymbol) for x in stated(part))


def _existence(family: Family) -> Iterator[Need]:
    """What holds of any task and model of this kind, and so goes without saying."""
    yield from _scalar_facts(task_domain(family.task))
    for model in family.models:
        yield from ((getattr(model, name), NONNEGATIVE) for name in ("penalty", "step") if hasattr(model, name))


def _declared(x: sp.Symbol) -> Iterator[Need]:
    for side, strictly, loosely in ((1, x.is_positive, x.is_nonnegative), (-1, x.is_negative, x.is_nonpositive)):
        if loosely:
            yield side * x, POSITIVE if strictly else NONNEGATIVE
    if x.is_nonzero and not (x.is_positive or x.is_negative):
        yield x, NONZERO


def _matrix_words(family: Family, inverses: Sequence[sp.MatrixExpr]) -> list[str]:
    """That a covariance is positive definite goes without saying, but not that its parts are."""
    parts = covariance_symbols(family.task) - set(covariances_of(family.task))
    return [*(f"{x} positive definite" for x in sorted(parts, key=str)), *(f"{x} defined" for x in inverses)]


def scope_of(
    family: Family, conditions: Boolean = sp.true, derived: sp.Expr = sp.S.Zero, inverses: Sequence[sp.MatrixExpr] = ()
) -> tuple[Domain, str]:
    """`derived` is known to be a real number wherever `conditions` holds. The proof assumes that `inverses` exist."""
    parts = [x for description in (family.task, *family.models) for x in entries(description)]
    symbols = sorted({x for part in parts for x in part.free_symbols}, key=str)
    said = sp.And(conditions, family.where)
    given = [*_existence(family), *_scalar_facts(said), *needs(derived.replace(sp.Piecewise, lambda *_: sp.S.Zero))]
    narrower = [need for x in symbols for need in _declared(x)]
    narrower += sorted({need for part in parts for need in needs(part) if need[0].free_symbols}, key=str)

    # Assumptions hide from a prover what follows without them, so it is asked about plain symbols.
    plain = {x: sp.Dummy(real=True) for x in symbols}
    without = Domain((x.xreplace(plain), signs) for x, signs in [*_existence(family), *_scalar_facts(said)])
    unsaid = [need for need in dict.fromkeys(narrower) if not without.meets([(need[0].xreplace(plain), need[1])])]
    words = [str(x) for x in sorted(sp.And.make_args(said), key=str) if x != sp.true]
    words += [f"{x} {_RELATIONS[signs]} 0" for x, signs in unsaid if family.growing not in x.free_symbols]
    counts = counting_symbols(family.task)
    for kind in ("even", "odd", "prime", "integer"):
        words += [f"{x} {kind}" for x in symbols if getattr(x, f"is_{kind}") and (kind != "integer" or x not in counts)]

    fixed = [f"{x} = {size}" for x, size in shared_sizes(family.task).items() if size.is_number]
    fixed = [f"the task's {x}" if x[0] in map(str, symbols) else x for x in fixed]
    text = "all values" if set(symbols) - {family.growing} or not fixed else "this setting"
    if family.matrices:
        text = "all matrices" + (" of every size" if family.task.d.is_Symbol else "") + ", and all values"
        words += _matrix_words(family, inverses)
    text += f" with {' and '.join(words)}" if words else ""
    return Domain([*given, *narrower]), text + (f", at {', '.join(fixed)}" if fixed else "")
