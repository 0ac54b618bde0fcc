"""Walk through a manuscript, learn its notation, and judge each step against the side before it."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import sympy as sp

from checks.budget import Trial, chosen_seed
from checks.claim import Claim
from checks.kinds.holds import SIGNS, Step
from checks.manuscript import doubts, source
from checks.manuscript import notation as learn
from checks.manuscript.notation import SIZES, Hypothesis, Notation
from checks.manuscript.source import Mark
from checks.manuscript.statements import Sign, Statement, paragraphs
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Outcome
from theory import expand
from theory.inputs import documents, formulas
from theory.inputs.formulas import Reading, Text
from theory.inputs.reader import remainders
from theory.losses.exact import closed_form
from theory.losses.series import where_defined
from theory.models import Unsupported, nodes, values
from theory.models.errors import BadInput
from theory.plumbing import progress
from theory.printing import printers

SKIPPED = "skipped"
_DEFINITE = re.compile(r"definite|psd|covariance")
_SYMMETRIC = re.compile(r"symmetric|hermitian")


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
    >>> step.file, step.verdict
    ('main.tex', 'refuted')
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


class _Unknown(BadInput):
    """A side uses names that the text has not declared."""

    def __init__(self, message: str, spellings: Sequence[str]) -> None:
        super().__init__(message)
        self.lines = tuple(dict.fromkeys(map(_declaration, spellings)))


def _declaration(spelling: str) -> str:
    """Guess the line that would declare a name."""
    letter = re.sub(r"\\(?:math\w+|boldsymbol|bm|(?:wide)?(?:hat|tilde)|bar)|[\\{} ]", "", spelling)
    return f"% iclverify: {spelling} \\in \\mathbb{{R}}^" + (r"{d \times d}" if letter[:1].isupper() else "d")


def _readings(side: Text, notation: Notation) -> tuple[list[Reading], dict[str, str]]:
    """Return each way to read a side, and the spellings of its names. Only a small Latin or Greek letter may be new."""
    scope, found, problem = notation.scope, list[Reading](), None
    try:
        for reading, notes in side.readings(scope):
            scope.notes.spellings.update(notes.spellings)
            found += [] if reading in found else [reading]
    except BadInput as error:
        problem = error
    spellings = scope.notes.spellings
    for name in spellings:
        if reason := notation.unread.get(name) or (
            not scope.holds(name) and notation.unread.get(name.rpartition("_")[0])
        ):
            raise BadInput(f"{spellings[name]} is not known, as {reason}")
    new = [name for name in spellings if not scope.holds(name) and name not in (*SIZES, "pi")]
    doubtful = [name for name in new if problem or name[0].isupper() or re.search("bold|_[ijkl]$|hat|bar|tilde", name)]
    if doubtful and (not problem or "matri" in str(problem) or any(x[0].isupper() or "bold" in x for x in doubtful)):
        raise _Unknown(f"{', '.join(spellings[x] for x in doubtful)} is not declared", [spellings[x] for x in doubtful])
    if problem:
        raise problem
    for mean in (x for reading in found for x in reading.expr.atoms(*nodes.MEANS) if not x.body.has(*nodes.RANDOM)):
        names = [spellings[x.name] for x in mean.body.free_symbols if x.name in spellings]
        raise BadInput(
            rf"nothing in an expectation has a law; add a line such as % iclverify: {min(names, default='x')} \sim N(0, I_d)"
        )
    return found, spellings


def _relevant(notation: Notation, sides: sp.Basic) -> list[Hypothesis]:
    names = {x.name for x in sides.atoms(sp.Symbol, sp.MatrixSymbol, *nodes.RANDOM)}
    names |= {f"{name.rpartition('_')[0]}_i" for name in names}
    return [x for x in dict.fromkeys(notation.hypotheses) if x.names & names or not x.names]


def _under(step: Step, hypotheses: Sequence[Hypothesis]) -> Step:
    """Return a step with these hypotheses in force, as far as they can be put to use."""
    sides, where, definite = sp.Tuple(step.left.expr, step.right.expr), [], []
    for name, value in dict(x.value for x in hypotheses if x.value).items():
        sides = learn.substituted(sides, name, value)
    squares = [x for x in sides.atoms(sp.MatrixSymbol) if x.is_square and not isinstance(x, nodes.Gaussian)]
    known = {x.name for x in sides.atoms(sp.Symbol, sp.MatrixSymbol)}
    for each in hypotheses:
        meant = [x for x in squares if x.name in each.names or not each.names]
        definite += [x.name for x in meant if _DEFINITE.search(each.word)]
        where += [sp.Eq(x, x.T, evaluate=False) for x in meant if _SYMMETRIC.search(each.word)]
        where += [each.condition] if each.condition is not None and each.names <= known else []
    left, right = (replace(old, expr=new) for old, new in zip((step.left, step.right), sides, strict=True))
    return replace(
        step,
        left=left,
        right=right,
        where=where,
        definite=definite,
        symbols=list(sides.atoms(sp.Symbol, sp.MatrixSymbol)),
    )


def _is_usable(hypothesis: Hypothesis, sides: sp.Basic) -> bool:
    known = {x.name for x in sides.atoms(sp.Symbol, sp.MatrixSymbol)}
    is_word = _DEFINITE.search(hypothesis.word) or _SYMMETRIC.search(hypothesis.word)
    return bool(hypothesis.value or is_word or (hypothesis.condition is not None and hypothesis.names <= known))


@dataclass
class _Audit:
    folder: Path
    trial: Trial
    notation: Notation = field(default_factory=Notation)
    skip: bool = False  # whether a comment has said so of the next formula

    def _outcome(self, step: Step, *, helps: bool = False) -> Outcome:
        claim = Claim("", "", "", [step], wording="")
        return claim.outcome(replace(self.trial, seeks_help=helps))

    def _latex(self, formula: sp.Expr, spellings: dict[str, str]) -> str:
        spellings = {**spellings, **self.notation.spellings}
        return printers.latex(formula, {x: spellings[x.name] for x in formula.free_symbols if x.name in spellings})

    def _weighed(
        self, steps: list[Step], statement: Statement, found: Finding, notation: Notation, spellings: dict[str, str]
    ) -> Finding:
        """Judge every reading of a step. It is refuted only if each fails, under the hypotheses nearby too."""
        sides = sp.Tuple(steps[0].left.expr, steps[0].right.expr)
        hypotheses = _relevant(notation, sides)
        certain, usable = (
            [x for x in hypotheses if x.is_certain],
            [x for x in hypotheses if not x.is_certain and _is_usable(x, sides)],
        )
        near, outcomes = [x for x in usable if x.is_near], list[tuple[Step, Outcome]]()
        for extra in dict.fromkeys(map(tuple, [[], near, *([x] for x in usable[::-1][:6]), usable])):
            for step in steps:
                try:
                    outcome = self._outcome(step := _under(step, [*certain, *extra]))
                except (BadInput, TypeError):
                    if extra or outcomes or (step is not steps[-1] and len(steps) > 1):
                        continue
                    raise
                outcomes.append((step, outcome))
                assumed = tuple(x.text for x in (*certain, *extra))
                if outcome and all(x.is_near for x in extra):
                    reason = f"proved for {outcome.scope}" if outcome.proved else outcome.headline
                    return replace(found, verdict=CONFIRMED, reason=reason, assumptions=assumed)
                if outcome:
                    return replace(
                        found,
                        verdict=INCONCLUSIVE,
                        reason=f"it holds only if {' and '.join(x.text for x in extra)}, as the text says elsewhere",
                    )
            if not outcomes:
                raise BadInput("no reading of it makes sense")
            if undecided := next((x for _, x in outcomes if x.verdict != REFUTED), None):
                return replace(found, verdict=INCONCLUSIVE, reason=undecided.headline)
        step, outcome = outcomes[0]
        reason = f"at {outcome.scope}, {outcome.headline}" if outcome.scope else outcome.headline
        unusable = [x for x in hypotheses if x not in usable and (not x.is_certain or not _is_usable(x, sides))]
        if doubt := next(doubts.of_refutation(statement, step.sign, unusable), None) or self._as_a_limit(
            step, statement
        ):
            return replace(found, verdict=INCONCLUSIVE, reason=f"as it stands it fails, but {doubt}")
        reason += f"; {hint}" if (hint := self._outcome(step, helps=True).hint) else ""
        laws = (
            f"{spellings.get(z.name, re.sub(r'_i[0-9]+$', '_i', z.name))} ~ N({z.mean}, {z.covariance})"
            for z in sides.atoms(*nodes.RANDOM)
        )
        found = replace(
            found, verdict=REFUTED, reason=reason, assumptions=(*sorted(set(laws)), *(x.text for x in certain))
        )
        if not step.is_closed:
            return found
        left, difference = (self._latex(x, spellings) for x in step.in_normal_form())
        return replace(found, difference=difference, correction=left if step.sign in "=→" else "")

    def _as_a_limit(self, step: Step, statement: Statement) -> str | None:
        """Say whether an equality holds up to a remainder that its chain has elsewhere, or its sentence implies."""
        if step.sign != "=" or step.right.remainder:
            return None
        written = (x for side in statement.sides for x in self._remainders(side))
        for remainder in dict.fromkeys(
            [*written, *([formulas.Remainder(False, sp.S.One)] if doubts.is_rough(statement) else [])]
        ):
            with contextlib.suppress(BadInput):
                if self._outcome(replace(step, right=replace(step.right, remainder=remainder))).verdict != REFUTED:
                    return f"it may be meant up to {remainder}"
        return None

    def _remainders(self, side: Text) -> Iterator[formulas.Remainder]:
        for term in learn.split(side, "+")[-1:]:
            with contextlib.suppress(BadInput):
                yield from filter(None, [learn.read(term, self.notation).remainder])

    def _step(
        self, statement: Statement, k: int, notation: Notation, growing: str | None
    ) -> tuple[Finding, Hypothesis | None]:
        """Return the verdict on step k, and what it would suppose if it is no claim."""
        sign, (left, right) = statement.signs[k], statement.sides[k : k + 2]
        shown = f"{left} {_LATEX.get(sign.text, sign.text)} {right}"
        found = Finding(sign.file, sign.line, SKIPPED, "", shown)
        try:
            if sign.text not in SIGNS:
                raise BadInput("its sign states no exact relation")
            (ours, first), (theirs, second) = _readings(left, notation), _readings(right, notation)
            steps = [Step(a, SIGNS[sign.text], b, growing=growing, positive=True) for a, b in product(ours, theirs)][
                : formulas.MAX_READINGS
            ]
            sides = ours[0].expr, theirs[0].expr
            doubt = next(doubts.of_step(statement, k, sides, notation), None)
            if doubt is None:
                return self._weighed(steps, statement, found, notation, first | second), None
            with contextlib.suppress(BadInput):
                if (weighed := self._weighed_briefly(steps, statement, found, notation)) is not None:
                    return weighed, None
            return replace(found, reason=doubt), _as_hypothesis(shown, sides, sign, notation, statement)
        except BadInput as error:
            unread = None
            if k == 0 and (doubts.is_supposed(statement) or statement.math.is_directive):
                unread = Hypothesis(
                    shown,
                    frozenset(x.text for x in (*left.tokens, *right.tokens)) - set(SIZES)
                    | _spelt_names(left, notation),
                )
            return replace(found, reason=str(error), missing=getattr(error, "lines", ())), unread

    def _weighed_briefly(
        self, steps: list[Step], statement: Statement, found: Finding, notation: Notation
    ) -> Finding | None:
        """What may be no claim is still confirmed if it is true."""
        sides = sp.Tuple(steps[0].left.expr, steps[0].right.expr)
        assumed = [x for x in _relevant(notation, sides) if x.is_certain]
        near = [x for x in _relevant(notation, sides) if x.is_near and x not in assumed and _is_usable(x, sides)]
        for extra in dict.fromkeys([(), tuple(near) if sides.has(*nodes.MEANS) else ()]):
            for step in steps:
                if (outcome := self._outcome(_under(step, [*assumed, *extra]))).proved and (
                    sides.has(*nodes.MEANS) or not doubts.is_supposed(statement)
                ):
                    return replace(
                        found,
                        verdict=CONFIRMED,
                        reason=f"proved for {outcome.scope}",
                        assumptions=tuple(x.text for x in (*assumed, *extra)),
                    )
        return None

    def _define(self, head: Text, body: Text) -> None:
        name, parameters = learn.head_of(head, self.notation) or ("", ())
        try:
            local = self.notation
            for parameter in (x for x in parameters if local.value(x) is None and x[0].islower() and "bold" not in x):
                local = local.with_name(parameter, sp.Symbol(parameter, real=True))
            reading = _readings(body, local)[0] and learn.read(body, local)
            rest = remainders.term(reading.remainder.big, reading.remainder.rate, 0) if reading.remainder else 0
            if any(x.name == name for x in reading.expr.free_symbols) or (rest and reading.expr.is_Matrix):
                raise BadInput("it is defined by itself")
            self.notation = learn.with_definition(head, reading.expr + rest if rest else reading.expr, self.notation)
        except BadInput as error:
            self.notation = self.notation.forgetting(name, f"its definition is not read: {error}"[:300])

    def _tie(self, head: Text, file: str) -> None:
        """Define a name as the loss of the model and task in a TOML file."""
        if not (path := (self.folder / file.strip(" \"'")).resolve()).is_relative_to(self.folder):
            raise BadInput(f"{file} lies outside the manuscript's folder")
        document = documents.read(path)
        try:
            loss = closed_form(document.model, document.task)
        except Unsupported:
            loss = None
        if loss is None:
            series = expand(document.model, document.task)
            loss, conditions = series.expr + remainders.term(False, 1 / document.task.D, 0), series.conditions
        else:
            loss, conditions = where_defined(loss)
        for x in loss.free_symbols:
            self.notation = (
                self.notation if self.notation.value(x.name) is not None else self.notation.with_name(x.name, x)
            )
        self.notation = learn.with_definition(head, loss, self.notation)
        said = (
            Hypothesis(str(x), frozenset(y.name for y in x.free_symbols), x, is_certain=True)
            for x in sp.And.make_args(conditions)
            if x.free_symbols
        )
        self.notation = self.notation.assuming(*said)

    def _is_definition(self, statement: Statement, k: int) -> Text | None:
        """Return the side that step k defines, if it does."""
        sign, (left, right) = statement.signs[k].text, statement.sides[k : k + 2]
        for head, signs in ((left, (":=",)), (right, ("=:", ":=")), (left, ("==",)), (right, ("==",))):
            found = learn.head_of(head, self.notation) if sign in signs and (k == 0 or head is right) else None
            if found is None or (found[0] in SIZES and sign == "=="):
                continue
            known = self.notation.value(found[0])
            is_new = known is None and not (head is right and found[0][0].islower() and k == 0)
            is_again = (
                known is not None
                and head is left
                and not self.notation.is_free(found[0])
                and len(found[1]) == len(self.notation.functions.get(found[0], ()))
            )
            is_set = (
                known is not None
                and head is left
                and self.notation.is_free(found[0])
                and not found[1]
                and (found[0].endswith("_i") or statement.math.is_directive)
                and [x.text for x in right.tokens[:1]] != [x.text for x in left.tokens[:1]]
            )
            if sign != "==" or is_new or is_set or (is_again and doubts.is_supposed(statement)):
                return head
        return None

    def statement(self, statement: Statement, growing: str | None, later: Notation | None) -> Iterator[Finding]:
        for label, body in statement.labels:
            if (
                (name := learn.only_name(label, self.notation))
                and label.tokens[0].kind != "word"
                and self.notation.value(name) is None
            ):
                self._define(label, body)
        for k, sign in enumerate(statement.signs):
            if statement.problem:
                yield Finding(sign.file, sign.line, SKIPPED, statement.problem)
                continue
            left, right = statement.sides[k : k + 2]
            if sign.text in ("∈", "∼") or "infty" in [x.text for x in right.tokens[:2]]:
                continue
            if statement.math.is_directive and (file := re.fullmatch(r".*=\s*loss\s*\((.*)\)\s*", statement.math.text)):
                self._tie(left, file[1])
            elif head := self._is_definition(statement, k):
                self._define(head, right if head is left else left)
            else:
                found, supposed = self._step(statement, k, self.notation, growing)
                if found.missing and later is not None:  # a "where" may follow
                    found = min(found, self._step(statement, k, later, growing)[0], key=lambda x: x.verdict == SKIPPED)
                name = learn.head_of(left, self.notation)
                if found.verdict == REFUTED and k == 0 and name and name[0] not in self.notation.fresh:
                    found = replace(
                        found, verdict=SKIPPED, reason=f"it may define {left} anew", difference="", correction=""
                    )
                    self._define(left, right)
                self.notation = self.notation.assuming(*filter(None, [supposed]))
                if not statement.math.is_directive:
                    yield found

    def _declare(self, statements: list[Statement]) -> None:
        """Learn a paragraph's shapes first, and then its laws, as they may stand after their use."""
        for sign, learner in (("∈", learn.with_set), ("∼", learn.with_law)):
            for statement in (x for x in statements if not x.problem):
                for k in (k for k, x in enumerate(statement.signs) if x.text == sign):
                    left, right = statement.sides[0 if sign == "∼" else k], statement.sides[k + 1]
                    try:
                        self.notation = learner(left, right, self.notation)
                    except BadInput:
                        self.notation = self.notation.assuming(
                            Hypothesis(
                                f"{left} {_LATEX[sign]} {right}", _spelt_names(left, self.notation) or frozenset(["?"])
                            )
                        )

    def _listen(self, statements: list[Statement]) -> None:
        """Note the properties that a sentence gives in words, for the names that it mentions."""
        for statement in statements:
            text = statement.math.text if statement.math.is_directive else statement.words
            names = _spelt_names(statement.sides[0], self.notation) if statement.sides else frozenset()
            if statement.math.is_directive and not statement.signs and statement.sides:
                names = frozenset(
                    x[0]
                    for x in [learn.name_in(statement.sides[0].part(statement.sides[0].tokens), self.notation)]
                    if x
                ) or frozenset(text.split()[:1])
            for word in {x[0] for x in doubts.PROPERTIES.finditer(text)} if names else ():
                said = f"{', '.join(sorted(names))}: {word}"
                self.notation = self.notation.assuming(
                    Hypothesis(said, names, word=word, is_certain=statement.math.is_directive)
                )

    def paragraph(self, statements: list[Statement]) -> Iterator[Finding]:
        for sentences in _by_declaration(statements):
            self._declare(sentences)
            self._listen(sentences)
            arrows = (x for x in statements if [y.text for y in x.signs] == ["→"] and "infty" in str(x.sides[1]))
            growing = next((learn.only_name(x.sides[0], self.notation) for x in arrows), None)
            for k, statement in enumerate(sentences):
                if statement.math.is_directive and statement.math.text.strip() == "skip":
                    self.skip = True
                elif self.skip and statement.signs and not statement.math.is_directive:
                    self.skip = any(x.math is statement.math for x in sentences[k + 1 :])
                    yield from (Finding(x.file, x.line, SKIPPED, "a comment says to skip it") for x in statement.signs)
                else:
                    yield from self.statement(statement, growing, self._with_later(statement, sentences[k + 1 :]))

    def _with_later(self, statement: Statement, later: list[Statement]) -> Notation | None:
        """Return the notation with the definitions that follow a "where", and note the hypotheses that follow."""
        before = self.notation
        own = [
            x
            for x in later
            if x.signs and not x.problem and (x.sentence is statement.sentence and doubts.is_supposed(x))
        ]
        for other in own:
            if self._is_definition(other, 0) is other.sides[0]:
                self._define(*other.sides[:2])
            elif supposed := self._step(other, 0, self.notation, None)[1]:
                before = before.assuming(supposed)
        found, self.notation = replace(self.notation, hypotheses=before.hypotheses), before
        return found if own else None


_LATEX = {"==": "=", "<=": r"\le", ">=": r"\ge", "!=": r"\ne", "→": r"\to", "≈": r"\approx", "∈": r"\in", "∼": r"\sim"}
_LATEX |= {"⪯": r"\preceq", "⪰": r"\succeq", "≺": r"\prec", "≻": r"\succ"}


def _by_declaration(statements: list[Statement]) -> Iterator[list[Statement]]:
    """Yield each sentence's statements. What a sentence declares holds in all of it."""
    run: list[Statement] = []
    for statement in statements:
        if run and statement.sentence is not run[-1].sentence:
            yield run
            run = []
        run.append(statement)
    yield run


def _spelt_names(side: Text, notation: Notation) -> frozenset[str]:
    """Return the names in a side, whether or not it can be read as a whole."""
    starts = (at for at, x in enumerate(side.tokens) if not at or side.tokens[at - 1].sign not in ("_", "^"))
    return frozenset(x[0] for at in starts if (x := learn.name_in(side.part(side.tokens[at:]), notation))) | {
        x.text for x in side.tokens if notation.value(x.text) is not None and x.text not in SIZES
    }


def _as_hypothesis(
    text: str, sides: tuple[sp.Expr, sp.Expr], sign: Sign, notation: Notation, statement: Statement
) -> Hypothesis:
    left, right = sides
    symbols = sp.Tuple(*sides).free_symbols
    found = Hypothesis(text, frozenset(x.name for x in symbols), is_certain=statement.math.is_directive)
    is_symbol = isinstance(left, (sp.Symbol, sp.MatrixSymbol, *nodes.RANDOM))
    if is_symbol and left.is_Matrix and (right == left.T or (sign.text in ("⪰", "≻") and right == 0)):
        return replace(found, word="symmetric" if sign.text == "==" else "positive definite")
    if is_symbol and sign.text == "==" and not right.has(left) and (left.is_Matrix == right.is_Matrix or right == 0):
        value = sp.ZeroMatrix(*left.shape) if left.is_Matrix and right == 0 else right
        return replace(found, names=frozenset([left.name]), value=(left.name, value))
    if sign.text in ("<", "<=", ">", ">=") and not (left.is_Matrix or sp.Tuple(*sides).has(*nodes.RANDOM)):
        return replace(found, condition=sp.Rel(left, right, sign.text))
    return found


def _findings(items: list[list[Statement] | Mark], walk: _Audit) -> Iterator[Finding]:
    """What a result declares holds in it and in its proof, which may follow it or refer to its label."""
    outer, results, last, label = list[Notation](), dict[str, Notation](), None, ""
    for item in progress.each(items, "paragraphs", "audit"):
        if not isinstance(item, Mark):
            yield from walk.paragraph(item)
            last = last if outer else None
        elif item.kind.startswith("begin"):
            outer.append(walk.notation)
            stated = (results.get(item.name) or last) if item.kind == "begin proof" else None
            walk.notation, label = stated or walk.notation, ""
        elif item.kind.startswith("end") and outer:
            last = results[label] = walk.notation if item.kind == "end result" else None  # type: ignore[assignment]
            walk.notation = outer.pop()
        elif item.kind == "label":
            label = label or item.name
        elif item.kind == "missing":
            yield Finding(item.name, 0, SKIPPED, "this file is not in the manuscript's folder, and was not read")
        elif not outer:
            hypotheses = tuple(replace(x, is_near=False) for x in walk.notation.hypotheses)
            walk.notation = replace(
                walk.notation,
                hypotheses=hypotheses,
                fresh=walk.notation.fresh if item.kind == "paragraph" else frozenset(),
            )


def audit(
    path: str | os.PathLike[str], notes: str | os.PathLike[str] | None = None, *, seed: int | None = None
) -> list[Finding]:
    """Check each step of a manuscript's mathematics, as a linter checks code.

    Parameters
    ----------
    path : str or path
        The main LaTeX file, or a Markdown file with mathematics. Only files in its folder are read.
    notes : str or path, optional
        A file of lines that say what the prose says in words, as `% iclverify:` comments do.
    seed : int, optional
        Of any simulation.

    Returns
    -------
    list of Finding
        One for each step, in the order of the text.

    Examples
    --------
    >>> [(x.file, x.line) for x in audit("examples/draft/main.tex") if x.verdict == "refuted"]
    [('main.tex', 21), ('proof.tex', 6), ('proof.tex', 15)]
    """
    main = values.path("path", path)
    pieces = source.pieces(main, None if notes is None else values.path("notes", notes))
    walk = _Audit(main.resolve().parent, Trial(chosen_seed(seed), seeks_second_route=False))
    return list(_findings(list(paragraphs(pieces)), walk))
