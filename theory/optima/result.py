"""This module holds what `optimize` returns."""

from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy.printing.pretty.stringpict import prettyForm
from sympy.printing.printer import Printer

from theory.losses.exact import ExactLoss, exact_loss
from theory.models import AnyTask, Predictor, Unsupported
from theory.models.description import bind
from theory.models.moments import example_count, plain_components
from theory.optima.objective import with_fractions
from theory.printing import layout, printers
from theory.printing.formula import where_text, write


class ByName(dict[str, Any]):
    """This is a dictionary keyed by names, which a symbol may stand for."""

    def __missing__(self, key: object) -> sp.Expr:
        if isinstance(key, str) or key not in self:
            raise KeyError(key)
        return self[str(key)]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(str(key) if isinstance(key, sp.Symbol | sp.MatrixSymbol) else key)

    def get(self, key: Any, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 (this is get)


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
    _noise: frozenset[sp.Symbol] = field(default=frozenset(), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "at", ByName(self.at))
        object.__setattr__(self, "equivalents", tuple(map(ByName, self.equivalents)))

    @property
    def solution(self) -> dict[sp.Expr, sp.Expr]:
        symbols = {str(x): x for x in self._symbols}
        return {symbols[name]: value for name, value in self.at.items()}

    def _values(self, digits: int, scope: str) -> list[str]:
        """Return lines for the loss and any coefficient, and for the parts that they name."""
        found = [self.loss] if self.coefficient is None else [self.loss, self.coefficient]
        texts, named = [_number(value, digits) for value in found], []
        if {str(x) for x in self.loss.free_symbols} - {"D"}:
            formulas = write(found, self._noise, list(map(str, self._symbols)))
            texts = [x.text() for x in formulas]
            named = [where_text(formulas[0].definitions)] if formulas[0].definitions else []
        labels = f"loss{scope}", "coefficient of 1/D"
        return [f"{label}: {x}" for label, x in zip(labels, texts, strict=False)] + named

    def _true_loss(self, point: dict[str, sp.Expr]) -> ExactLoss | None:
        """Return the loss of an optimum for large D at the task's own D, where that is a number that can be had."""
        if self._for_large_D is None:
            return None
        family, task = self._for_large_D
        try:
            model = self.model if point is self.at else bind(family, point)
            return None if model.free_symbols or task.free_symbols else exact_loss(with_fractions(model), task)
        except Unsupported:
            return None

    def _lines(self, digits: int) -> list[str]:
        scope, size, advice = "", "", []
        if self._for_large_D is not None:
            task = self._for_large_D[1]
            counts = dict.fromkeys(example_count(part) for _, part in plain_components(task))
            scope, size = " for large D", f"{'D' if task.includes_noise else 'n'} = {' and '.join(map(str, counts))}"
            if all(count.is_number for count in counts):
                advice = [f"Other values may do better at {size}: use exact=True, or --exact on the command line."]

        def described(point: dict[str, sp.Expr]) -> str:
            true = self._true_loss(point)
            return _point(point, digits) + (f" (true loss at {size}: {true})" if true else "")

        return [
            f"{'best' if self.attained else 'on the way'}{scope} ({self.method}): {described(self.at)}",
            *self._values(digits, scope),
            *(f"equally good{scope}: {described(x)}" for x in self.equivalents),
            *advice,
            *([f"Note: {self.note}."] if self.note else []),
        ]

    def _as_dict(self, digits: int) -> dict[str, Any]:
        """Return the result for JSON: floats where there are no symbols, and in `text` the values in full."""

        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: plain(x) for name, x in value.items()}
            if isinstance(value, tuple | list | sp.MatrixBase):
                return list(map(plain, value.tolist() if isinstance(value, sp.MatrixBase) else value))
            return float(value) if isinstance(value, sp.Expr) and value.is_number else value

        fields = {name: plain(x) for name, x in vars(self).items() if not name.startswith("_")}
        true = self._true_loss(self.at)
        value, error = true._as_data() if true else (None, None)
        large = {"for_large_D": self._for_large_D is not None, "true_loss": value, "true_loss_error": error}
        return fields | {"model": repr(self.model), "text": _point(self.at, digits)} | large

    def __repr__(self) -> str:
        return "\n".join(self._lines(10))

    def _pretty(self, printer: Printer) -> prettyForm:
        return layout.block(repr(self))

    def _latex(self, printer: Printer) -> str:
        names = printer._settings["symbol_names"]
        parts = [f"{printers.latex(x, names)} = {printers.latex(value, names)}" for x, value in self.solution.items()]
        scope = [] if self._for_large_D is None else [r"D \to \infty"]
        return layout.latex_block(*([x] for x in [*parts, *scope]))

    def _repr_latex_(self) -> str | None:
        if self.note or not any(value.free_symbols for value in self.at.values()):
            return None
        return rf"$\displaystyle {sp.latex(self)}$"


def _number(value: sp.Expr, digits: int) -> str:
    """Write a number, with decimals for radicals, which are easier to read so."""
    return printers.text(value.evalf(digits) if not value.has(sp.Float) and len(str(value)) > 24 else value)


def _point(point: dict[str, sp.Expr], digits: int) -> str:
    return ", ".join(
        f"{name} = {printers.text(value)}"
        + (f" ≈ {value.evalf(digits)}" if value.is_number and not value.is_Number else "")
        for name, value in point.items()
    )
