"""Walk through a manuscript, learn its notation, and judge each step against the side before it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import Path

from checks.budget import Trial, chosen_seed
from checks.manuscript import declarations, doubts, prose, source
from checks.manuscript.notation import OTHER_LIMIT, Hypothesis, Notation, head_of, only_name
from checks.manuscript.source import Mark
from checks.manuscript.statements import Statement, paragraphs
from checks.manuscript.weighing import SKIPPED, Finding, weighed
from checks.verdicts import REFUTED
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import progress

_LOOK_AHEAD = 12  # statements
_DECLARING = {"∈": declarations.with_set, "∼": declarations.with_law}  # shapes first, as laws use them


@dataclass
class _Walk:
    folder: Path
    trial: Trial
    notation: Notation = field(default_factory=Notation)
    is_in_result: bool = False  # where an "if" holds to the end of the proof
    skips: bool = False  # whether a comment has said so of the next formula

    def _declare(self, sentence: list[Statement]) -> None:
        """Learn the shapes, laws and properties in a sentence, which may stand after their use in it."""
        for sign, learn in _DECLARING.items():
            for statement in (x for x in sentence if not x.problem):
                for k in (k for k, x in enumerate(statement.signs) if x.text == sign):
                    left = statement.sides[0 if sign == "∼" else k]
                    try:
                        self.notation = learn(left, statement.sides[k + 1], self.notation)
                    except BadInput:
                        unread = Hypothesis(statement.shown(k), self.notation.names_in(left))
                        self.notation = self.notation.assuming(unread)
        for x in (x for x in sentence if x.sides and "perp" in [token.text for token in x.sides[0].tokens]):
            self.notation = self.notation.assuming(Hypothesis(str(x.sides[0]), self.notation.names_in(x.sides[0])))
        self.notation = prose.learnt(sentence, self.notation)

    def _with_later(self, later: list[Statement]) -> Notation:
        """Return the notation with the definitions that follow a "where", and note the hypotheses that follow."""
        found = self.notation
        for other in later:
            if other.signs and not other.problem and other.signs[0].text not in _DECLARING and doubts.is_premise(other):
                if declarations.defined_side(other, 0, found) == 0:
                    found = declarations.with_definition(other.sides[0], other.sides[1], found)
                elif not other.is_limit(0) and (supposed := weighed(other, 0, found, self.trial)[1]):
                    self.notation, found = self.notation.assuming(supposed), found.assuming(supposed)
        return found

    def _judged(self, statement: Statement, k: int, later: Notation) -> Finding:
        known = {
            x for x in later.values if self.notation.value(x) is None
        } | later.unread.keys() - self.notation.unread.keys()
        is_used = known & self.notation.names_in(*statement.sides[k : k + 2])
        found, supposed = weighed(statement, k, later if is_used else self.notation, self.trial)
        left, right = statement.sides[k : k + 2]
        head = head_of(left, self.notation) if k == 0 and statement.signs[0].text == "==" else None
        if found.verdict == REFUTED and head and head[0] not in self.notation.fresh:
            found = Finding(found.file, found.line, SKIPPED, f"it may define {left} anew", found.step)
            self.notation = declarations.with_definition(left, right, self.notation)
        self.notation = self.notation.assuming(*filter(None, [supposed]))
        return found

    def _steps(self, statement: Statement, later: Notation) -> Iterator[Finding]:
        for label, body in statement.labels:
            name = only_name(label, self.notation)
            if name and label.tokens[0].kind != "word" and self.notation.value(name) is None:
                self.notation = declarations.with_definition(label, body, self.notation)
        is_directive = statement.math.is_directive
        for k, sign in enumerate(statement.signs):
            if statement.problem:
                yield Finding(sign.file, sign.line, SKIPPED, statement.problem)
            elif sign.text in _DECLARING or statement.is_limit(k):
                continue
            elif is_directive and (file := re.fullmatch(r".*=\s*loss\s*\((.*)\)\s*", statement.math.text)):
                self.notation = declarations.with_loss(statement.sides[0], self.folder, file[1], self.notation)
            elif (side := declarations.defined_side(statement, k, self.notation)) is not None:
                head, body = statement.sides[k + side], statement.sides[k + 1 - side]
                self.notation = declarations.with_definition(head, body, self.notation)
            else:
                found = self._judged(statement, k, later)
                yield from () if is_directive else [found]

    def paragraph(self, statements: list[Statement]) -> Iterator[Finding]:
        sentences = [list(group) for _, group in groupby(statements, lambda x: id(x.sentence))]
        for sentence, following in pairwise([*sentences, []]):
            if re.search(r"\b((for|in) general|otherwise)\b", sentence[0].words):  # it ends the cases before it
                self.notation = self.notation.farther(is_new_section=False)
            earlier = set(self.notation.hypotheses)
            self._declare(sentence)
            here = [x for x in following if re.match(r"\W*here\b", x.before)]
            if limits := [x for x in sentence if len(x.signs) == 1 and x.is_limit(0)]:
                is_plain = len(limits) == 1 and "infty" in str(limits[0].sides[1])
                growing = only_name(limits[0].sides[0], self.notation) if is_plain else None
                self.notation = replace(self.notation, growing=growing or OTHER_LIMIT)
            for k, statement in enumerate(sentence):
                if statement.math.is_directive and statement.math.text.strip() == "skip":
                    self.skips = True
                elif self.skips and statement.signs and not statement.math.is_directive:
                    self.skips = any(x.math is statement.math for x in sentence[k + 1 :])
                    yield from (Finding(x.file, x.line, SKIPPED, "a comment says to skip it") for x in statement.signs)
                else:
                    yield from self._steps(statement, self._with_later([*sentence[k + 1 :], *here][:_LOOK_AHEAD]))
            if not self.is_in_result and doubts.is_conditional(sentence[0]):
                said = (x if x in earlier else replace(x, is_near=x.lasts) for x in self.notation.hypotheses)
                self.notation = replace(self.notation, hypotheses=tuple(said))


def _findings(items: list[list[Statement] | Mark], walk: _Walk) -> Iterator[Finding]:
    """Follow the scopes. What a result declares holds in it and in its proof, which follows it or names its label."""
    outer, results, label = list[Notation](), dict[str, Notation](), ""
    for item in progress.each(items, "paragraphs", "audit"):
        if not isinstance(item, Mark):
            yield from walk.paragraph(item)
        elif item.kind.startswith("begin"):
            outer.append(walk.notation)
            if stated := item.kind == "begin proof" and (results.get(item.name) or results.get("")):
                walk.notation = walk.notation.with_all_of(stated)
            label, walk.is_in_result = "", item.kind == "begin result"
        elif item.kind.startswith("end") and outer:
            if item.kind == "end result":
                results[label] = results[""] = walk.notation
            walk.notation, walk.is_in_result = outer.pop(), False
        elif item.kind == "label":
            label = label or item.name
        elif item.kind == "missing":
            yield Finding(item.name, 0, SKIPPED, "this file is not in the manuscript's folder, and was not read")
        elif not outer:
            walk.notation = walk.notation.farther(is_new_section=item.kind == "section")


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
    walk = _Walk(main.resolve().parent, Trial(chosen_seed(seed), seeks_second_route=False))
    return list(_findings(list(paragraphs(pieces)), walk))
