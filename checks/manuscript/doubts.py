"""What the words of a sentence say about its formulas, and why a relation may be no claim at all."""

import re
from collections.abc import Iterator

import sympy as sp

from checks.kinds.holds import Step
from checks.manuscript.notation import COUNTS, Notation
from checks.manuscript.statements import Statement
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
_ROUGHLY = re.compile(r"asymptotic|in th\w+ limit|large|infty")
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
    if statement.math.is_directive or re.search(r"\bcase\W*\w?\W*$", statement.before):
        return True
    if not cues or cues[-1]["concludes"]:
        return bool(re.search(r"\b(?:for|with|at)\s*$", statement.before))
    # After "If …, " or "Setting …, " comes the conclusion, though "and" would add to the hypothesis.
    is_statistic = any(x.kind == "statistic" for side in statement.sides[:1] for x in side.tokens[:1])
    return not (re.search(r",\s*$", statement.before) and (statement.math.is_display or is_statistic))


def is_conditional(statement: Statement) -> bool:
    """Say whether a statement opens one case among others, which ends with its sentence."""
    return bool(re.search(r"\b(if|when|whenever|unless|case|for(?! (all|any|every|each)))\b", statement.before))


def is_premise(statement: Statement) -> bool:
    """Say whether the formulas before it in its sentence may rest on a statement."""
    return is_supposed(statement) or bool(re.search(r"\b(since|because|as|using|used?|by)\W*$", statement.before))


def is_rough(statement: Statement) -> bool:
    """Say whether its sentence speaks of a limit."""
    return bool(_ROUGHLY.search(statement.words))


def is_general(statement: Statement) -> bool:
    """Say whether its sentence claims it for all values."""
    return bool(re.search(r"\b(every|any|all|always|identity)\b", statement.words))


def of_step(statement: Statement, k: int, step: Step, notation: Notation) -> Iterator[str]:
    """Yield the reasons for which step k may be no claim at all."""
    if k == 0 and is_supposed(statement):
        yield "its sentence makes it a hypothesis, a definition or an equation to solve"
    sides = sp.Tuple(step.left.expr, step.right.expr)
    left, right = map(nodes.names_in, sides)
    is_worked = sides.has(*nodes.MEANS, *nodes.TOTALS)
    is_limit = step.sign == "→" or step.right.remainder is not None
    # These may vanish from one side: sizes, laws that are averaged over, and what the text declares to be arbitrary.
    natural = {x.name for y in sides.atoms(sp.MatrixExpr) for x in sp.Tuple(*y.shape).free_symbols}
    natural |= {*COUNTS, *(x.args[1].name for x in sides.atoms(*nodes.TOTALS))}
    natural |= nodes.names_in(sp.Tuple(*sides.atoms(*nodes.RANDOM))) if is_worked else set()
    natural |= notation.declared if is_general(statement) or is_limit else set()
    natural |= notation.declared & nodes.names_in(sp.Tuple(*sides.atoms(*nodes.MEANS))) if left and right else set()
    if lonely := (left ^ right) - natural:
        yield f"only one side has {', '.join(sorted(lonely))}, so it may be a hypothesis or an equation to solve"
    if is_worked or is_limit:
        return
    ends = sides if k == 0 else sides[1:]
    if any(x.is_Atom or isinstance(x, sp.MatrixSymbol | sp.Identity) or not nodes.names_in(x) for x in ends):
        yield "it may give a symbol a value, or be a condition on it"
    is_concluded = (
        statement.math.is_display
        or is_general(statement)
        or any(x["concludes"] for x in _CUES.finditer(statement.before))
    )
    if len(statement.signs) == 1 and not is_concluded:
        yield "it may be a hypothesis or an equation to solve"
