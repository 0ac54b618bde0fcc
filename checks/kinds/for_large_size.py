"""Judge a formula that is claimed to hold as one symbol grows: by exact limits at exact points, then by a proof."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import mpmath
import sympy as sp

from checks import rounding, wording
from checks.algebra.domains import NONZERO
from checks.algebra.identities import attempted
from checks.algebra.limits import always_fades, finally_chosen, limits_at
from checks.algebra.signs import NotReal, Undecided, is_true, sign_at, value_at
from checks.asymptotes import Asymptote, asymptote_at, general_asymptote, term
from checks.budget import Trial
from checks.cases import Case, Family
from checks.growth import extrapolated, keeps_growing
from checks.kinds.converges import exact_loss_tends_to
from checks.matrices import in_normal_form, open_inverses
from checks.scopes import scope_of
from checks.sizes import shared_sizes
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route
from theory.models import Unsupported


@dataclass(frozen=True)
class Remainder:
    """o(1/n^order), or with `big` O(factor/n^order)."""

    order: int
    big: bool = False
    factor: sp.Expr = sp.S.One

    def term(self, n: sp.Symbol) -> sp.Expr:
        return sp.Function("O" if self.big else "o")(self.factor / n**self.order)

    def text(self, n: sp.Symbol) -> str:
        return str(self.term(n))


@dataclass(frozen=True)
class Question:
    formula: sp.Expr
    remainder: Remainder
    family: Family
    rounded: frozenset[sp.Rational] = frozenset()  # numbers in the formula that were floats

    @property
    def n(self) -> sp.Symbol:
        return self.family.growing

    def quantity(self, order: int) -> str:
        return "the limit" if order == 0 else f"the coefficient of {1 / self.n**order}"

    def is_only_bounded(self, order: int, case: Case) -> bool:
        """Whether the claim leaves this order's coefficient open. O(0) does not."""
        last = self.remainder.big and order == self.remainder.order
        return last and sign_at(self.remainder.factor, case.values) != 0

    def on_grid(self, trial: Trial) -> tuple[Case, Evidence]:
        return self.family.on_grid(lambda case: _at(self, case))

    def proof(self) -> Evidence | None:
        truth = general_asymptote(self.family, self.remainder.order)
        return None if truth is None else attempted(lambda: _proof(self, truth))

    def is_derived(self) -> bool:
        family, order = self.family, self.remainder.order
        try:
            return all(asymptote_at(family, case, order).order >= order for case in family.cases)
        except Unsupported:
            return True  # other matrices would not change that

    def judge(self, trial: Trial) -> Iterator[Evidence]:
        return _judge(self, trial)


def _largest_limit(expression: sp.Expr, n: sp.Symbol, case: Case) -> sp.Expr:
    """Of a formula that alternates, the limit further from 0."""
    return max(limits_at(expression, n, case.values), key=lambda x: abs(value_at(x, case.values)))


def _derived_figure(truth: Asymptote, n: sp.Symbol, order: int, case: Case) -> mpmath.mpf:
    try:
        return value_at(term(truth, n, order, case), case.values)
    except (NotReal, Undecided):
        return mpmath.nan


def _compare(question: Question, case: Case, truth: Asymptote) -> Evidence:
    """Order by order, as far as the claim and the truth both go."""
    n, formula, exact = question.n, question.formula, True
    gap, inexact = formula - truth.expr, rounding.is_rounded(question.family, formula, truth.expr)
    for order in range(int(min(question.remainder.order, truth.order)) + 1):
        miss, found = _largest_limit(gap * n**order, n, case), _derived_figure(truth, n, order, case)
        difference, quantity = value_at(miss, case.values), question.quantity(order)
        if question.is_only_bounded(order, case) and not miss.is_infinite:
            remark = "; the claim needs only that their difference is finite"
            return wording.compared(CONFIRMED, quantity, found + difference, found, remark, exact=exact)
        if difference == 0 and (inexact or sign_at(miss, case.values) == 0):
            exact = exact and not inexact
            evidence = wording.compared(CONFIRMED, quantity, found, found, exact=exact)
            continue

        def figure(nudged: sp.Expr, order: int = order, gap: sp.Expr = gap) -> mpmath.mpf:
            rest = gap + nudged - formula
            for k in range(order):  # the nudge moves the earlier orders too
                rest -= _largest_limit(rest * n**k, n, case) / n**k
            return value_at(_largest_limit(rest * n**order, n, case), case.values)

        size = found if inexact and mpmath.isfinite(found) else None
        allowed = 0 if miss.is_infinite else rounding.slack(formula, question.rounded, figure, size)
        verdict = rounding.verdict_on(difference, allowed)
        if verdict == REFUTED and question.remainder.big and order == question.remainder.order and not miss.is_infinite:
            return wording.unsettled(
                f"the remainder's factor {question.remainder.factor} is 0 here, and {quantity} is not"
            )
        remark = f", difference {wording.short(difference, 3)}"
        remark += "" if verdict == REFUTED else ", which the rounding of the floats in the claim may explain"
        claimed = found + difference
        if miss.is_infinite:
            claimed = _derived_figure(Asymptote(formula, order), n, order, case)
        evidence = wording.compared(verdict, quantity, claimed, found, remark, exact=verdict == REFUTED)
        if verdict != CONFIRMED:
            return evidence
        gap, exact = gap - miss / n**order, False
    return evidence if truth.order >= question.remainder.order else _beyond(question, case, truth, gap)


def _beyond(question: Question, case: Case, truth: Asymptote, gap: sp.Expr) -> Evidence:
    """The claim is right as far as the truth is known, and goes further."""
    n, order = question.n, int(truth.order) + 1
    agreed = f"it is right up to {question.quantity(order - 1)}, but {truth.reason}"
    if not truth.diverges or _largest_limit(gap * n**order, n, case).is_infinite:
        return wording.unsettled(agreed)
    # Above the label noise nothing can cancel the infinite term. Else the exact loss has to show it.
    if truth.unbiased or keeps_growing(case, n, truth.expr, order):
        return Evidence(
            "counterexample", REFUTED, truth.reason, proved=truth.unbiased, quantity=question.quantity(order)
        )
    return wording.unsettled(agreed)


def _by_extrapolation(question: Question, case: Case, reason: str) -> Evidence:
    n, rest, terms = question.n, question.formula, []
    for order in range(question.remainder.order + 1):
        limit, *others = limits_at(rest * n**order, n, case.values)
        if limit.is_infinite or any(x.is_infinite or sign_at(x - limit, case.values) for x in others):
            return wording.unsettled(f"{reason}, and the formula has no series in 1/{n} to extrapolate against")
        terms.append(float(value_at(limit, case.values)))
        rest -= limit / n**order
    try:
        return extrapolated(case, n, terms, last_is_open=question.is_only_bounded(order, case))
    except Unsupported as error:
        return wording.unsettled(f"{reason}, and the exact loss cannot be extrapolated: {error}", Route.EXACT_LOSS)


def _at(question: Question, case: Case) -> Evidence:
    n = question.n
    try:
        with contextlib.suppress(Undecided):  # what the truth cancels may still have no value
            limits_at(question.formula, n, case.values)
        try:
            truth = asymptote_at(question.family, case, question.remainder.order)
        except Unsupported as error:
            return _by_extrapolation(question, case, str(error))
        truth = replace(truth, expr=finally_chosen(truth.expr, n, case.values))
        if truth.expr == sp.oo:
            return Evidence("counterexample", REFUTED, f"the loss is infinite for large {n}", proved=True)
        return _compare(question, case, truth)
    except NotReal:
        return wording.not_real()
    except Undecided:
        return wording.unsettled(f"exact algebra cannot settle what the formula does as {n} grows")


def _proof(question: Question, truth: Asymptote) -> Evidence | None:
    family, n, remainder = question.family, question.n, question.remainder
    if truth.order < remainder.order or question.rounded or truth.expr.has(sp.Float):
        return None
    formula, derived = question.formula, truth.expr
    if family.matrices:
        if (scalars := in_normal_form(family, formula, derived)) is None:
            return None
        formula, derived = scalars
    inverses = open_inverses(family, [question.formula], [truth.expr])
    domain, scope = scope_of(family, truth.conditions, derived, inverses)
    with contextlib.suppress(Undecided):  # a case that depends on other symbols stays, and blocks the proof
        derived = finally_chosen(derived, n, {})
    gap = (formula - derived) * n**remainder.order
    bounded = remainder.big and domain.meets([(remainder.factor, NONZERO)])
    if not always_fades(gap, n, domain, or_bounded=bounded):
        return None
    return wording.proof(f"claimed minus derived is {remainder.text(n)}", scope)


def _second_route(question: Question, case: Case, decisive: Evidence, trial: Trial) -> Iterator[Evidence]:
    """The exact loss against the figure that decided."""
    claimed, task = decisive.claimed, case.task
    if claimed is None or not abs(claimed) < 1e300 or decisive.route != Route.ALGEBRA:
        return
    with contextlib.suppress(Unsupported):
        if (
            asymptote_at(question.family, case, 0).order > 0
            or shared_sizes(task).get("D") != question.n
            or question.remainder.big
            or decisive.quantity not in map(question.quantity, (0, 1))
        ):
            return
        limit = float(value_at(asymptote_at(question.family, case, 0).expr, case.values))
        figures = (claimed,) if decisive.quantity == question.quantity(0) else (limit, claimed)
        for found in exact_loss_tends_to(case.model, task, *figures).evidence(trial):
            # This route resolves 1%, and far-out humps can mislead it. So it never overrules exact algebra.
            if found.verdict == decisive.verdict:
                yield case.locate(replace(found, supporting=True))


def _judge(question: Question, trial: Trial) -> Iterator[Evidence]:
    family, order = question.family, question.remainder.order
    case, decisive = question.on_grid(trial)
    yield decisive
    truth = general_asymptote(family, order)
    if decisive.verdict == REFUTED and truth is not None:
        yield wording.correction(question.formula, truth.expr, scope_of(family, truth.conditions)[1])
    elif decisive.verdict == CONFIRMED:
        if proof := question.proof():
            yield proof
        else:

            def where_derived(case: Case) -> Evidence | None:
                with contextlib.suppress(Undecided):
                    if truth is None or is_true(truth.conditions, case.values):
                        return _at(question, case)
                return None

            yield from family.off_grid(where_derived, decisive.route)
    if decisive.verdict != INCONCLUSIVE:
        yield from _second_route(question, case, decisive, trial)
