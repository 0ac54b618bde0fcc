"""Give one step of a manuscript its verdict, under each reading of it and each hypothesis that may be meant."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import sympy as sp

from checks.algebra.means import outside_means
from checks.budget import Trial
from checks.claim import Claim
from checks.judge import Kind
from checks.kinds.holds import SIGNS, Step
from checks.manuscript import doubts
from checks.manuscript.notation import (
    COUNTS,
    MAX_READINGS,
    OTHER_LIMIT,
    Hypothesis,
    Notation,
    likeliest,
    readings,
    split,
    substituted,
)
from checks.manuscript.statements import Statement
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Outcome
from theory.inputs.formulas import Remainder, Text
from theory.inputs.reader import statistics
from theory.models import nodes
from theory.models.errors import BadInput
from theory.plumbing.steps import TooManySteps, within
from theory.printing import printers

SKIPPED = "skipped"
MAX_STEPS = 2 * 10**7  # function calls for one step of a manuscript, which take about ten seconds
_POSITIVE = re.compile(r"(sigma|eta|lambda|tau|gamma|delta|(var)?epsilon|kappa)(_.*)?")  # by custom
_WHOLE = "jklmprstKLMT"


@dataclass(frozen=True)
class Finding:
    """The verdict on one step of a manuscript. `audit` gives a list of them.

    Attributes
    ----------
    file, line
        Where its relation sign stands. The file is relative to the manuscript's folder.
    verdict : {"confirmed", "refuted", "inconclusive", "skipped"}
    reason : str
        The proof, the counterexample, or what stood in the way.
    step : str
        The step in LaTeX, with its macros written out.
    assumptions : tuple of str
        What the verdict rests on.
    difference, correction : str
        Of a refuted equality, in LaTeX: the left side less the right, and what the right side should be.
    missing : tuple of str
        Of a skipped step: the lines that would let it be judged.

    Examples
    --------
    >>> from checks import audit
    >>> step = next(x for x in audit("examples/draft/main.tex") if x.verdict == "refuted")
    >>> step.file, step.line
    ('main.tex', 21)
    """

    file: str
    line: int
    verdict: str
    reason: str
    step: str = ""
    assumptions: tuple[str, ...] = ()
    difference: str = ""
    correction: str = ""
    missing: tuple[str, ...] = ()


def _sides(step: Step) -> sp.Tuple:
    return sp.Tuple(step.left.expr, step.right.expr)


def _with_sides(step: Step, sides: sp.Tuple) -> Step:
    return replace(step, left=replace(step.left, expr=sides[0]), right=replace(step.right, expr=sides[1]))


def _conditioned(step: Step, around: Sequence[sp.Expr]) -> Step:
    """Read each bare expectation as one that holds fixed the Gaussians which its chain leaves outside."""
    fixed = {
        z for x in around for z in outside_means(x) if isinstance(z, nodes.RANDOM) and not statistics.is_example(z)
    }

    def holding(mean: sp.Expr) -> sp.Expr:
        random = mean.body.atoms(*nodes.RANDOM)
        return mean if random <= fixed else nodes.mean_of(mean.body, *sorted(random & fixed, key=str))

    return _with_sides(step, _sides(step).replace(lambda x: isinstance(x, nodes.MEANS) and not x.args[1:], holding))


def _may_reach_on(side: sp.Expr) -> bool:
    """Say whether one term of a sum averages over a Gaussian that another term has outside any expectation."""
    means = (mean for x in sp.Add.make_args(side) for mean in sp.Mul.make_args(x) if isinstance(mean, nodes.MEANS))
    averaged = {z for mean in means for z in mean.body.atoms(*nodes.RANDOM) - set(mean.args[1:])}
    return any(not x.has(*nodes.MEANS) and x.has(*averaged) for x in sp.Add.make_args(side))


def _is_usable(hypothesis: Hypothesis, step: Step) -> bool:
    is_condition = hypothesis.condition is not None and hypothesis.names <= nodes.names_in(_sides(step))
    return bool(hypothesis.value or is_condition or hypothesis.word in ("symmetric", "positive definite"))


def _under(step: Step, hypotheses: Sequence[Hypothesis]) -> Step:
    """Return a step with these hypotheses in force, as far as they can be put to use."""
    sides, where, definite = _sides(step), [], []
    for name, value in dict(x.value for x in hypotheses if x.value).items():
        sides = substituted(sides, name, value)
    squares = [x for x in sides.atoms(sp.MatrixSymbol) if x.is_square and not isinstance(x, nodes.Gaussian)]
    for each in hypotheses:
        meant = [x for x in squares if x.name in each.names]
        definite += [x.name for x in meant if each.word == "positive definite"]
        where += [sp.Eq(x, x.T, evaluate=False) for x in meant if each.word == "symmetric"]
        if each.condition is not None and each.names <= nodes.names_in(sides):
            where.append(each.condition)
    symbols = [*step.symbols, *(x for x in sides.atoms(sp.Symbol, sp.MatrixSymbol) if x.name not in COUNTS)]
    return replace(_with_sides(step, sides), where=where, definite=definite, symbols=symbols)


@dataclass(frozen=True)
class _Weighing:
    statement: Statement
    texts: list[Text]  # the step's two sides
    notation: Notation
    trial: Trial
    steps: list[Step]  # one for each reading, the likeliest first
    unlikely: list[Step]  # readings that average over a Gaussian which also stands outside; they can only confirm
    is_complete: bool  # whether these are all the readings
    found: Finding

    def _outcome(self, step: Kind, *, helps: bool = False) -> Outcome:
        return Claim("", "", "", [step], wording="").outcome(replace(self.trial, seeks_help=helps))

    def _latex(self, formula: sp.Expr) -> str:
        spelt = self.notation.spellings
        return printers.latex(formula, {x: spelt[x.name] for x in formula.free_symbols if x.name in spelt})

    def _law(self, z: Any) -> str:
        name = re.sub(r"_i\d+$", "_i", z.name)
        covariance = z.covariance * sp.Identity(1) if z.is_Matrix and not z.covariance.is_Matrix else z.covariance
        return rf"{self._latex(sp.Symbol(name))} \sim \mathcal{{N}}({self._latex(z.mean)}, {self._latex(covariance)})"

    def _says(self, verdict: str, reason: str, assumptions: Sequence[str] = ()) -> Finding:
        def spelt(text: str) -> str:
            return re.sub(
                r"(?<!\\)\b\w+(bold|hat|bar|tilde)\w*", lambda x: self.notation.spellings.get(x[0], x[0]), text
            )

        return replace(self.found, verdict=verdict, reason=spelt(reason), assumptions=tuple(map(spelt, assumptions)))

    def _undeclared(self, step: Step) -> list[sp.Symbol]:
        scalars = (x for x in _sides(step).atoms(sp.Symbol) if not (x.name in COUNTS or re.fullmatch(r"i\d+", x.name)))
        return sorted((x for x in scalars if x.name not in self.notation.declared and not x.is_integer), key=str)

    def _signed(self, step: Step, *, is_generous: bool) -> Step:
        """Take undeclared numbers to be positive where that is the custom, or else all, with counts as whole."""
        meant = {
            x: sp.Symbol(x.name, positive=True, integer=True if x.name in _WHOLE else None)
            for x in self._undeclared(step)
            if is_generous or _POSITIVE.fullmatch(x.name)
        }
        return _with_sides(step, _sides(step).xreplace(meant))

    def _attempts(
        self, hypotheses: Sequence[Hypothesis], *, is_generous: bool = False
    ) -> Iterator[tuple[Step, Outcome]]:
        """Judge each reading that makes sense. It raises if none does."""
        errors = []
        for step in self.steps:
            try:
                step = self._signed(_under(step, hypotheses), is_generous=is_generous)
                yield step, self._outcome(step)
            except BadInput as error:
                errors.append(error)
        if len(errors) == len(self.steps):
            raise errors[0]
        for step in self.unlikely:
            with contextlib.suppress(BadInput):
                step = self._signed(_under(step, hypotheses), is_generous=is_generous)
                if step.is_closed and (outcome := self._outcome(step)):
                    yield step, outcome

    def _confirmed(self, outcome: Outcome, hypotheses: Sequence[Hypothesis]) -> Finding:
        assumptions = [x.text for x in hypotheses]
        if len(self.steps) > 1:
            assumptions.append("of its several readings, the one that holds is meant")
        return self._says(CONFIRMED, f"proved for {outcome.scope}" if outcome.proved else outcome.headline, assumptions)

    def _must_differ(self, step: Step) -> str:
        """Say which two free indices must differ, as x_i and x_j were taken to be independent."""
        free = sorted(
            {x[-1] for x in nodes.names_in(sp.Tuple(*_sides(step).atoms(*nodes.RANDOM))) if re.search("_[ijkl]$", x)}
        )
        said = (x.text for x in self.notation.hypotheses if x.is_near)
        if re.search(r"\\ne|\b[ijkl] ?[<>]|distinct|different", " ".join([*said, self.statement.words])):
            return ""
        for one, other in combinations(free, 2):
            if not self._outcome(_with_sides(step, nodes.reindexed(_sides(step), other, one))):
                return f"{one} ≠ {other}"
        return ""

    def verdict(self, doubt: str | None) -> Finding:
        """Confirm a step that holds in some reading. Refute it only if all fail, whatever the text may assume."""
        hypotheses = self.notation.about(_sides(self.steps[0]))
        certain = [x for x in hypotheses if x.is_certain]
        usable = [x for x in hypotheses if not x.is_certain and _is_usable(x, self.steps[0])]
        near, undecided = [x for x in usable if x.is_near], list[str]()
        is_claim = doubt is None or _sides(self.steps[0]).has(*nodes.MEANS)  # no hypothesis may confirm itself
        if doubt and not is_claim and doubts.is_supposed(self.statement) and len(self.statement.signs) == 1:
            return self._says(SKIPPED, doubt)
        options = (
            [[], near, *([x] for x in usable[::-1][:6]), usable] if doubt is None else [[], near if is_claim else []]
        )
        for extra in dict.fromkeys(map(tuple, options)):
            try:
                for step, outcome in self._attempts([*certain, *extra]):
                    if outcome and (pair := self._must_differ(step)):
                        return self._says(INCONCLUSIVE, f"it holds only if {pair}, which its sentence does not say")
                    if outcome and all(x.is_near for x in extra) and (outcome.proved or doubt is None):
                        return self._confirmed(outcome, [*certain, *extra])
                    if outcome and doubt is None:
                        said = " and ".join(x.text for x in extra)
                        return self._says(INCONCLUSIVE, f"it holds if {said}, which the text says only elsewhere")
                    undecided += [outcome.headline] if outcome.verdict == INCONCLUSIVE else []
            except BadInput as error:
                if not (extra or doubt):
                    raise
                if all(x.is_near for x in extra):  # those from far apart may well contradict each other
                    undecided.append(f"it could not be judged under the hypotheses nearby: {error}")
            if undecided and doubt is None:
                return self._says(INCONCLUSIVE, undecided[0])
        if doubt:
            return self._says(SKIPPED, doubt)
        names = " and ".join(f"{x} > 0" for x in self._undeclared(self.steps[0]))
        if names and any(x.verdict != REFUTED for _, x in self._attempts([*certain, *near], is_generous=True)):
            return self._says(INCONCLUSIVE, f"it may hold if {names}; if that is meant, say so")
        step, outcome = next(self._attempts(certain, is_generous=True))
        if outcome.verdict != REFUTED:
            return self._says(INCONCLUSIVE, outcome.headline)
        # No inequality between other symbols saves an identity, and none between sizes that the step lacks saves it.
        unusable = [
            x
            for x in hypotheses
            if not _is_usable(x, step) and (x.condition is None or (step.sign != "=" and not x.names <= set(COUNTS)))
        ]
        if excuse := next(self._excuses(step, outcome, unusable), None):
            point = f", at {outcome.scope}" if outcome.scope else ""
            return self._says(INCONCLUSIVE, f"as it stands it fails{point}, but {excuse}")
        return self._refuted(step, certain)

    def _excuses(self, step: Step, outcome: Outcome, unusable: Sequence[Hypothesis]) -> Iterator[str]:
        """Yield the reasons for which a claim that fails may still hold as it is meant."""

        def survives(other: Kind) -> bool:
            with contextlib.suppress(BadInput):
                return self._outcome(other).verdict != REFUTED
            return False

        if not self.is_complete:
            yield "it can be read in more ways than were tried"
        yield from (f"it may rest on what the text says: {x.text}" for x in unusable)
        if cue := doubts.QUALIFIES.search(self.statement.words):
            yield f"the text says '{cue[0]}'"
        if any(_may_reach_on(x.expr) for x in likeliest(self.texts, self.notation)):
            yield "an expectation without brackets may reach over the whole sum"
        if self.statement.is_ambiguous:
            yield "its rows may be separate formulas"
        if step.sign in "=→":
            decimals, miss = re.findall(r"\d\.(\d+)", self.found.step), outcome.evidence[0]
            last = max((0.1 ** len(x) for x in decimals), default=0)
            if last and math.isclose(miss.found or 0, miss.claimed or 0, rel_tol=last, abs_tol=last):
                yield "its decimals may be rounded"
            written = (split(side, "+")[-1] for side in self.statement.sides)
            remainders = [x.remainder for x in likeliest(written, self.notation) if x.remainder]
            if doubts.is_rough(self.statement):
                remainders.append(Remainder(False, sp.S.One))
            for remainder in () if step.right.remainder else dict.fromkeys(remainders):
                if survives(replace(step, right=replace(step.right, remainder=remainder))):
                    yield f"it may be meant up to {remainder}"
            return
        if cue := doubts.ONLY_SOMETIMES.search(self.statement.words):
            yield f"the text says '{cue[0]}', so it need not hold everywhere"
        if (
            step.sign in "<>"
            and not doubts.is_general(self.statement)
            and survives(replace(step, sign="≤≥"[step.sign == ">"]))
        ):
            yield "only where its sides are equal, which the text may leave out"
        if not survives(step.control()):  # it holds at some values
            if (loose := self._undeclared(step)) and not doubts.is_general(self.statement):
                yield f"the text may restrict {', '.join(map(str, loose))} in words"
            for count in sorted(nodes.names_in(_sides(step)) & {"n", "N", "D"}):
                if not doubts.is_general(self.statement) and survives(replace(step, grid={count: [10**6]})):
                    yield f"it holds once {count} is large"

    def _refuted(self, step: Step, certain: Sequence[Hypothesis]) -> Finding:
        outcome = self._outcome(step, helps=True)
        reason = f"at {outcome.scope}, {outcome.headline}" if outcome.scope else outcome.headline
        laws = {self._law(z) for z in _sides(step).atoms(*nodes.RANDOM)}
        signs = (f"{self._latex(x)} > 0" for x in self._undeclared(self.steps[0]))
        assumptions = [*sorted(laws), *(x.text for x in certain), *signs]
        found = self._says(REFUTED, "; ".join(filter(None, [reason, outcome.hint])), assumptions)
        if not step.is_closed:
            return found
        left, difference = map(self._latex, step.in_normal_form())
        return replace(found, difference=difference, correction=left if step.sign in "=→" else "")


def weighed(statement: Statement, k: int, notation: Notation, trial: Trial) -> tuple[Finding, Hypothesis | None]:
    """Return the verdict on step k of a statement, and what it would suppose if it is no claim."""
    sign, texts = statement.signs[k], statement.sides[k : k + 2]
    found = Finding(sign.file, sign.line, SKIPPED, "", statement.shown(k))
    try:
        if sign.text not in SIGNS:
            raise BadInput("its sign states no exact relation")
        left, right = (readings(x, notation) for x in texts)
        if notation.growing == OTHER_LIMIT and (
            sign.text == "→" or left.found[0].remainder or right.found[0].remainder
        ):
            raise BadInput("only limits in which one size grows are judged")
    except BadInput as error:
        is_lemma = (
            re.search(r"where\W*$", statement.before) and texts[0].tokens[:1] and texts[0].tokens[0].kind == "statistic"
        )
        is_supposed = k == 0 and doubts.is_supposed(statement) and not is_lemma
        unread = Hypothesis(found.step, notation.names_in(*texts)) if is_supposed else None
        return replace(found, reason=str(error), missing=getattr(error, "lines", ())), unread
    chain = [x.expr for x in likeliest(statement.sides, notation)]
    pairs = product(left.found, right.found)
    steps = [Step(a, SIGNS[sign.text], b, growing=notation.growing, symbols=notation.gaussians) for a, b in pairs]
    variants = {_sides(x): x for step in steps for x in [_conditioned(step, [*chain, *_sides(step)])]}
    is_complete = left.is_complete and right.is_complete and len(variants) <= MAX_READINGS
    notation = replace(notation, spellings={**left.spellings, **right.spellings, **notation.spellings})
    unlikely = [x for x in steps if _sides(x) not in variants][:MAX_READINGS]
    likely = list(variants.values())[:MAX_READINGS]
    weighing = _Weighing(statement, texts, notation, trial, likely, unlikely, is_complete, found)
    doubt = next(doubts.of_step(statement, k, steps[0], notation), None)
    try:
        found = within(MAX_STEPS, lambda: weighing.verdict(doubt))
    except BadInput as error:
        found = replace(found, reason=str(error))
    except TooManySteps:
        found = replace(found, verdict=SKIPPED if doubt else INCONCLUSIVE, reason=doubt or "it is too large to judge")
    is_open = doubt is not None and found.verdict == SKIPPED
    return found, Hypothesis.of(
        found.step, _sides(steps[0]), sign.text, statement.math.is_directive
    ) if is_open else None
