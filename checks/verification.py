"""Judge a formula of your own."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import mpmath
import sympy as sp

from checks import cases
from checks.budget import chosen_seed
from checks.judges import algebra
from checks.judges.numerical import at_size, convergence, converges
from checks.judges.routes import exact_loss, expand
from checks.judges.statistical import simulation
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Outcome, decided, worst
from theory.deadline import within
from theory.exact import closed_form
from theory.models import Task, Unsupported, values
from theory.models.grid import point_text

KINDS = ("asymptotic", "limit", "exact")
SECONDS = 10  # for one value of the formula, or for a symbolic proof
_DIGITS = 300
_FAR, _FARTHER = 10**60, 10**120
_ROUNDING = 1e-12  # a formula may hold floats
_NOTHING = 1e-100
_PROMPTS = 4_000_000

Function = Callable[..., Any]


def _function(formula: sp.Expr) -> Function:
    """The formula at a point, or None where it is not a real number. mpmath takes 2^D in its stride."""
    symbols = list(formula.free_symbols)
    compiled = sp.lambdify(symbols, formula, "mpmath", dummify=True)

    def value(point: Mapping[str, Any]) -> Any:
        arguments = [mpmath.mpf(sp.N(point[x.name], _DIGITS)) for x in symbols]
        try:
            result = mpmath.mpmathify(within(SECONDS, lambda: compiled(*arguments)))
        except TimeoutError:
            raise ValueError(f"formula takes over {SECONDS} seconds to evaluate at {point_text(point)}") from None
        except (ArithmeticError, ValueError):
            return None
        except NameError as error:
            raise ValueError(f"formula holds a function that cannot be evaluated: {error}") from None
        return result.real if mpmath.isfinite(result) and result.imag == 0 else None

    return value


def _short(number: Any) -> str:
    return mpmath.nstr(mpmath.mpf(number), 10)


def _undefined(case: cases.Case) -> Evidence:
    return Evidence("counterexample", REFUTED, "the formula is not a finite real number here", case.text)


def _tends_to(found: list[Any], truth: Any) -> str:
    early, gap = (abs(x - truth) for x in found)
    agrees = gap <= (_ROUNDING * abs(truth) if truth else _NOTHING) or (not truth and gap < _ROUNDING * early)
    return decided(refuted=not agrees and gap > 0.99 * early, confirmed=agrees)


def _first_order(formula: Function, case: cases.Case, order: int) -> Evidence:
    """Compares the limit, and at order 1 the coefficient, by taking D far beyond any correction."""
    derived = expand(case.model, case.task)
    if order and derived._missing:
        verdict = REFUTED if derived.conditions == sp.false else INCONCLUSIVE
        return Evidence("counterexample" if verdict == REFUTED else "identity", verdict, derived._missing, case.text)
    sizes = (_FAR, _FARTHER)
    found = [formula(case.point | {case.task.D.name: sp.Integer(size)}) for size in sizes]
    if None in found:
        return _undefined(case)
    what, truth = "the limit", mpmath.mpf(derived.limit.evalf(_DIGITS))
    verdict = _tends_to(found, truth)
    if order and verdict != REFUTED:
        # Take off the formula's own limit if it is rounded: D would blow that rounding up.
        own = formula(case.point | {case.task.D.name: sp.Integer(_FARTHER**3)})
        rounded = verdict == CONFIRMED and own is not None and abs(own - truth) > abs(found[1] - own)
        found = [size * (x - (own if rounded else truth)) for size, x in zip(sizes, found, strict=True)]
        what, truth = "the coefficient of 1/D", mpmath.mpf(derived.coefficient.evalf(_DIGITS))
        verdict = _tends_to(found, truth)
    summary = f"{what}: claimed {_short(found[1])}, derived {_short(truth)}"
    summary += "" if verdict == CONFIRMED else f", difference {_short(found[1] - truth)}"
    summary += "; the formula is still moving at D=1e120" if verdict == INCONCLUSIVE else ""
    figures = {"claimed": float(found[1]), "derived": float(truth), "point": case.plain}
    return Evidence("counterexample" if verdict == REFUTED else "identity", verdict, summary, case.text, figures)


def _exact(formula: Function, case: cases.Case, seed: int, tests: int) -> Evidence:
    claimed = formula(case.point)
    if claimed is None:
        return _undefined(case)
    try:
        exact = exact_loss(case.model, case.task)
    except Unsupported:
        evidence = simulation(case.model, case.task, seed, "auto", claimed=claimed, tests=tests, prompts=_PROMPTS)
        return replace(evidence, scope=case.text, figures=evidence.figures | {"point": case.plain})
    gap = abs(claimed - float(exact))
    verdict = decided(refuted=mpmath.isinf(gap) or gap > exact.error + _ROUNDING * abs(claimed), confirmed=True)
    summary = f"the loss: claimed {_short(claimed)}, exact {exact}"
    figures = {"claimed": float(claimed), "exact": float(exact), "point": case.plain}
    return Evidence("counterexample" if verdict == REFUTED else "identity", verdict, summary, case.text, figures)


def _derived(kind: str, model: Any, task: Any) -> tuple[sp.Expr | None, str]:
    """The symbolic loss, and where it holds."""
    if kind == "exact":
        return closed_form(model, task), "all values"
    loss = expand(model, task)
    if kind == "limit":
        return loss.limit, "all values"
    return loss.expr, "all values" + ("" if loss.conditions == sp.true else f" with {loss.conditions}")


def _negligible(gap: sp.Expr, kind: str, task: Any) -> bool:
    if kind == "exact":
        return algebra.vanishes(gap)
    form, meanings = algebra.rational_form(gap * task.D if kind == "asymptotic" else gap)
    if form == 0:
        return True
    if not form.is_rational_function(task.D) or any(x.has(task.D) for x in meanings.values()):
        return algebra.vanishes(gap)
    above, below = (part.as_expr() for part in algebra.fraction(form))
    return bool(sp.degree(above, task.D) < sp.degree(below, task.D))


def _positive_bases(formula: sp.Expr, family: cases.Family) -> bool:
    """The proof cannot tell (−1)^d from 1."""
    bases = {x.base for x in formula.atoms(sp.Pow) if not x.exp.is_Integer and not x.base.is_positive}
    points = [{x.name: sp.Integer(_FAR) for x in formula.free_symbols} | case.point for case in family.cases]
    return all((base(point) or 0) > 0 for base in map(_function, bases) for point in points)


def _symbolic(formula: sp.Expr, kind: str, family: cases.Family, decisive: Evidence) -> Iterator[Evidence]:
    """A proof beyond the grid, or the right formula to go with a refutation."""
    task = family.task
    derived, scope = _derived(kind, family.models[0], task)
    if derived is not None and decisive.verdict == REFUTED:
        figures = {"derived": str(derived), "difference": str(formula - derived)}
        summary = f"the derived formula is {derived}; claimed minus derived is {formula - derived}"
        yield Evidence("identity", REFUTED, summary, scope, figures, supporting=True)
    elif derived is not None and decisive.verdict == CONFIRMED and _negligible(formula - derived, kind, task):
        remainder = {"asymptotic": "o(1/D)", "limit": "o(1)", "exact": "0"}[kind]
        if _positive_bases(formula, family):
            summary = f"claimed minus derived is {remainder}, wherever the bases of its powers are positive"
            yield Evidence("identity", CONFIRMED, summary, scope, proved=True)


def _second_route(evidence: Evidence, case: cases.Case) -> Evidence:
    """The exact loss against the figure that decided at this point."""
    claimed, model, task = evidence.figures["claimed"], case.model, case.task
    if evidence.summary.startswith("the limit"):
        found = converges("the exact loss", lambda size: at_size(model, task, size), claimed, "")
    else:
        found = convergence(model, task, float(expand(model, task).limit), claimed)
    # Far-out humps can mislead the exact route, which therefore never overrules the derivation.
    verdict = found.verdict if found.verdict == evidence.verdict else INCONCLUSIVE
    return replace(found, verdict=verdict, scope=case.text, supporting=True)


def verify(
    formula: Any,
    model: Any,
    task: Any,
    grid: Mapping[Any, Any] | None = None,
    *,
    kind: str = "asymptotic",
    where: Any = None,
    name: str = "formula",
    seed: int | None = None,
) -> Outcome:
    """Whether `formula`, a SymPy expression or a string, is the loss of `model` on `task`.

    `kind` is "asymptotic" (up to o(1/D)), "limit" or "exact". Every point of `grid` at which `where` holds is
    tested. The result has `.verdict` and `.evidence`, and is true only if the formula is confirmed.
    """
    kind, seed = values.choice("kind", kind, KINDS), chosen_seed(seed)
    if kind != "exact" and not isinstance(task, Task):
        raise ValueError(f"an asymptotic or limit claim needs a Task, got {values.shown(task)}; use kind='exact'")
    family = cases.family([model], task, grid, where, growing=kind != "exact")
    formula = family.expression("formula", formula)
    function, found = _function(formula), []
    with mpmath.workdps(_DIGITS):
        for case in family.cases:
            if kind == "exact":
                found.append(_exact(function, case, seed, len(family.cases)))
            else:
                found.append(_first_order(function, case, int(kind == "asymptotic")))
            if found[-1].verdict == REFUTED:
                break
    decisive = worst(found)
    evidence = [family.summarised(decisive)]
    with contextlib.suppress(TimeoutError, Unsupported, sp.PolynomialError):
        evidence += within(SECONDS, lambda: list(_symbolic(formula, kind, family, decisive)))
    if kind != "exact" and 0 < abs(decisive.figures.get("claimed", 0)) < 1e300:
        with contextlib.suppress(Unsupported):
            evidence.append(_second_route(decisive, family.cases[found.index(decisive)]))
    return Outcome(str(name), tuple(evidence), seed)
