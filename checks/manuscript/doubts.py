"""Why a step that fails may be no mistake. An author is refuted only on what cannot be meant in another way."""

import re
from collections.abc import Iterator

import sympy as sp

from checks.manuscript.notation import SIZES, Hypothesis, Notation
from checks.manuscript.statements import Statement
from theory.models import nodes

PROPERTIES = re.compile(
    r"positive[\s-]+(?:semi[\s-]*)?definite|\bpsd\b|symmetric|hermitian|covariance|diagonal|orthogonal|orthonormal|unitary|commut"
    r"|\bunit\b|normali[sz]ed|projection|projector|idempotent|eigen|singular value|rank[\s-]|isotropic|minimi[sz]er|optimal|stationary"
    r"|solution|correlated|jointly|dependent on|bounded|sparse|permutation|triangular"
)
_SUPPOSES = r"if|suppose|supposing|assume|assuming|assumption|let|letting|set|setting|take|taking|choose|choosing|define|denote|write|put|where|when|whenever|provided|unless|such that|so that|subject to|satisf\w+|solv\w+|requir\w+|need|needs|want|condition|iff|constraint|ensure|normali[sz]\w+|implies|rightarrow|longrightarrow|not|false|fail\w*|wrong|claim\w*"
_CONCLUDES = r"then|hence|thus|therefore|have|get|obtain|gives|yields|follows|becomes|find|see|shows|clearly"
_CUES = re.compile(rf"\b(?:(?P<supposes>{_SUPPOSES})|(?P<concludes>{_CONCLUDES}))\b")
_ONLY_SOMETIMES = re.compile(
    r"probability|w\.h\.p|large enough|small enough|sufficiently|for (?:large|small|some)|eventually|there (?:is|exists)"
)
_ROUGHLY = re.compile(r"leading order|first order|asymptotic|in th\w+ limit|approximat|ignor|neglect|up to|large|infty")


def is_supposed(statement: Statement) -> bool:
    """Say whether the last cue before a statement makes it a hypothesis, a definition or an equation to solve."""
    cues = list(_CUES.finditer(statement.before))
    if not cues or cues[-1]["concludes"]:
        return bool(re.search(r"\b(?:for|with|at)\s*$", statement.before))
    # After "If …, " or "Setting …, " comes the conclusion, though "and" would add to the hypothesis.
    return not (
        re.search(r",\s*$", statement.before)
        and (statement.math.is_display or statement.sides[0].tokens[0].kind == "statistic")
    )


def is_rough(statement: Statement) -> bool:
    """Say whether its sentence speaks of a limit or an approximation."""
    return bool(_ROUGHLY.search(statement.words))


def _names(formula: sp.Basic) -> set[str]:
    return {x.name for x in formula.atoms(sp.Symbol, sp.MatrixSymbol, *nodes.RANDOM)}


def of_step(statement: Statement, k: int, sides: tuple[sp.Expr, sp.Expr], notation: Notation) -> Iterator[str]:
    """Yield the reasons for which step k may be no claim at all."""
    left, right = sides
    both = sp.Tuple(left, right)
    if k == 0 and is_supposed(statement):
        yield "its sentence makes it a hypothesis, a definition or an equation to solve"
    laws = {name for z in both.atoms(*nodes.RANDOM) for name in _names(z)}
    indices = {x.args[1].name for x in both.atoms(*nodes.TOTALS)}
    is_worked = both.has(*nodes.MEANS, *nodes.TOTALS)
    lonely = (_names(left) ^ _names(right)) - indices - {*SIZES, *(laws if is_worked else ())}
    lonely -= {x.name for y in both.atoms(sp.MatrixExpr) for x in sp.Tuple(*y.shape).free_symbols}
    if lonely:
        yield f"only one side has {', '.join(sorted(lonely))}, so it may be a hypothesis or an equation to solve"
    if not is_worked and any(x.is_Atom or isinstance(x, sp.MatrixSymbol | sp.Identity) or not _names(x) for x in sides):
        yield "it may give a symbol a value, or be a condition on it"
    if (
        not is_worked
        and len(statement.signs) == 1
        and not (
            statement.math.is_display or re.search(rf"\b({_CONCLUDES}|every|any|all|identity)\b", statement.before)
        )
    ):
        yield "it may be a hypothesis or an equation to solve"


def of_refutation(statement: Statement, sign: str, open_hypotheses: list[Hypothesis]) -> Iterator[str]:
    """Yield the reasons for which a claim that fails may still hold as it is meant."""
    if sign not in "=→" and (found := _ONLY_SOMETIMES.search(statement.words)):
        yield f"the text says '{found[0]}', so it need not hold everywhere"
    for hypothesis in open_hypotheses:
        yield f"it may rest on what the text says nearby: {hypothesis.text}"
