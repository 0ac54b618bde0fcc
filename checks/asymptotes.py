"""This module says what is known of a loss as one symbol grows, and how a claim compares with that, order by order."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import sympy as sp
from sympy.logic.boolalg import Boolean

from checks import proofs
from checks.algebra.domains import NONZERO, Domain
from checks.algebra.limits import finally_chosen, general_limit, limits_at
from checks.algebra.signs import NotReal, Undecided, sign_at, value_at
from checks.cases import Case, Family
from checks.judge import compare
from checks.routes import closed_form, expand, remembered
from checks.sizes import example_counts
from checks.verdicts import CONFIRMED, INCONCLUSIVE, Evidence
from checks.words import short
from theory.losses.estimators.ridge import proportional_risk
from theory.losses.expansion import MAX_ORDER
from theory.models import AnyTask, Predictor, Unsupported
from theory.models.errors import BadInput
from theory.models.mixture import components
from theory.models.moments import noise_in_loss

MOST_ORDERS = 8
_ENDLESS = (sp.oo, -sp.oo, sp.nan)


@dataclass(frozen=True)
class Remainder:
    """A claimed remainder is o(1/n^order), or with `big` O(factor/n^order)."""

    order: int
    big: bool = False
    factor: sp.Expr = sp.S.One
    is_written: bool = False

    @staticmethod
    def of(rate: sp.Expr, big: bool, n: sp.Symbol) -> "Remainder":
        """Read a rate. A constant factor in it says nothing, as long as it is not 0."""
        factor, shape = sp.factor(rate).as_independent(n, as_Add=False)
        base, power = shape.as_base_exp() if shape != 1 else (n, sp.S.Zero)
        if factor == 0 or base != n or not power.is_Integer or not -MOST_ORDERS <= power <= 0:
            raise BadInput(f"a remainder must be of order 1, 1/{n}, 1/{n}^2 and so on, but this one is of order {rate}")
        return Remainder(int(-power), big, factor)

    def term(self, n: sp.Symbol) -> sp.Expr:
        return sp.Function("O" if self.big else "o")(self.factor / n**self.order)


@dataclass(frozen=True)
class Asymptote:
    """A quantity is expr + o(remainder) wherever `conditions` holds. A closed form has the remainder 0."""

    expr: sp.Expr
    remainder: sp.Expr = sp.S.Zero
    conditions: Boolean = sp.true
    reason: str = ""  # why no further order is known
    exceeds: sp.Expr | None = None  # the rest is no O(exceeds), unless infinite terms cancel
    is_above: bool = False  # the rest is positive, so that nothing can cancel

    def reaches(self, n: sp.Symbol, order: int, case: Case | None = None) -> bool:
        """Say whether the remainder is o(1/n^order). It proves nothing finer."""
        if self.remainder == 0:
            return True
        rate = self.remainder if case is None else case.put(self.remainder)
        if case is None:  # each term's factor without n is finite for all values
            rate = sp.Add(*(x.as_independent(n, as_Add=False)[1] for x in sp.Add.make_args(sp.expand(rate)) if x != 0))
        return is_bounded(rate * n**order, n, case)


def is_bounded(expression: sp.Expr, n: sp.Symbol, case: Case | None = None) -> bool:
    try:
        return not any(x in _ENDLESS for x in limits_at(expression, n, case.values if case else {}))
    except (NotReal, Undecided):
        return False


def _proportional(model: Predictor, task: AnyTask, n: sp.Symbol) -> Asymptote:
    total = Asymptote(noise_in_loss(task), reason="ridge's loss is known no further")
    for weight, part in components(task):
        limit, correction, remainder, ratio, penalty = proportional_risk(model, part)
        risk = limit + correction
        is_rational = all(x.is_rational_function(n) for x in (ratio, penalty))
        if not (is_rational and is_bounded(ratio, n) and is_bounded(1 / (penalty + (1 - ratio) ** 2), n)):
            raise Unsupported("ridge has a limit in closed form only for a bounded d/D, and at d = D with a penalty")
        total = replace(total, expr=total.expr + weight * risk, remainder=total.remainder + weight * remainder)
    return total


@remembered
def _asymptote(model: Predictor, task: AnyTask, n: sp.Symbol, order: int) -> Asymptote:
    if (closed := closed_form(model, task)) is not None:
        return Asymptote(closed)
    counts = example_counts(task)
    if any(count.free_symbols == {n} and is_bounded(count, n) for count in counts) or not sp.Tuple(*counts).has(n):
        raise Unsupported(f"the loss is known for many examples, but their number does not grow with {n}")
    with contextlib.suppress(Unsupported):
        return _proportional(model, task, n)
    small, reason = sum(1 / count for count in counts), ""
    wanted = next((k for k in range(MAX_ORDER) if Asymptote(sp.S.Zero, small**k).reaches(n, order)), MAX_ORDER)
    for k in range(max(wanted, 1), 0, -1):
        try:
            loss = expand(model, task, k)
            break
        except Unsupported as error:
            if k == 1:
                raise
            reason = reason or str(error)
    known = loss._up_to(min(wanted, loss._known))
    exceeds = small ** (known.order + 1) if loss._diverges and known.order == loss._known else None
    is_above = loss._unbiased and not known.order
    return Asymptote(known.expr, small**known.order, known.conditions, loss._missing or reason, exceeds, is_above)


def general_asymptote(family: Family, order: int, which: int = 0) -> Asymptote | None:
    """Return what is known of one model's loss for all values. If nothing grows, that is its closed form."""
    try:
        return _asymptote(family.descriptions[which], family.task, family.growing, order)
    except Unsupported:
        return None


def known_loss(family: Family, order: int, which: int = 0) -> Asymptote | None:
    """Return one model's loss for all values of the symbols, if it is known to this order."""
    found = general_asymptote(family, order, which)
    return found if found and found.reaches(family.growing, order) else None


def asymptote_at(case: Case, order: int, which: int = 0) -> Asymptote:
    """Return what is known at one point, to be read at its values. It raises Unsupported if nothing is."""
    n, found = case.family.growing, general_asymptote(case.family, order, which)
    try:
        is_enough = found and case.satisfies(found.conditions) and found.reaches(n, order, case)
    except Undecided:
        is_enough = False
    if not (found and is_enough):  # at a special point heads may merge or vanish, which the general formula hides
        found = _asymptote(case.models[which], case.task, n, order)
    return replace(found, expr=finally_chosen(case.put(found.expr), n, case.values))


def coefficient(expression: sp.Expr, order: int, case: Case) -> sp.Expr:
    """Return the coefficient of 1/n^order, or an infinite one before it. Of two limits, the larger counts."""
    n = case.family.growing
    if expression == sp.oo:
        return expression
    for k in range(order + 1):
        found = max(limits_at(expression * n**k, n, case.values), key=lambda x: abs(value_at(x, case.values)))
        if found in _ENDLESS:  # SymPy's is_infinite takes seconds on nested roots
            break
        expression -= found / n**k
    return found


def order_name(n: sp.Symbol, order: int) -> str:
    return "the limit" if order == 0 else f"the coefficient of {1 / n**order}"


def _own_coefficient(side: sp.Expr, order: int, case: Case) -> sp.Expr:
    try:
        return coefficient(side, order, case)
    except Undecided:
        return sp.nan


def by_orders(
    case: Case, truth_at: Callable[[Case], Asymptote], claimed: sp.Expr, remainder: Remainder
) -> Iterator[Evidence]:
    """Compare a claim with the truth, as far as both go, and stop at the first order that is not confirmed."""
    n, truth = case.family.growing, truth_at(case)
    with contextlib.suppress(Undecided):  # what the truth cancels may still have no value
        limits_at(case.put(claimed), n, case.values)

    def gap(order: int, at: Case) -> sp.Expr:
        return coefficient(truth_at(at).expr - at.put(claimed), order, at)

    for order in range(remainder.order + 1):
        if not truth.reaches(n, order, case):
            return
        what, found = order_name(n, order), _own_coefficient(truth.expr, order, case)
        if found.has(*_ENDLESS):
            evidence = compare(f"{what} of the difference", partial(gap, order), "=", 0, case)
        else:
            evidence = compare(what, found, "=", lambda at, k=order, found=found: found - gap(k, at), case)
        is_last = remainder.big and order == remainder.order
        if is_last and evidence.verdict != CONFIRMED and not (left_open := gap(order, case)).has(*_ENDLESS):
            is_open = sign_at(case.put(remainder.factor), case.values) != 0
            note = "the remainder leaves it open" if is_open else f"the remainder's {remainder.factor} is 0 here"
            summary = (
                f"{order_name(n, order)} of the difference is {short(value_at(left_open, case.values))}, and {note}"
            )
            evidence = Evidence("identity", CONFIRMED if is_open else INCONCLUSIVE, summary, proved=is_open)
        yield evidence
        if evidence.verdict != CONFIRMED:
            return


def proof_of_remainder(family: Family, claimed: sp.Expr, truth: Asymptote, remainder: Remainder) -> Evidence | None:
    """Prove that a formula differs from the truth by no more than the claimed remainder."""
    n, derived = family.growing, truth.expr
    with contextlib.suppress(Undecided):  # a case that depends on other symbols stays, and blocks the proof
        derived = finally_chosen(derived, n, {})

    def follows(domain: Domain, formula: sp.Expr, factor: sp.Expr, loss: sp.Expr) -> bool:
        limit = general_limit((formula - loss) * n**remainder.order, n, domain)
        return limit is not None and ((remainder.big and domain.meets([(factor, NONZERO)])) or domain.is_zero(limit))

    summary = f"the claim differs from the derived formula by {remainder.term(n)}"
    return proofs.prove(family, [claimed, remainder.factor], [derived], follows, summary, truth.conditions)
