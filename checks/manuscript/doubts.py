"""This module tells what the words of a sentence make of its formulas, and why a relation may be no claim at all."""

import re
from collections.abc import Iterator

import sympy as sp

from checks.kinds.holds import Step
from checks.manuscript.notation import COUNTS, Notation
from checks.manuscript.parts import first
from checks.manuscript.source import DISPLAYED
from checks.manuscript.statements import Relation, Statement
from theory.models import nodes

_SUPPOSES = (
    r"if|suppos\w+|assum\w+|let|letting|set|setting|take|taking|choose|choosing|define|denote|write|put|where|here|when"
    r"|whenever|provided|unless|such that|so that|subject to|satisf\w+|solv\w+|requir\w+|needs?|want|condition|iff"
    r"|constraint|ensure|normali[sz]\w+|implies|(?:long)?rightarrow|not|false|fail\w*|wrong|claim\w*"
)
_CONCLUDES = (
    "then|hence|thus|therefore|have|get|obtain|gives|yields|follows|becomes|find|see|shows|clearly|note|observe|recall"
    "|checks?|verif\\w+"
)
_CUES = re.compile(rf"\b(?:(?P<supposes>{_SUPPOSES})|(?P<concludes>{_CONCLUDES}))\b")
ENDS_CASES = re.compile(r"\b((for|in) general|otherwise)\b")
ROUGHLY = re.compile(r"asymptotic|in th\w+ limit|large|infty")
QUALIFIES = re.compile(
    r"(?:leading|first|second|lower|higher)[\s-]+(?:order|term)|approximat|roughly|ignor|negl[ei]|up to|plus\b|wrong"
    r"|incorrect|false|naive|might|in (?:one|two|three) dimension|in the plane|(?:this|that|special|scalar) case"
    r"|otherwise|\belse\b|vanish|pythagor|to zero|optimum|fixed point|obeys"
    r"|in (?:distribution|law|expectation)|on average"
)
ONLY_SOMETIMES = re.compile(
    r"probability|w\.h\.p|(?:large|small) enough|sufficiently|for (?:large|small|some)|eventually|there (?:is|exists)"
)


def is_supposed(statement: Statement) -> bool:
    """Say whether the last cue before a statement makes it a hypothesis, a definition or an equation to solve."""
    cues = list(_CUES.finditer(statement.before))
    if statement.is_directive or re.search(r"\bcase\W*\w?\W*$", statement.before):
        return True
    if not cues or cues[-1]["concludes"]:
        return bool(re.search(r"\b(?:for|with|at)\s*$", statement.before))
    # After "If …, " or "Setting …, " comes the conclusion, though "and" would add to the hypothesis.
    return not (re.search(r",\s*$", statement.before) and (statement.math.kind in DISPLAYED or _is_mean(statement)))


def _is_mean(statement: Statement) -> bool:
    return first(statement.left).kind == "statistic"


def is_lemma(statement: Statement) -> bool:
    """Say whether a statement works out an expectation after a "where", and so supposes nothing."""
    return bool(re.search(r"where\W*$", statement.before)) and _is_mean(statement)


def is_conditional(statement: Statement) -> bool:
    """Say whether a statement opens one case among others, which ends with its sentence."""
    return bool(re.search(r"\b(if|when|whenever|unless|case|for(?! (all|any|every|each)))\b", statement.before))


def is_premise(statement: Statement) -> bool:
    """Say whether the formulas before it in its sentence may rest on a statement."""
    return is_supposed(statement) or bool(re.search(r"\b(since|because|as|using|used?|by)\W*$", statement.before))


def is_general(statement: Statement) -> bool:
    """Say whether its sentence claims it for all values."""
    return bool(re.search(r"\b(every|any|all|always|identity)\b", statement.words))


def of_step(statement: Statement, relation: Relation, step: Step, notation: Notation) -> Iterator[str]:
    """Yield the reasons for which a step may be no claim at all."""
    if relation.is_first and is_supposed(statement):
        yield "its sentence makes it a hypothesis, a definition or an equation to solve"
    sides = sp.Tuple(step.left.expr, step.right.expr)
    left, right = map(nodes.names_in, sides)
    is_worked = sides.has(*nodes.MEANS, *nodes.TOTALS)
    is_limit = step.sign == "→" or step.right.remainder is not None
    # These may vanish from one side: sizes, laws that are averaged over, and what the text declares to be arbitrary.
    sizes = [*(x.shape for x in sides.atoms(sp.MatrixExpr)), *(x.args[1] for x in sides.atoms(*nodes.TOTALS))]
    natural = nodes.names_in(sp.Tuple(*sizes)) | COUNTS
    if is_worked:
        natural |= nodes.names_in(sp.Tuple(*sides.atoms(*nodes.RANDOM)))
    if is_general(statement) or is_limit:
        natural |= notation.declared
    elif left and right:
        natural |= notation.declared & nodes.names_in(sp.Tuple(*sides.atoms(*nodes.MEANS)))
    if lonely := (left ^ right) - natural:
        yield f"only one side has {', '.join(sorted(lonely))}, so it may be a hypothesis or an equation to solve"
    if is_worked or is_limit:
        return
    ends = sides if relation.is_first else sides[1:]
    if any(isinstance(x, sp.Atom | sp.MatrixSymbol | sp.Identity) or not nodes.names_in(x) for x in ends):
        yield "it may give a symbol a value, or be a condition on it"
    is_concluded = re.search(rf"\b({_CONCLUDES})\b", statement.before) or is_general(statement)
    if len(statement.relations) == 1 and statement.math.kind not in DISPLAYED and not is_concluded:
        yield "it may be a hypothesis or an equation to solve"
