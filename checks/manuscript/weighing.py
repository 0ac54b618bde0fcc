"""This module gives one step its verdict, under each reading of it and each hypothesis that may be meant."""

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
from checks.manuscript.notation import COUNTS, OTHER_LIMIT, Hypothesis, Notation, symbols_called
from checks.manuscript.parts import split
from checks.manuscript.reading import likeliest, names_in, readings
from checks.manuscript.statements import Relation, Statement
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Outcome
from theory.inputs.formulas import Remainder
from theory.inputs.reader import statistics
from theory.models import nodes
from theory.models.errors import BadInput
from theory.plumbing.steps import TooManySteps, within
from theory.printing import printers

SKIPPED = "skipped"
MAX_STEPS = 2 * 10**7  # function calls for one step of a manuscript, which take about ten seconds
MAX_READINGS = 16  # of one step
_POSITIVE = re.compile(r"(sigma|eta|lambda|tau|gamma|delta|(var)?epsilon|kappa)(_.*)?")  # by custom
_DISTINCT = re.compile(r"\\ne|\\not|≠|\b[ijkl] ?[<>]|distinct|different")
_WHOLE = "jklmprstKLMT"  # letters that may be counts


@dataclass(frozen=True)
class Finding:
    """This is the verdict on one step of a manuscript. `audit` gives a list of them.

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
    averaged = {z for mean in side.atoms(*nodes.MEANS) for z in mean.body.atoms(*nodes.RANDOM) - set(mean.args[1:])}
    return any(not x.has(*nodes.MEANS) and x.has(*averaged) for x in sp.Add.make_args(side))


def _is_usable(hypothesis: Hypothesis, sides: sp.Tuple) -> bool:
    is_condition = hypothesis.condition is not None and hypothesis.names <= nodes.names_in(sides)
    return bool(hypothesis.value or is_condition or hypothesis.word in ("symmetric", "positive definite"))


def _under(step: Step, hypotheses: Sequence[Hypothesis]) -> Step:
    """Return a step with these hypotheses in force, as far as they can be put to use."""
    sides = _sides(step)
    for name, value in dict(x.value for x in hypotheses if x.value).items():
        sides = sides.xreplace(dict.fromkeys(symbols_called(name, sides), value))
    symbols = [x for x in sides.atoms(sp.Symbol, sp.MatrixSymbol) if x.name not in COUNTS]
    squares = [x for x in symbols if x.is_Matrix and x.is_square and not isinstance(x, nodes.Gaussian)]
    words = {(name, x.word) for x in hypotheses for name in x.names}
    where = [x.condition for x in hypotheses if x.condition is not None and x.names <= nodes.names_in(sides)]
    where += [sp.Eq(x, x.T, evaluate=False) for x in squares if (x.name, "symmetric") in words]
    definite = [x.name for x in squares if (x.name, "positive definite") in words]
    return replace(_with_sides(step, sides), where=where, definite=definite, symbols=[*step.symbols, *symbols])


@dataclass(frozen=True)
class _Weighing:
    statement: Statement
    notation: Notation
    trial: Trial
    steps: list[Step]  # one for each reading, the likeliest first
    caveat: str  # why the authors may mean none of these
    found: Finding

    def _outcome(self, step: Kind, *, helps: bool = False) -> Outcome:
        return Claim("", "", "", [step], wording="").outcome(replace(self.trial, seeks_help=helps))

    def _survives(self, step: Kind) -> bool:
        with contextlib.suppress(BadInput):
            return self._outcome(step).verdict != REFUTED
        return False

    def _spelt(self, name: str) -> str:
        """Return a name as the author writes it."""
        return self.notation.scope.notes.spellings.get(name) or sp.latex(sp.Symbol(name))

    def _latex(self, formula: sp.Expr) -> str:
        return printers.latex(formula, {x: self._spelt(x.name) for x in formula.free_symbols})

    def _law(self, z: Any) -> str:
        name = self._spelt(re.sub(r"_i\d+$", "_i", z.name))
        covariance = z.covariance * sp.Identity(1) if z.is_Matrix and not z.covariance.is_Matrix else z.covariance
        return rf"{name} \sim \mathcal{{N}}({self._latex(z.mean)}, {self._latex(covariance)})"

    def _says(self, verdict: str, reason: str, assumptions: Sequence[str] = ()) -> Finding:
        decorated = r"(?<!\\)\b(?![tw]hat [a-z])\w+(bold|hat|bar|tilde)\w*"  # the reader's names, and not our own words
        reason, *others = (re.sub(decorated, lambda x: self._spelt(x[0]), text) for text in (reason, *assumptions))
        return replace(self.found, verdict=verdict, reason=reason, assumptions=tuple(others))

    def _undeclared(self, step: Step) -> list[sp.Symbol]:
        scalars = (x for x in _sides(step).atoms(sp.Symbol) if not (x.is_integer or re.fullmatch(r"i\d+", x.name)))
        return sorted((x for x in scalars if x.name not in COUNTS | self.notation.declared), key=str)

    def _attempts(self, hypotheses: Sequence[Hypothesis], is_generous: bool = False) -> Iterator[tuple[Step, Outcome]]:
        """Judge each reading that makes sense. It raises if none does.

        Undeclared numbers are positive where that is the custom. To be generous all are, and counts are whole.
        """
        errors = []
        for reading in self.steps:
            try:
                step = _under(reading, hypotheses)
                meant = (x for x in self._undeclared(step) if is_generous or _POSITIVE.fullmatch(x.name))
                signed = {x: sp.Symbol(x.name, positive=True, integer=x.name in _WHOLE or None) for x in meant}
                step = _with_sides(step, _sides(step).xreplace(signed))
                yield step, self._outcome(step)
            except BadInput as error:
                errors.append(error)
        if len(errors) == len(self.steps):
            raise errors[0]

    def _holding(self, step: Step, outcome: Outcome, hypotheses: Sequence[Hypothesis]) -> Finding:
        """Confirm a reading that holds, unless it needs more than the text says here."""
        said = " ".join([*(x.text for x in self.notation.hypotheses if x.is_near), self.statement.words])
        if not _DISTINCT.search(said):  # x_i and x_j were taken to be independent
            free = {z.name[-1] for z in _sides(step).atoms(*nodes.RANDOM) if re.search("_[ijkl]$", z.name)}
            for one, other in combinations(sorted(free), 2):
                if not self._outcome(_with_sides(step, nodes.reindexed(_sides(step), other, one))):
                    return self._says(INCONCLUSIVE, f"it holds only if {one} ≠ {other}, which the text does not say")
        if far := " and ".join(x.text for x in hypotheses if not x.is_near):
            return self._says(INCONCLUSIVE, f"it holds if {far}, which the text says only elsewhere")
        assumptions = [x.text for x in hypotheses]
        if len(self.steps) > 1:
            assumptions.append("of its several readings, the one that holds is meant")
        return self._says(CONFIRMED, f"proved for {outcome.scope}" if outcome.proved else outcome.headline, assumptions)

    def verdict(self, doubt: str | None) -> Finding:
        """Confirm a step that holds in some reading. Refute it only if all fail, whatever the text may assume."""
        sides = _sides(self.steps[0])
        hypotheses = self.notation.about(sides)
        certain = [x for x in hypotheses if x.is_certain]
        usable = [x for x in hypotheses if not x.is_certain and _is_usable(x, sides)]
        near = [x for x in usable if x.is_near]
        if not doubt:
            options = [[], near, *([x] for x in usable[::-1][:6]), usable]
        elif sides.has(*nodes.MEANS):
            options = [[], near]
        else:  # no hypothesis may confirm itself
            options = [] if doubts.is_supposed(self.statement) and len(self.statement.relations) == 1 else [[]]
        for assumed in dict.fromkeys((*certain, *extra) for extra in options):
            undecided = ""
            try:
                for step, outcome in self._attempts(assumed):
                    if outcome and (outcome.proved or not doubt):
                        return self._holding(step, outcome, assumed)
                    if outcome.verdict == INCONCLUSIVE:
                        undecided = undecided or outcome.headline
            except BadInput:
                if all(x.is_near for x in assumed):  # those from far apart may well contradict each other
                    raise
            if undecided and not doubt:
                return self._says(INCONCLUSIVE, undecided)
        return self._says(SKIPPED, doubt) if doubt else self._failing(hypotheses, certain, near)

    def _failing(self, hypotheses: list[Hypothesis], certain: list[Hypothesis], near: list[Hypothesis]) -> Finding:
        """Refute a step that fails in every reading, unless there is an excuse for it."""
        signs = [f"{self._spelt(x.name)} > 0" for x in self._undeclared(self.steps[0])]
        if signs and any(x.verdict != REFUTED for _, x in self._attempts(certain + near, is_generous=True)):
            return self._says(INCONCLUSIVE, f"it may hold if {' and '.join(signs)}; if that is meant, say so")
        step, outcome = next(self._attempts(certain, is_generous=True))
        if outcome.verdict != REFUTED:
            return self._says(INCONCLUSIVE, outcome.headline)
        point = outcome.scope and f"at {outcome.scope}, "
        if excuse := self.caveat or next(self._excuses(step, outcome, hypotheses), None):
            return self._says(INCONCLUSIVE, f"{point}it fails as it stands, but {excuse}")
        hint = self._outcome(step, helps=True).hint
        laws = sorted(set(map(self._law, _sides(step).atoms(*nodes.RANDOM))))
        reason = point + outcome.headline + (hint and f"; {hint}")
        found = self._says(REFUTED, reason, laws + [x.text for x in certain] + signs)
        if not step.is_closed:
            return found
        left, difference = map(self._latex, step.in_normal_form())
        return replace(found, difference=difference, correction=left if step.sign in "=→" else "")

    def _excuses(self, step: Step, outcome: Outcome, hypotheses: Sequence[Hypothesis]) -> Iterator[str]:
        """Yield the reasons for which a claim that fails may still hold as it is meant."""
        for x in hypotheses:
            # No inequality between other symbols saves an identity, and none between other sizes saves anything.
            if not _is_usable(x, _sides(step)) and (
                x.condition is None or (step.sign != "=" and not x.names <= COUNTS)
            ):
                yield f"it may rest on what the text says: {x.text}"
        if cue := doubts.QUALIFIES.search(self.statement.words):
            yield f"the text says '{cue[0]}'"
        yield from self._of_equality(step, outcome) if step.sign in "=→" else self._of_inequality(step)

    def _of_equality(self, step: Step, outcome: Outcome) -> Iterator[str]:
        last = max((0.1 ** len(x) for x in re.findall(r"\d\.(\d+)", self.found.step)), default=0)  # decimal place
        miss = outcome.evidence[0]
        if last and math.isclose(miss.found or 0, miss.claimed or 0, rel_tol=last, abs_tol=last):
            yield "its decimals may be rounded"
        written = (split(side, "+")[-1] for side in self.statement.sides)
        remainders = [x.remainder for x in likeliest(written, self.notation) if x.remainder]
        if doubts.ROUGHLY.search(self.statement.words):
            remainders.append(Remainder(False, sp.S.One))
        for remainder in dict.fromkeys(remainders):
            if not step.right.remainder and self._survives(
                replace(step, right=replace(step.right, remainder=remainder))
            ):
                yield f"it may be meant up to {remainder}"

    def _of_inequality(self, step: Step) -> Iterator[str]:
        if cue := doubts.ONLY_SOMETIMES.search(self.statement.words):
            yield f"the text says '{cue[0]}', so it need not hold everywhere"
        if doubts.is_general(self.statement):
            return
        if step.sign in "<>" and self._survives(replace(step, sign="≤" if step.sign == "<" else "≥")):
            yield "only where its sides are equal, which the text may leave out"
        if not self._survives(step.control()):  # it holds at some values
            if loose := self._undeclared(step):
                yield f"the text may restrict {', '.join(map(str, loose))} in words"
            for count in sorted(nodes.names_in(_sides(step)) & COUNTS - {"d"}):
                if self._survives(replace(step, grid={count: [10**6]})):
                    yield f"it holds once {count} is large"


def _steps(statement: Statement, relation: Relation, notation: Notation) -> tuple[list[Step], str]:
    """Return a step for each way to read a relation, the likeliest first, and why the meant one may be missing."""
    if relation.sign not in SIGNS:
        raise BadInput("its sign states no exact relation")
    left, right = readings(relation.left, notation), readings(relation.right, notation)
    chain = [x.expr for x in likeliest(statement.sides, notation)]
    gaussians = [x for x in notation.scope.values.values() if isinstance(x, nodes.RANDOM)]
    plain = [
        Step(a, SIGNS[relation.sign], b, growing=notation.growing, symbols=gaussians)
        for a, b in product(left.found, right.found)
    ]
    if notation.growing == OTHER_LIMIT and (
        relation.sign == "→" or plain[0].left.remainder or plain[0].right.remainder
    ):
        raise BadInput("only limits in which one size grows are judged")
    steps = {_sides(x): x for x in [*(_conditioned(step, [*chain, *_sides(step)]) for step in plain), *plain]}
    caveat = ""
    if not (left.is_complete and right.is_complete) or len(steps) > MAX_READINGS:
        caveat = "it can be read in more ways than were tried"
    elif any(map(_may_reach_on, _sides(plain[0]))):
        caveat = "an expectation without brackets may reach over the whole sum"
    elif re.search(r"\\\\\s*[-+][^&]*?(=|\\[lg]e)", relation.left.source):  # a row has a sign first, and a relation
        caveat = "its rows may be separate formulas"
    return list(steps.values())[:MAX_READINGS], caveat


def weighed(statement: Statement, relation: Relation, notation: Notation, trial: Trial) -> Finding:
    """Return the verdict on a step. If it may be no claim, what it supposes is added to the notation."""
    found = Finding(statement.math.file, relation.line, SKIPPED, "", str(relation))
    try:
        steps, caveat = _steps(statement, relation, notation)
    except BadInput as error:
        if relation.is_first and doubts.is_supposed(statement) and not doubts.is_lemma(statement):
            notation.assume(Hypothesis(found.step, names_in(notation, relation.left, relation.right)))
        return replace(found, reason=str(error), missing=getattr(error, "lines", ()))
    weighing = _Weighing(statement, notation, trial, steps, caveat, found)
    doubt = next(doubts.of_step(statement, relation, steps[0], notation), None)
    try:
        found = within(MAX_STEPS, lambda: weighing.verdict(doubt))
    except BadInput as error:
        found = replace(found, reason=doubt or str(error))
    except TooManySteps:
        found = replace(found, verdict=SKIPPED if doubt else INCONCLUSIVE, reason=doubt or "it is too large to judge")
    if doubt and found.verdict == SKIPPED:
        notation.assume(Hypothesis.of(found.step, _sides(steps[0]), relation.sign, statement.is_directive))
    return found
