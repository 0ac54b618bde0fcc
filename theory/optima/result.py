"""What `optimize` returns."""

from dataclasses import dataclass
from typing import Any

import sympy as sp


@dataclass(frozen=True, repr=False)
class Optimum:
    """The best parameters, as SymPy values. `gradient` and `hessian` are in the order of `at`.

    Where `attained` is false the infimum is only approached, and `at` is a point on the way.
    `coefficient` and the derivatives are None where they do not exist.
    """

    at: dict[str, sp.Expr]
    model: Any
    loss: sp.Expr
    coefficient: sp.Expr | None
    gradient: sp.Matrix | None
    hessian: sp.Matrix | None
    attained: bool
    method: str  # "closed form" or "multistart"
    equivalents: tuple[dict[str, sp.Expr], ...] = ()  # other points with the same loss
    note: str = ""

    def __repr__(self) -> str:
        lines = [f"{_point(self.at)} ({self.method})", f"loss: {_number(self.loss)}"]
        if self.coefficient is not None:
            lines.append(f"coefficient of 1/D: {_number(self.coefficient)}")
        lines += [f"equally good: {_point(other)}" for other in self.equivalents]
        return "\n".join(lines + ([f"Note: {self.note}."] if self.note else []))

    def _repr_latex_(self) -> str | None:
        if self.note or not any(value.free_symbols for value in self.at.values()):
            return None
        parts = [f"{sp.latex(sp.Symbol(name))} = {sp.latex(value)}" for name, value in self.at.items()]
        return r"$\displaystyle " + r",\quad ".join(parts) + "$"


def _number(value: sp.Expr) -> str:
    """Radicals of numbers are easier to read as decimals."""
    numeric = {x.name for x in value.free_symbols} <= {"D"}
    return str(value.evalf(10) if numeric and not value.has(sp.Float) and len(str(value)) > 24 else value)


def _point(point: dict[str, sp.Expr]) -> str:
    return ", ".join(
        f"{name} = {value}" + (f" ≈ {value.evalf(10)}" if value.is_number and not value.is_Number else "")
        for name, value in point.items()
    )
