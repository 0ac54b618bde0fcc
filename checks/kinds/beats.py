"""One model has a smaller loss than another."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial

import sympy as sp

from checks import cases, proofs
from checks.algebra.identities import vanishes
from checks.algebra.limits import final_sign
from checks.asymptotes import asymptote_at, coefficient, known_loss, order_name
from checks.budget import Trial
from checks.cases import Case, Family
from checks.judge import Kind, compare, first_decisive
from checks.measure import FIRST_PROMPTS, exactly, measure
from checks.sizes import open_length
from checks.verdicts import CONFIRMED, INCONCLUSIVE, Evidence
from checks.words import Reading, setting_words
from theory.models import OLS, AnyTask, Attention, Predictor, Ridge, Unsupported
from theory.models.attention import merged_heads
from theory.models.description import holds_own_code
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike

_ORDERS = 2  # to which two expansions are compared
_LONGEST = 25  # times the first run's prompts
_GAP = "the loss less the rival's"


def _essence(model: Predictor) -> object:
    """Return something that is equal for models that always predict the same."""
    if isinstance(model, Attention) and not holds_own_code(model):
        attends = model.attend_to_self or model.activation == "linear"
        return model.activation, attends, frozenset(merged_heads(model))
    return OLS() if model == Ridge(0) else model


def _gap(order: int, case: Case) -> sp.Expr:
    ours, theirs = (asymptote_at(case, order, which).expr for which in (0, 1))
    return coefficient(ours - theirs, order, case) if sp.oo not in (ours, theirs) else ours - theirs


def for_large_size(case: Case, relation: str) -> Evidence:
    """Compare the losses of a case's two models by the first order in which they differ."""
    n = case.family.growing
    for order in range(_ORDERS + 1):
        ours, theirs = (asymptote_at(case, order, which) for which in (0, 1))
        if ours.expr == theirs.expr == sp.oo:
            return compare(_GAP, exactly(0, "both are infinite"), relation, 0)
        if not (ours.reaches(n, order, case) and theirs.reaches(n, order, case)):
            break
        what, gap = f"{order_name(n, order)} of {_GAP}", partial(_gap, order)
        if compare(what, gap, "=", 0, case).verdict != CONFIRMED:
            return compare(what, gap, relation, 0, case)
    if ours.remainder == theirs.remainder == 0:
        sign = final_sign(ours.expr - theirs.expr, n, case.values)
        return compare(f"for large {n}, the sign of {_GAP}", sign, relation, 0)
    for gap, fast, slow in ((-sp.oo, ours, theirs), (sp.oo, theirs, ours)):
        if slow.is_above and slow.exceeds == 1 / n and fast.reaches(n, 1, case):
            return compare(f"{order_name(n, 1)} of {_GAP}", gap, relation, 0)
    reason = ours.reason or theirs.reason or "no further order is compared"
    return Evidence("identity", INCONCLUSIVE, f"the losses agree as far as they are known: {reason}. Give {n} a value")


@dataclass(frozen=True, eq=False)
class Beats(Kind):
    """This is the claim of `checks.beats`. A `method` asks for that simulation."""

    model: PredictorLike
    rival: PredictorLike
    task: AnyTask
    grid: cases.Grid = None
    _: KW_ONLY
    where: cases.Condition = None
    method: str | None = None
    prompts: int = FIRST_PROMPTS

    @cached_property
    def family(self) -> Family:  # type: ignore[override]
        models = [check_pair(self.model, self.task), check_pair(self.rival, self.task, "rival")]
        family = cases.family([*models, self.task], self.grid, self.where, growing=open_length(self.task, self.grid))
        family.grid  # noqa: B018
        return family

    def reading(self) -> Reading:
        model, rival, task = self.family.descriptions
        large = f" for large {self.family.growing}" if self.family.growing else ""
        claim = f"{model} has a smaller loss than {rival}{large}"
        return claim, *setting_words(task)

    def at(self, case: Case, trial: Trial) -> Evidence:
        first, second = case.models
        if _essence(first) == _essence(second) and (self.model is self.rival or not holds_own_code(first)):
            return compare(_GAP, exactly(0, "the two models are the same"), "<", 0)
        if self.family.growing is None:
            figures = measure(case, trial, self.method, prompts=(self.prompts, _LONGEST * self.prompts))
            return first_decisive(compare(_GAP, figure, "<", 0, case) for figure in figures)
        try:
            return for_large_size(case, "<")
        except Unsupported as error:
            return Evidence("identity", INCONCLUSIVE, f"{error}. Give {self.family.growing} a value")

    def proof(self) -> Evidence | None:
        if self.method:
            return None
        n, (ours, theirs) = self.family.growing, (known_loss(self.family, 1, which) for which in (0, 1))
        if not (ours and theirs):
            return None
        # Against an expansion, the later orders of a closed form must not decide.
        if (ours.remainder or theirs.remainder) and not vanishes((n * (ours.expr - theirs.expr)).diff(n, 2)):
            return None
        losses, conditions = [ours.expr, theirs.expr], ours.conditions & theirs.conditions
        summary = "the difference of the derived losses has that sign"
        return proofs.prove(self.family, [], losses, partial(proofs.has_relation, "<"), summary, conditions)

    def control(self) -> "Beats":
        return replace(self, model=self.rival, rival=self.model)
