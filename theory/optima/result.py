"""This module holds what `optimize` returns."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy.printing.printer import Printer

from theory.losses.exact import ExactLoss, exact_loss
from theory.models import AnyTask, Predictor, Unsupported
from theory.models.description import bind
from theory.models.moments import example_count, plain_components
from theory.printing import layout, printers
from theory.printing.formula import write


class ByName(dict[str, Any]):
    """This is a dictionary keyed by names, which a symbol may stand for."""

    def __getitem__(self, key: object) -> Any:
        return super().__getitem__(str(key))

    def __contains__(self, key: object) -> bool:
        return super().__contains__(str(key))

    get = Mapping.get  # type: ignore[assignment]  # dict's own does not ask __getitem__


@dataclass(frozen=True, repr=False)
class Optimum:
    """`optimize` gives the best parameters, as SymPy values.

    Attributes
    ----------
    at : dict
        The values, by name. A symbol finds its value too.
    solution : dict
        The same, keyed by the symbols themselves, as SymPy's `subs` needs.
    model : Predictor
        The model at those values.
    loss : SymPy expression
        For large D it is the first-order formula's, and the printout adds the true loss at the task's D.
    coefficient, gradient, hessian
        The coefficient of 1/D, and the derivatives in the order of `at`. Each is None where it does not exist,
        and so are the derivatives if a matrix was varied.
    attained : bool
        If false, the infimum is only approached, and `at` is a point on the way.
    method : {"closed form", "multistart"}
    equivalents : tuple of dict
        Other points with the same loss.
    note : str

    Examples
    --------
    >>> from theory import GradientDescent, Task, optimize
    >>> best = optimize(GradientDescent(sp.Symbol("step"), 1), Task(4, 20))
    >>> best.at, best.loss, best.method
    ({'step': 4/5}, 1/5, 'closed form')
    """

    at: dict[str, sp.Expr]
    model: Predictor
    loss: sp.Expr
    coefficient: sp.Expr | None
    gradient: sp.Matrix | None
    hessian: sp.Matrix | None
    attained: bool
    method: str
    equivalents: tuple[dict[str, sp.Expr], ...] = ()
    note: str = ""
    _for_large_D: tuple[Predictor, AnyTask] | None = field(default=None, compare=False)  # what was expanded
    _symbols: tuple[sp.Expr, ...] = field(default=(), compare=False)  # those of the model and the task

    def __post_init__(self) -> None:
        object.__setattr__(self, "at", ByName(self.at))
        object.__setattr__(self, "equivalents", tuple(map(ByName, self.equivalents)))

    @property
    def solution(self) -> dict[sp.Expr, sp.Expr]:
        return {x: self.at[x] for x in self._symbols if x in self.at}

    def _true_loss(self, point: dict[str, sp.Expr]) -> ExactLoss | None:
        """Return the loss of an optimum for large D at the task's own D, where that is a number that can be had."""
        if self._for_large_D is None or len(point) < len(self._symbols):
            return None
        model, task = self._for_large_D
        try:
            return exact_loss(bind(model, point), task)
        except Unsupported:
            return None

    def _lines(self, digits: int) -> list[str]:
        scope, lines = " for large D" if self._for_large_D else "", list[str]()
        for point in (self.at, *self.equivalents):
            label = "equally good" if lines else "best" if self.attained else "on the way"
            lines.append(f"{label}{scope} ({self.method}): {_point(point, digits)}")
            if true := self._true_loss(point):
                counts = (str(example_count(x)) for _, x in plain_components(self._for_large_D[1]))  # type: ignore[index]
                sizes = " and ".join(dict.fromkeys(counts))
                lines.append(f"  true loss at D = {sizes}: {true}; for the best there, use exact=True or --exact")
        for label, value in ((f"loss{scope}", self.loss), ("coefficient of 1/D", self.coefficient)):
            if value is not None:
                lines.append(f"{label}: {write([value])[0] if value.free_symbols else _text(value, digits)}")
        return [*lines, f"Note: {self.note}."] if self.note else lines

    def _as_dict(self, digits: int) -> dict[str, Any]:
        """Return the result for JSON: floats where there are no symbols, and in `text` the values in full."""

        fields = {name: x for name, x in vars(self).items() if not name.startswith("_")} | {"model": repr(self.model)}
        true = self._true_loss(self.at)
        value, error = true._as_data() if true else (None, None)
        large = {"for_large_D": self._for_large_D is not None, "true_loss": value, "true_loss_error": error}
        return json.loads(json.dumps(fields, default=_plain)) | {"text": _point(self.at, digits)} | large

    def __repr__(self) -> str:
        return "\n".join(self._lines(10))

    def _latex(self, printer: Printer) -> str:
        names = printer._settings["symbol_names"]
        lines = [[f"{printers.latex(x, names)} = {printers.latex(value, names)}"] for x, value in self.solution.items()]
        return layout.latex_block(*lines, [r"D \to \infty"]) if self._for_large_D else layout.latex_block(*lines)


def _plain(value: sp.Basic) -> Any:
    if isinstance(value, sp.MatrixBase):
        return value.tolist()
    return float(value) if value.is_number else str(value)


def _text(value: sp.Expr, digits: int) -> str:
    """Write a value, and beside a number with roots or powers in it its decimals."""
    return printers.text(value) + (f" ≈ {value.evalf(digits)}" if value.is_number and not value.is_Number else "")


def _point(point: dict[str, sp.Expr], digits: int) -> str:
    return ", ".join(f"{name} = {_text(value, digits)}" for name, value in point.items())
