"""One model has a smaller loss than another."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import mpmath
import sympy as sp

from checks import cases, matrices, rounding, wording
from checks.algebra.domains import NONNEGATIVE, POSITIVE, needs
from checks.algebra.identities import attempted
from checks.algebra.limits import final_sign
from checks.algebra.signs import NotReal, Undecided, sign_at, value_at
from checks.asymptotes import asymptote_at, general_asymptote, term
from checks.budget import Trial
from checks.cases import Case
from checks.exact_losses import SURE, closed_form_at, general_closed_form
from checks.kinds.simulated import margins, reliably
from checks.routes import compare, exact_loss
from checks.scopes import scope_of
from checks.sizes import usual_growing
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, decided
from montecarlo.estimate import Estimate, with_error
from theory.losses import lemma
from theory.losses.estimators.risks import has_finite_loss
from theory.models import AnyTask, Attention, Predictor, Unsupported
from theory.models.description import holds_own_code, named
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.sparse import OLS, Ridge

_ORDERS = 2  # to which two expansions are compared
_MORE_PROMPTS = 10  # times as many, where the first run cannot tell


def _essence(model: Predictor) -> object:
    """Equal for models that always predict the same."""
    if isinstance(model, Attention) and not holds_own_code(model):
        return (
            model.activation,
            model.attend_to_self or model.activation == "linear",
            frozenset(lemma.merged_heads(model)),
        )
    return OLS() if model == Ridge(0) else model


@dataclass(frozen=True, eq=False)
class Beats:
    """See `checks.beats`. `strict=False` claims "no worse", and a `method` asks for that kind of simulation."""

    model: PredictorLike
    rival: PredictorLike
    task: AnyTask
    grid: cases.Grid = None
    _: KW_ONLY
    where: cases.Condition = None
    strict: bool = True
    method: str | None = None
    prompts: int = 50_000

    @cached_property
    def family(self) -> cases.Family:
        models = [check_pair(self.model, self.task), check_pair(self.rival, self.task, "rival")]
        D = usual_growing(self.task)
        growing = None if D is None or D.name in named({} if self.grid is None else self.grid, "grid") else D
        return cases.family(models, self.task, self.grid, self.where, growing=growing)

    @property
    def statement(self) -> str:
        large = f" for large {self.family.growing}" if self.family.growing else ""
        model, rival = self.family.models
        return f"{model} has {'a smaller' if self.strict else 'no larger'} loss than {rival}{large}"

    def _by_sign(self, sign: int, summary: str, **fields: Any) -> Evidence:
        """`sign` is that of the model's loss less the rival's, and is certain."""
        verdict = CONFIRMED if sign < 0 or (sign == 0 and not self.strict) else REFUTED
        fields = {"proved": True} | fields
        return Evidence("inequality", verdict, summary, **fields)

    def _between(self, quantity: str, ours: sp.Expr, theirs: sp.Expr, case: Case) -> Evidence | None:
        """Of two exact figures. None if they tie."""
        first, second = value_at(ours, case.values), value_at(theirs, case.values)
        gap = first - second if mpmath.isinf(first) or mpmath.isinf(second) else value_at(ours - theirs, case.values)
        if rounding.is_rounded(self.family, ours + theirs):
            if gap and rounding.verdict_on(gap, rounding.slack(ours, (), abs, second)) != REFUTED:
                raise Undecided
        elif mpmath.isnan(gap) or (gap == 0 and sign_at(ours - theirs, case.values)):
            raise Undecided
        if gap == 0:
            return None
        summary = f"{quantity} is {wording.short(first, 6)}, and the rival's {wording.short(second, 6)}"
        summary += f" (difference {wording.short(gap, 3)})"
        figures = {"first": float(first), "second": float(second), "error": 0}
        return self._by_sign(int(mpmath.sign(gap)), summary, figures=figures, quantity=quantity, found=float(gap))

    def _for_large_size(self, case: Case) -> Evidence:
        n = self.family.growing
        assert n is not None
        for order in range(_ORDERS + 1):
            ours, theirs = (asymptote_at(self.family, case, max(order, 1), which) for which in (0, 1))
            if order > min(ours.order, theirs.order):
                break
            quantity = f"the coefficient of {1 / n**order}" if order else "the limit"
            if found := self._between(quantity, term(ours, n, order, case), term(theirs, n, order, case), case):
                return found
        for sign, fast, slow in ((-1, ours, theirs), (1, theirs, ours)):
            if slow.diverges and slow.unbiased and fast.order and not term(fast, n, 1, case).is_infinite:
                who = "the model" if sign < 0 else "the rival"
                return self._by_sign(sign, f"the limits are equal, and only {who} reaches its limit at the rate 1/{n}")
        if min(ours.order, theirs.order) == math.inf:
            sign = final_sign(ours.expr - theirs.expr, n, case.values)
            words = {-1: "below", 0: "equal to", 1: "above"}[sign]
            return self._by_sign(
                sign, f"the loss agrees with the rival's to second order, and is {words} it for large {n}"
            )
        reason = min(ours, theirs, key=lambda x: x.order).reason
        return wording.unsettled(f"the losses agree as far as they are known: {reason}. Give {n} a value")

    def _by_closed_forms(self, case: Case) -> Evidence | None:
        losses = [closed_form_at(self.family, case, which) for which in (0, 1)]
        ours, theirs = (x == sp.oo for x in losses)
        if ours and theirs:
            return self._by_sign(0, "both losses are infinite")
        if (ours or theirs) and (None not in losses or has_finite_loss(case.models[ours], case.task)):
            return self._by_sign(
                1 if ours else -1, f"only the {'model' if ours else 'rival'} has an infinite mean loss"
            )
        if ours or theirs:
            return wording.unsettled("one mean loss is infinite, and the other may be")
        if losses[0] is None or losses[1] is None:
            return None
        return self._between("the exact loss", losses[0], losses[1], case) or self._by_sign(0, "the losses are equal")

    def _by_quadrature(self, case: Case) -> Evidence:
        ours, theirs = (exact_loss(model, case.task) for model in case.models)
        gap, error = float(ours) - float(theirs), ours.error + theirs.error
        verdict = decided(refuted=gap > SURE * error, confirmed=gap < -SURE * error)
        outcome = {CONFIRMED: "better by", REFUTED: "worse by", INCONCLUSIVE: "too close to tell, at a difference of"}
        summary = (
            f"the exact loss is {float(ours):.6g}, and the rival's {float(theirs):.6g}: "
            f"{outcome[verdict]} {abs(gap):.3g} (error {error:.1g})"
        )
        figures = {"first": float(ours), "second": float(theirs), "error": error}
        return Evidence(
            "inequality", verdict, summary, "", figures, route=Route.EXACT_LOSS, quantity="the exact loss", found=gap
        )

    def _by_simulation(self, case: Case, trial: Trial) -> Evidence:
        def run(prompts: int) -> Estimate:
            ordered = sorted(case.models, key=repr)  # so that a claim and its control share one run
            found = compare(*ordered, case.task, prompts, trial.seed, self.method or "auto")
            return found if ordered[0] is case.model else replace(found, mean=-found.mean)

        gap, tests = reliably(run, self.prompts), 1
        if gap.reliable and abs(gap.mean) <= margins(gap, trial)[1] and gap.stderr:
            gap, tests = run(max(gap.prompts, _MORE_PROMPTS * self.prompts)), 2
        margin = trial.threshold * gap.stderr
        verdict = decided(
            refuted=gap.reliable and gap.mean > margin > 0, confirmed=gap.reliable and gap.mean < -margin < 0
        )
        summary = f"on shared prompts, the loss less the rival's is {with_error(gap.mean, gap.stderr)}"
        summary += "" if gap.reliable else f"; {gap.note}"
        figures = {"difference": gap.mean, "stderr": gap.stderr, "prompts": gap.prompts}
        fields: dict[str, Any] = {
            "route": Route.SIMULATION,
            "quantity": "the difference of the losses",
            "found": gap.mean,
        }
        return Evidence("simulation", verdict, summary, "", figures, tests=tests, **fields)

    def _at(self, case: Case, trial: Trial) -> Evidence:
        if self.method is not None:
            return self._by_simulation(case, trial)
        if _essence(case.models[0]) == _essence(case.models[1]) and (
            self.model is self.rival or not holds_own_code(case.model)
        ):
            return self._by_sign(0, "the two models are the same, so their losses are equal")
        try:
            if self.family.growing is not None:
                return self._for_large_size(case)
            if found := self._by_closed_forms(case):
                return found
        except (NotReal, Undecided):
            return wording.unsettled("exact algebra cannot tell the two losses apart, nor show them equal")
        except Unsupported as error:
            return wording.unsettled(f"{error}. Give {self.family.growing} a value")
        with contextlib.suppress(Unsupported):
            return self._by_quadrature(case)
        return self._by_simulation(case, trial)

    def _proof(self) -> Evidence | None:
        family, n = self.family, self.family.growing
        if n is None:
            ours, theirs = (general_closed_form(family, which) for which in (0, 1))
            conditions, what = sp.true, "the closed forms"
        else:
            first, second = (general_asymptote(family, 1, which) for which in (0, 1))
            if first is None or second is None or min(first.order, second.order) < 1:
                return None
            ours, theirs, conditions, what = (
                first.expr,
                second.expr,
                first.conditions & second.conditions,
                "the expansions",
            )
        if ours is None or theirs is None or (ours + theirs).has(sp.Float):
            return None
        domain, scope = scope_of(family, conditions, sp.Tuple(ours, theirs))
        gap = domain.resolved(theirs) - domain.resolved(ours)
        # An expansion that ties leaves the sign to its remainder.
        wanted = POSITIVE if self.strict or n is not None else NONNEGATIVE
        if not gap.has(sp.Piecewise, sp.oo) and domain.meets([*needs(gap), (gap, wanted)]):
            return wording.proof(f"the difference of {what} has that sign", scope, "inequality")
        return None

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        if (family := self.family).matrices:
            yield from matrices.judge(self, trial)
            return
        yield (decisive := self.on_grid(trial))
        if decisive.verdict == CONFIRMED and self.method is None:
            proof = attempted(self._proof) if decisive.proved else None
            yield from [proof] if proof else family.off_grid(lambda case: self._at(case, trial), decisive.route)

    def on_grid(self, trial: Trial) -> Evidence:
        trial = trial.with_room_for(2 * len(self.family.cases))
        return self.family.on_grid(lambda case: self._at(case, trial))[1]

    def for_instance(self, instance: matrices.Instance) -> "Beats":
        model, rival = map(instance.in_description, self.family.models)
        task = instance.in_description(self.family.task)
        grid, where = instance.in_grid(self.grid), instance.in_formula(self.family.where)
        return replace(self, model=model, rival=rival, task=task, grid=grid, where=where)

    def is_derived(self) -> bool:
        return bool(self.family.cases)

    def matrix_proof(self) -> None:
        return None

    def control(self) -> "Beats":
        return replace(self, model=self.rival, rival=self.model, strict=True)
