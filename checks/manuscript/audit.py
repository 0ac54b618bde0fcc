"""This module walks through a manuscript, learns its notation, and judges each step against the side before it."""

import os
import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

from checks.budget import Trial, chosen_seed
from checks.manuscript import declarations, doubts, prose, source
from checks.manuscript.notation import Notation
from checks.manuscript.parts import first
from checks.manuscript.reading import Head, head_of, only_name
from checks.manuscript.source import Mark
from checks.manuscript.statements import Relation, Statement, sentences
from checks.manuscript.weighing import SKIPPED, Finding, weighed
from checks.verdicts import REFUTED
from theory.models import values
from theory.plumbing import progress

_LOOK_AHEAD = 12  # statements


def _is_step(relation: Relation) -> bool:
    return relation.sign not in "∈∼" and not relation.is_limit


@dataclass
class _Walk:
    folder: Path
    trial: Trial
    notation: Notation = field(default_factory=Notation)
    is_in_result: bool = False  # where an "if" holds to the end of the proof
    premises: set[Statement] = field(default_factory=set)  # those that were weighed ahead of their turn

    def _ahead(self, later: Sequence[Statement]) -> Notation:
        """Return the notation with the definitions and the hypotheses that follow a "where" or a "since"."""
        ahead = copy(self.notation)
        for other in later[:_LOOK_AHEAD]:
            relation = next(filter(_is_step, other.relations[:1]), None)
            if not relation or other.problem or not doubts.is_premise(other):
                continue
            if defined := declarations.definition(other, relation, ahead):
                name = defined[0].name
                meaning = ahead.value(name) if ahead.is_defined(name) else None
                declarations.learn_definition(*defined, ahead)
                if meaning not in (None, ahead.value(name)):
                    ahead.forget(name, "its sentence gives it a second meaning")
            elif other not in self.premises:
                self.premises.add(other)
                weighed(other, relation, ahead, self.trial)
        return ahead

    def _judged(self, statement: Statement, relation: Relation, later: Sequence[Statement]) -> Finding:
        ahead = self._ahead(later)
        found = weighed(statement, relation, ahead, self.trial)
        self.notation.hypotheses = ahead.hypotheses
        head = relation.is_first and relation.sign == "==" and head_of(relation.left, self.notation)
        if found.verdict == REFUTED and head and head.name not in self.notation.fresh:
            declarations.learn_definition(head, relation.right, self.notation)
            return Finding(found.file, found.line, SKIPPED, f"it may define {relation.left} anew", found.step)
        return found

    def _steps(self, statement: Statement, later: Sequence[Statement]) -> Iterator[Finding]:
        notation = self.notation
        if statement.problem:
            yield from (Finding(statement.math.file, x.line, SKIPPED, statement.problem) for x in statement.relations)
            return
        for label, body in statement.labels:
            if (name := only_name(label, notation)) and first(label).kind != "word" and notation.value(name) is None:
                declarations.learn_definition(Head(name), body, notation)
        file = statement.is_directive and re.fullmatch(r".*=\s*loss\s*\((.*)\)\s*", statement.math.text)
        for relation in filter(_is_step, statement.relations):
            if file and (head := head_of(relation.left, notation)):
                declarations.learn_loss(head, self.folder, file[1], notation)
            elif defined := declarations.definition(statement, relation, notation):
                declarations.learn_definition(*defined, notation)
            else:
                found = self._judged(statement, relation, later)
                if not statement.is_directive:
                    yield found

    def sentence(self, statements: list[Statement]) -> Iterator[Finding]:
        if doubts.ENDS_CASES.search(statements[0].words):
            self.notation.leave_behind()
        earlier = self.notation.hypotheses
        declarations.learn(statements, self.notation)
        prose.learn(statements, self.notation)
        for k, statement in enumerate(statements, 1):
            yield from self._steps(statement, statements[k:])
        if not self.is_in_result and doubts.is_conditional(statements[0]):
            self.notation.leave_behind(but=earlier)


def _findings(items: list[list[Statement] | Mark], walk: _Walk) -> Iterator[Finding]:
    """Follow the scopes. What a result declares holds in it and in its proof, which follows it or names its label."""
    outer, results = list[Notation](), dict[str, Notation]()  # by label, and the last one without any
    for item in progress.each(items, "sentences", "audit"):
        if isinstance(item, list):
            yield from walk.sentence(item)
        elif item.kind.startswith("begin"):
            outer.append(copy(walk.notation))
            walk.is_in_result = item.kind == "begin result"
            if walk.is_in_result:
                results[""] = walk.notation  # which goes on learning until the result ends
            elif results:
                walk.notation.take_up(results.get(item.name, results[""]))
        elif item.kind.startswith("end") and outer:
            walk.notation, walk.is_in_result = outer.pop(), False
        elif item.kind == "label":
            if walk.is_in_result:
                results[item.name] = walk.notation
        elif item.kind == "missing":
            yield Finding(item.name, 0, SKIPPED, "this file is not in the manuscript's folder, and was not read")
        elif not outer:
            walk.notation.leave_behind()
            walk.notation.growing = None
            if item.kind == "section":
                walk.notation.fresh = frozenset()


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
    main = values.path("path", path).resolve()
    pieces = source.pieces(main, None if notes is None else values.path("notes", notes))
    walk = _Walk(main.parent, Trial(chosen_seed(seed), seeks_second_route=False))
    return list(_findings(list(filter(None, sentences(pieces))), walk))
