"""Judge a formula that is claimed to equal, approximate or bound the exact loss."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import mpmath
import sympy as sp

from checks import rounding, wording
from checks.algebra.domains import NONNEGATIVE, needs
from checks.algebra.identities import attempted
from checks.algebra.signs import NotReal, Undecided, sign_at, value_at
from checks.budget import RESOLUTION, Trial
from checks.cases import Case, Family
from checks.exact_losses import SURE, closed_form_at, general_closed_form
from checks.kinds.simulated import Simulated, margins
from checks.matrices import in_normal_form, open_inverses
from checks.routes import exact_loss, simulate
from checks.scopes import scope_of
from checks.sizes import example_counts
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, decided
from montecarlo.estimate import with_error
from theory.models import Unsupported
from theory.models.errors import BadInput

_PROMPTS = (100_000, 4_000_000)
_NEEDED_DIGITS = 1e-5  # an equality is confirmed by quadrature only if its relative error is below this


@dataclass(frozen=True)
class Question:
    formula: sp.Expr
    kind: str  # "exact", "upper" or "lower"
    rtol: sp.Expr | None
    family: Family
    rounded: frozenset[sp.Rational] = frozenset()  # numbers in the formula that were floats

    @property
    def is_equality(self) -> bool:
        return self.kind == "exact" and self.rtol is None

    def margins(self, formula: sp.Expr, loss: sp.Expr) -> list[sp.Expr]:
        """The claim holds if none of these is negative."""
        give = 0 if self.rtol is None else self.rtol * loss
        return {"upper": [formula - loss], "lower": [loss - formula]}.get(
            self.kind, [formula - loss + give, loss - formula + give]
        )

    def room(self, claimed: float, loss: float) -> float:
        return float(min(self.margins(sp.Float(claimed), sp.Float(loss))))

    def finding(self, verdict: str, claimed: mpmath.mpf, found: float, text: str, route: Route) -> Evidence:
        relation = {"exact": "claimed", "upper": "claimed at most", "lower": "claimed at least"}[self.kind]
        summary = f"the loss: {relation} {wording.short(claimed)}, {text}"
        if self.rtol is not None and 0 < found < math.inf:
            summary += f"; the formula is {wording.short(100 * abs(claimed / found - 1), 3)}% off"
        kind = "counterexample" if verdict == REFUTED else "identity" if self.is_equality else "inequality"
        figures = {"claimed": float(claimed), "mean" if route == Route.SIMULATION else "exact": found}
        exact = route == Route.ALGEBRA and verdict != INCONCLUSIVE
        return Evidence(
            kind,
            verdict,
            summary,
            "",
            figures,
            exact,
            quantity="the loss",
            route=route,
            claimed=float(claimed),
            found=found,
        )

    def on_grid(self, trial: Trial) -> tuple[Case, Evidence]:
        trial = trial.with_room_for(len(_PROMPTS) * len(self.family.cases))
        return self.family.on_grid(lambda case: _at(self, case, trial))

    def proof(self) -> Evidence | None:
        loss = general_closed_form(self.family)
        return None if loss is None else attempted(lambda: _proof(self, loss))

    def is_derived(self) -> bool:
        return True

    def judge(self, trial: Trial) -> Iterator[Evidence]:
        return _judge(self, trial)


def _by_closed_form(question: Question, case: Case, claimed: mpmath.mpf, loss: sp.Expr) -> Evidence:
    formula, found = question.formula, value_at(loss, case.values)
    inexact, text = rounding.is_rounded(question.family, formula, loss), f"exact {wording.short(found)}"
    margins = question.margins(formula, loss)
    room = min(value_at(x, case.values) for x in margins)
    if room >= 0:
        if not inexact:
            [sign_at(x, case.values) for x in margins]  # raises if a tie is not certain
        return question.finding(CONFIRMED, claimed, float(found), text, Route.ALGEBRA)
    allowed = rounding.slack(
        formula, question.rounded, lambda x: value_at(x - loss, case.values), found if inexact else None
    )
    verdict = rounding.verdict_on(room, allowed)
    text += f", a miss by {wording.short(-room, 3)}"
    text += "" if verdict == REFUTED else ", which the rounding of the floats in the claim may explain"
    evidence = question.finding(verdict, claimed, float(found), text, Route.ALGEBRA)
    return replace(evidence, proved=verdict == REFUTED)


def _by_quadrature(question: Question, case: Case, claimed: mpmath.mpf) -> Evidence:
    exact = exact_loss(case.model, case.task)
    found, error = float(exact), exact.error + 1e-14 * float(exact)
    room = question.room(claimed, found)
    holds = room >= -error and error <= _NEEDED_DIGITS * found if question.is_equality else room > SURE * error
    verdict = decided(refuted=room < -SURE * error, confirmed=holds)
    text = f"exact {with_error(found, error)}" + "; that is too close to tell" * (verdict == INCONCLUSIVE)
    return question.finding(verdict, claimed, found, text, Route.EXACT_LOSS)


def _by_simulation(question: Question, case: Case, claimed: mpmath.mpf, trial: Trial) -> Evidence:
    if question.is_equality and abs(claimed) < 1e300:
        simulated = Simulated(case.model, case.task, "auto", claimed=float(claimed), prompts=_PROMPTS[-1])
        return next(simulated.evidence(trial))
    for prompts in _PROMPTS:
        estimate = simulate(case.model, case.task, prompts, trial.seed)
        room, margin = (
            question.room(claimed, estimate.mean),
            (1 + float(question.rtol or 0)) * margins(estimate, trial)[1],
        )
        verdict = decided(refuted=estimate.reliable and room < -margin, confirmed=estimate.reliable and room > margin)
        if verdict != INCONCLUSIVE or math.isinf(estimate.mean):
            break
    text = f"simulated {with_error(estimate.mean, estimate.stderr)}"
    text += f"; {estimate.note or 'that is too close to tell'}" * (verdict == INCONCLUSIVE)
    evidence = question.finding(verdict, claimed, estimate.mean, text, Route.SIMULATION)
    return replace(evidence, kind="simulation", tests=len(_PROMPTS))


def _at(question: Question, case: Case, trial: Trial) -> Evidence:
    try:
        claimed = value_at(question.formula, case.values)
        loss = closed_form_at(question.family, case)
        if loss == sp.oo:
            verdict = CONFIRMED if question.kind == "lower" else REFUTED
            return question.finding(verdict, claimed, math.inf, "but it is infinite", Route.ALGEBRA)
        if loss is not None:
            return _by_closed_form(question, case, claimed, loss)
    except NotReal:
        return wording.not_real()
    except Undecided:
        return wording.unsettled("exact algebra cannot tell the formula from the loss here, nor show them equal")
    try:
        return _by_quadrature(question, case, claimed)
    except Unsupported:
        return _by_simulation(question, case, claimed, trial)


def _proof(question: Question, loss: sp.Expr) -> Evidence | None:
    formula, family = question.formula, question.family
    inverses = open_inverses(family, [formula], [loss])
    formula, loss = (family.matrices and in_normal_form(family, formula, loss)) or (formula, loss)
    domain, scope = scope_of(family, derived=loss, inverses=inverses)
    formula, loss = domain.resolved(formula), domain.resolved(loss)
    if question.rounded or loss.has(sp.Float, sp.Piecewise, sp.oo) or not domain.meets([*needs(formula), *needs(loss)]):
        return None
    if domain.is_zero(formula - loss):
        return wording.proof("the formula equals the derived closed form", scope)
    if not question.is_equality and domain.meets((x, NONNEGATIVE) for x in question.margins(formula, loss)):
        return wording.proof("the inequality follows from the derived closed form", scope, "inequality")
    return None


def _second_route(question: Question, case: Case, decisive: Evidence, trial: Trial) -> Iterator[Evidence]:
    """Simulation, where a miss is large enough for it to see."""
    if decisive.route == Route.SIMULATION or decisive.claimed is None or decisive.found is None:
        return
    if (
        math.isfinite(decisive.found)
        and -question.room(decisive.claimed, decisive.found) > RESOLUTION / 2 * decisive.found
    ):
        with contextlib.suppress(BadInput):  # past the simulator's limits
            if case.task.d * max(example_counts(case.task)) <= 10**3:
                estimate = simulate(case.model, case.task, _PROMPTS[0], trial.seed)
                room = question.room(decisive.claimed, estimate.mean)
                if estimate.reliable and room < -2 * margins(estimate, trial)[1]:
                    text = f"simulated {with_error(estimate.mean, estimate.stderr)}"
                    found = question.finding(REFUTED, decisive.claimed, estimate.mean, text, Route.SIMULATION)
                    yield case.locate(replace(found, kind="simulation", supporting=True))


def _judge(question: Question, trial: Trial) -> Iterator[Evidence]:
    family = question.family
    case, decisive = question.on_grid(trial)
    yield decisive
    loss = general_closed_form(family)
    if decisive.verdict == REFUTED:
        if loss is not None:
            yield wording.correction(question.formula, loss, scope_of(family, derived=loss)[1])
        yield from _second_route(question, case, decisive, trial)
    elif decisive.verdict == CONFIRMED:
        proof = question.proof()
        yield from [proof] if proof else family.off_grid(lambda case: _at(question, case, trial), decisive.route)
