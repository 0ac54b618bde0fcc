"""Evidence that several types of claim give in the same words."""

from typing import Any, TypeAlias

import mpmath
import sympy as sp

from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route

Reading: TypeAlias = list[str | sp.Basic]  # a claim as it was read: words and formulas


def short(number: Any, digits: int = 10) -> str:
    """A number of any size."""
    return str(mpmath.nstr(mpmath.mpf(number), digits)).removesuffix(".0").replace(".0e", "e").replace("+inf", "inf")


def compared(
    verdict: str, quantity: str, claimed: Any, found: Any, remark: str = "", *, exact: bool = True
) -> Evidence:
    """A claimed figure beside the derived one."""
    summary = f"{quantity}: claimed {short(claimed)}, derived {short(found)}{remark}"
    claimed, found = float(claimed), float(found)
    kind, figures = "counterexample" if verdict == REFUTED else "identity", {"claimed": claimed, "derived": found}
    exact = exact and verdict != INCONCLUSIVE
    return Evidence(kind, verdict, summary, "", figures, exact, quantity=quantity, claimed=claimed, found=found)


def not_real() -> Evidence:
    return Evidence("counterexample", REFUTED, "the formula is not a finite real number here", proved=True)


def unsettled(reason: str, route: Route = Route.ALGEBRA) -> Evidence:
    return Evidence("identity", INCONCLUSIVE, reason, route=route)


def proof(summary: str, scope: str, kind: str = "identity") -> Evidence:
    return Evidence(kind, CONFIRMED, summary, scope, proved=True, covers=True)


def correction(formula: Any, derived: Any, scope: str) -> Evidence:
    """The right formula, to go with a refutation."""
    figures = {"derived": str(derived), "difference": str(formula - derived)}
    summary = f"the derived formula is {derived}"
    return Evidence("identity", REFUTED, summary, scope, figures, supporting=True)
