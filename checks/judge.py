"""The one judge compares a figure with a claim, and takes a claim from its grid to a proof or to points off it.

A kind of claim gives only its evidence at a point, its proof and its control.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial, wraps
from itertools import islice
from typing import Any, ParamSpec

import mpmath
import numpy as np
import sympy as sp

from checks.algebra.identities import attempted
from checks.algebra.signs import NotReal, Undecided, sign_at, value_at
from checks.budget import Trial
from checks.cases import Case, Family
from checks.measure import Figure, Side, exactly
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, worst
from checks.words import Reading, sentence, short
from theory.models import Unsupported
from theory.models.description import plain
from theory.models.errors import BadInput
from theory.plumbing import progress

Arguments = ParamSpec("Arguments")

_OFF_GRID = {Route.ALGEBRA: 60, Route.EXACT_LOSS: 8, Route.SEARCH: 4, Route.SIMULATION: 2}  # points, by their cost
_WARNINGS = 3
_HINT_STEPS = 4 * 10**6  # function calls for all the variants of a refuted claim, which take about two seconds
_DOUBT = 100  # a difference within this many times the rounding is neither explained by it nor certain
_RELATIONS = {"=": "", "<": "below ", "≤": "at most ", ">": "above ", "≥": "at least "}
OPPOSITE = {"<": "≥", "≤": ">", ">": "≤", "≥": "<"}  # what the control of an inequality claims
_BY = {Route.ALGEBRA: "exact algebra", Route.EXACT_LOSS: "the exact loss"}
_NOWHERE = Case(Family(), {})


class Kind:
    """This is one thing that can be true or false. It does no work until it is judged."""

    family = Family()

    def at(self, case: Case, trial: Trial) -> Evidence | None:
        """Weigh the claim at one point. None says that a trial point lies outside what the claim is about."""
        raise NotImplementedError

    def control(self) -> "Kind":
        """Return a wrong variant, which the same judge has to refute."""
        raise NotImplementedError

    def proof(self) -> Evidence | None:
        """Try to show the claim for all values."""
        return None

    def second_route(self, first: Evidence, case: Case, trial: Trial) -> Evidence | None:
        """Weigh the claim at a point once more, by a route that shares nothing with the first."""
        return None

    def is_about(self, names: set[str], case: Case) -> bool:
        """Say whether a point off the grid, which differs from it in these names, still falls under the claim."""
        return False

    def variants(self) -> Iterator[tuple[str, "Kind"]]:
        """Yield the claims that a common slip would have turned into this one, each with the remedy in words."""
        return iter(())

    def correction(self, case: Case) -> tuple[Reading, str] | None:
        """Return what holds in place of a claim that fails at this point, and its scope."""
        return None

    def reading(self) -> Reading:
        """Return the claim as it was read. Asking for it checks all the input."""
        return ()

    def settled(self, trial: Trial) -> "Kind":
        """Return the claim that is to be judged, if this one has several readings or is not yet read."""
        return self


@dataclass(frozen=True, eq=False)
class _Later(Kind):
    make: Callable[[], Kind]

    def settled(self, trial: Trial) -> Kind:
        return self.make().settled(trial)

    def control(self) -> Kind:
        return self.make().control()


def later(make: Callable[Arguments, Kind]) -> Callable[Arguments, Kind]:
    """Put off making a claim until it is judged, so that listing the papers' claims derives nothing."""
    return wraps(make)(lambda *arguments, **options: _Later(cache(partial(make, *arguments, **options))))


def _at(side: Side, case: Case) -> Any:
    if isinstance(side, float):
        return sp.Rational(side) if math.isfinite(side) else sp.S(side)
    return side(case) if callable(side) and not isinstance(side, sp.Basic) else case.put(side)


def _entry(side: Side, row: int, column: int, case: Case) -> sp.Expr:
    found = _at(side, case)
    return found[row, column] if found.is_Matrix else found


def _exact_gap(case: Case, gap_at: Callable[[Case], sp.Expr], size: Any) -> tuple[Any, Any, bool]:
    """Return a difference, how far the rounding of floats can move it, and whether its sign is certain."""
    difference = gap_at(case)
    gap, rounding = value_at(difference, case.values), max(case.family.rounded.values(), default=0.0)
    if floats := difference.atoms(sp.Float):  # from a root or a long inverse; half their digits are trusted
        decimals = mpmath.ldexp(max(size, 1), -min(x._prec for x in floats) // 2)
        if abs(gap) <= _DOUBT * decimals and not rounding:
            return gap, decimals, False
    if gap == 0:
        return gap, 0, not floats and sign_at(difference, case.values) == 0
    if not abs(gap) <= rounding ** (1 / 3) * max(size, 1) < mpmath.inf:  # no rounding is magnified that much
        return gap, 0, True
    moved = 0
    for nudged in map(case.nudged, range(3)):
        try:
            moved += abs(value_at(gap_at(nudged), nudged.values) - gap)
        except (BadInput, NotReal, Undecided, TypeError):  # the nudge broke what the formula rests on
            moved += rounding * size
    return gap, moved, True


def compare(
    what: str, found: Figure | Side, relation: str, claimed: Side, case: Case = _NOWHERE, resolution: float = math.inf
) -> Evidence:
    """Weigh the claim that a figure, or an exact formula, stands in a relation to another.

    An equality is confirmed only if all that the figure allows lies within `resolution` of the claim.
    """
    found = found if isinstance(found, Figure) else exactly(found)
    if found.formula is None and math.isnan(found.value):
        summary = f"{what} is not known: {found.doubt or 'it is no number'}"
        return Evidence("identity", INCONCLUSIVE, summary, route=found.route)
    side = found.value if found.formula is None else found.formula
    if (ours := _at(side, case)).is_Matrix:
        return worst(
            compare(
                f"{what}, in entry ({i + 1}, {j + 1}),",
                partial(_entry, side, i, j),
                relation,
                partial(_entry, claimed, i, j),
                case,
            )
            for i, j in np.ndindex(ours.shape)
        )
    stated, value = value_at(_at(claimed, case), case.values), value_at(ours, case.values)
    if mpmath.isinf(value) or mpmath.isinf(stated):
        gap, rounding, is_certain = value - stated, 0, True
    else:
        gap, rounding, is_certain = _exact_gap(case, lambda at: _at(side, at) - _at(claimed, at), abs(value))
    error = found.error + rounding
    beyond = error + found.margin + _DOUBT * rounding
    excess = {"=": abs(gap), "<": gap, "≤": gap, ">": -gap, "≥": -gap}[relation]
    is_tie = gap == 0 == beyond and is_certain
    if found.doubt or mpmath.isnan(gap):
        verdict = INCONCLUSIVE
    elif excess > beyond or (is_tie and relation in "<>"):
        verdict = REFUTED
    elif relation == "=":
        verdict = CONFIRMED if excess <= error and excess + found.error <= resolution else INCONCLUSIVE
    else:  # a bound that is attained may be missed by rounding
        is_attained = relation in "≤≥" and found.formula is not None and excess <= error
        verdict = CONFIRMED if excess < -beyond or is_attained else INCONCLUSIVE

    summary = f"{what} is {short(value)}" + (f" ± {short(found.error, 2)}" if found.error else "")
    summary += f" by {_BY.get(found.route, found.route)}" + (f" ({found.remark})" if found.remark else "")
    if is_tie and relation == "=":
        summary += ", as claimed"
    else:
        summary += f", {'but' if verdict == REFUTED else 'and'} is claimed to be {_RELATIONS[relation]}{short(stated)}"
    if 0 < abs(gap) < 1e-4 * abs(value) and (verdict == REFUTED or not found.error):
        summary += f"; they differ by {short(abs(gap), 2)}"
    if rounding and abs(gap) <= beyond:
        summary += ", which the rounding of floats may explain"
    elif verdict == INCONCLUSIVE:
        summary += f"; {found.doubt or 'that is too close to tell'}"
    kind = "identity" if relation == "=" else "inequality"
    return Evidence(
        "simulation" if found.route == Route.SIMULATION else "counterexample" if verdict == REFUTED else kind,
        verdict,
        summary,
        proved=found.route == Route.ALGEBRA and verdict != INCONCLUSIVE and is_certain and not abs(gap) < beyond,
        tests=found.tests,
        quantity=what,
        route=found.route,
        claimed=float(stated),
        found=float(value),
    )


def first_decisive(evidence: Iterable[Evidence]) -> Evidence:
    """Return the first piece that decides, without making the later ones. If none does, return the last."""
    for piece in evidence:
        if piece.verdict != INCONCLUSIVE:
            break
    return piece


def _weighed(weigh: Callable[[Case, Trial], Evidence | None], case: Case, trial: Trial) -> Evidence | None:
    try:
        evidence = weigh(case, trial)
    except NotReal:
        if case.family.drawn:  # the claim is about the values at which it means something
            return None
        evidence = Evidence("counterexample", REFUTED, "the formula is not a finite real number here", proved=True)
    except Undecided as error:
        evidence = Evidence("identity", INCONCLUSIVE, str(error) or "exact algebra cannot tell the two sides apart")
    point = {name: plain(x) for name, x in case.point.items() if not x.is_Matrix}
    if evidence is None or evidence.scope:
        return evidence
    return replace(evidence, scope=str(case), reading=case.reading(), point=point)


def _proof(kind: Kind) -> Evidence | None:
    with contextlib.suppress(Unsupported, NotReal):
        return attempted(kind.proof)
    return None


def _on_grid(kind: Kind, trial: Trial) -> tuple[dict[Case, Evidence], Evidence | None]:
    """Weigh the claim at its points until one refutes it, and then try for a proof. That ends the trial points."""
    family, found, proof = kind.family, dict[Case, Evidence](), None
    enough = max(2, len(family.points))  # trial points before a proof, which may not reach all the grid's values
    cases = family.grid and (family.trials() if family.drawn else progress.each(family.grid, "points", "verify"))
    for case in cases:
        if evidence := _weighed(kind.at, case, trial.with_room_for(len(family.points))):
            found[case] = evidence
            if evidence.verdict == REFUTED:
                return found, None
            if family.drawn and len(found) == enough and (proof := _proof(kind)):
                break
            if family.drawn and len(found) >= max(_OFF_GRID[evidence.route], enough):
                break
    if not found:
        found[family.grid[0]] = Evidence("identity", INCONCLUSIVE, "at no trial point is the true value known")
    elif not (family.drawn and len(found) >= enough) and worst(found.values()).verdict == CONFIRMED:
        proof = _proof(kind)
    return found, proof


def _off_grid(kind: Kind, cases: list[Case], route: Route, trial: Trial) -> Iterator[Evidence]:
    """Yield each miss off the grid, or word that there was none. A miss that falls under the claim unsettles it."""
    held, tests, misses = 0, 0, list[Evidence]()
    neighbours = list(islice(kind.family.neighbours(cases), _OFF_GRID[route]))
    for names, case in progress.each(neighbours, "points off the grid", "verify"):
        with contextlib.suppress(BadInput, Undecided):  # past a limit of the route
            counts = kind.is_about(names, case)
            is_wanted = counts or (route == Route.ALGEBRA and len(misses) < _WARNINGS)
            if is_wanted and (evidence := _weighed(kind.at, case, trial)):
                held, tests = held + (evidence.verdict == CONFIRMED), tests + evidence.tests
                if evidence.verdict == REFUTED:
                    summary = f"it fails off the grid, at {case}: {evidence.summary}"
                    miss = replace(evidence, kind="warning", verdict=INCONCLUSIVE, summary=summary, proved=False)
                    misses.insert(0 if counts else len(misses), replace(miss, supporting=not counts))
                    if counts:
                        break
    yield from misses
    if held and not misses:
        summary = (
            f"there is no proof for other values, but it also holds at each point that was tried off the grid ({held})"
        )
        yield Evidence("off the grid", CONFIRMED, summary, tests=tests, supporting=True, route=route)


def _slip(kind: Kind, case: Case, trial: Trial) -> str | None:
    """Return the remedy of the first variant that holds."""
    for remedy, variant in kind.variants():
        with contextlib.suppress(BadInput):
            twin = variant.family.case_at(case.point) or variant.family.grid[0]
            first = _weighed(variant.at, twin, trial)  # far quicker than a whole judging
            is_near = first is not None and first.verdict == CONFIRMED
            if is_near and all(x.verdict == CONFIRMED or x.supporting for x in judge(variant, trial.briefly())):
                return remedy
    return None


def _help(kind: Kind, case: Case, trial: Trial) -> Iterator[Evidence]:
    """Yield the slip that would explain a refutation, and what holds instead."""
    if remedy := attempted(lambda: _slip(kind, case, trial), _HINT_STEPS):
        yield Evidence("hint", REFUTED, f"it would hold {remedy}", supporting=True)
    with contextlib.suppress(BadInput, NotReal):
        if right := attempted(lambda: kind.correction(case), 10 * _HINT_STEPS):
            reading, scope = right
            yield Evidence("correction", REFUTED, sentence(reading), scope, supporting=True, reading=reading)


def judge(kind: Kind, trial: Trial) -> Iterator[Evidence]:
    """Yield all the evidence on a claim, the deciding piece first."""
    found, proof = _on_grid(kind, trial)
    decisive = worst(found.values())
    case = next(case for case, x in found.items() if x is decisive)
    decisive = replace(decisive, tests=sum(x.tests for x in found.values()))
    if decisive.verdict == CONFIRMED and case.point:
        many = f"it holds at all {len(found)} points; at {case}, " if len(found) > 1 else ""
        exact = all(x.proved for x in found.values())
        decisive = replace(decisive, summary=many + decisive.summary, scope=kind.family.text(list(found)), proved=exact)
    yield decisive
    if decisive.verdict == CONFIRMED:
        yield from [proof] if proof else _off_grid(kind, list(found), decisive.route, trial)
    if decisive.verdict != INCONCLUSIVE and trial.seeks_second_route:
        with contextlib.suppress(BadInput):
            second = _weighed(partial(kind.second_route, decisive), case, trial)
            # The second route is the coarser one, so it never overrules the first.
            if second and second.verdict == decisive.verdict and second.route != decisive.route:
                yield replace(second, supporting=True)
    if decisive.verdict == REFUTED and trial.seeks_help:
        yield from _help(kind, case, trial)
