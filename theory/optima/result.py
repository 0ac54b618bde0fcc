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

    def _lines(self, digits: int) -> list[str]:
        lines = [f"{_point(self.at, digits)} ({self.method})", f"loss: {_number(self.loss, digits)}"]
        if self.coefficient is not None:
            lines.append(f"coefficient of 1/D: {_number(self.coefficient, digits)}")
        lines += [f"equally good: {_point(other, digits)}" for other in self.equivalents]
        return lines + ([f"Note: {self.note}."] if self.note else [])

    def _as_dict(self, digits: int) -> dict[str, Any]:
        """For JSON: floats where there are no symbols, and in `text` the values with all their digits."""

        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: plain(x) for name, x in value.items()}
            if isinstance(value, tuple | list | sp.MatrixBase):
                return list(map(plain, value.tolist() if isinstance(value, sp.MatrixBase) else value))
            return float(value) if isinstance(value, sp.Expr) and value.is_number else value

        fields = {name: plain(x) for name, x in vars(self).items()}
        return fields | {"model": repr(self.model), "text": _point(self.at, digits)}

    def __repr__(self) -> str:
        return "\n".join(self._lines(10))

    def _repr_latex_(self) -> str | None:
        if self.note or not any(value.free_symbols for value in self.at.values()):
            return None
        parts = [f"{sp.latex(sp.Symbol(name))} = {sp.latex(value)}" for name, value in self.at.items()]
        return r"$\displaystyle " + r",\quad ".join(parts) + "$"


def _number(value: sp.Expr, digits: int) -> str:
    """Radicals of numbers are easier to read as decimals."""
    numeric = {x.name for x in value.free_symbols} <= {"D"}
    return str(value.evalf(digits) if numeric and not value.has(sp.Float) and len(str(value)) > 24 else value)


def _point(point: dict[str, sp.Expr], digits: int) -> str:
    return ", ".join(
        f"{name} = {value}" + (f" ≈ {value.evalf(digits)}" if value.is_number and not value.is_Number else "")
        for name, value in point.items()
    )
