"""A task is a law of prompts."""

from __future__ import annotations  # so that help() shows the fields' types by their names

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.description import Description, by_name, substitute
from theory.models.errors import BadInput
from theory.models.values import Count, Covariance, MatrixLike, NonNegative, Scalar


def _mean(name: str, value: Any) -> MatrixLike:
    return (values.vector if values.is_matrix(value) else values.scalar)(name, value)


def _link(name: str, link: Any) -> sp.Lambda | None:
    """Return a link as a function, or None for the identity."""
    from theory.inputs import formulas  # which imports this package

    z = sp.Symbol("z", real=True)
    if not isinstance(link, sp.Lambda):
        formula = values.scalar(name, formulas.formula(name, link) if isinstance(link, str) else link)
        if "z" not in by_name(formula.free_symbols):
            raise values.wrong(name, "a formula in z, such as 'relu(z)'", formula)
        link = sp.Lambda(z, substitute(formula, {"z": z}))
    if len(link.variables) != 1 or "z" in by_name(link.free_symbols):
        raise values.wrong(name, "a function of one number, with no other symbol named z", link)
    return None if link.is_identity else sp.Lambda(z, values.scalar(name, link(z)))


class AnyTask(Description):
    """`Task`, `SparseTask`, `Mixture` and `CustomTask` all derive from this.

    Examples
    --------
    >>> from theory import AnyTask, SparseTask
    >>> isinstance(SparseTask(8, 2, 6), AnyTask)
    True
    """

    d: Scalar  # None where only the user knows
    includes_noise: ClassVar[bool | None] = None  # whether the loss does; None where only the user knows

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self._fields().items():
            if getattr(value, "is_Matrix", False) and value.rows != self.d:
                raise BadInput(f"{name} has size {value.rows}, so d must be {value.rows}, not {self.d}")
            if name == "covariance" and value is not None and values.is_zero(value):
                raise BadInput("covariance must be positive in some direction, or the examples would all be 0")


@dataclass(frozen=True, repr=False)
class Task(AnyTask):
    """Linear regression has D examples with labels y = θᵀx + noise_std·N(0, 1), and one query.

    The loss is E(prediction − y_query)², so it includes the label noise. A scalar in place of a matrix stands for
    that multiple of I, and a covariance may be singular. A `sympy.MatrixSymbol` may stand for `prior_mean`, or for a
    covariance, which is then symmetric and positive definite.

    Parameters
    ----------
    d, D : int or symbol
        The dimension, and the number of examples.
    noise_std : scalar
    prior_mean, prior_scale, prior_covariance
        θ = prior_mean + prior_scale·N(0, prior_covariance), by default with I/d. A scalar `prior_mean` is that length
        along the first axis.
    covariance, query_covariance : scalar or d×d matrix
        Of the examples, by default I; and of the query, by default that of the examples.
    local_std : scalar, optional
        Draw the examples around the query, with the covariance local_std²·covariance.
    features : {"gaussian", "uniform", "rademacher"}
        Independent entries of variance 1, which the covariance's symmetric root then mixes.
    link : str or SymPy expression, optional
        A formula in z, such as "relu(z)". The labels are then link(θᵀx) + noise.

    Examples
    --------
    >>> Task(2, 20, noise_std=0.5, query_covariance=[[1, 0], [0, 3]])
    Task(d=2, D=20, noise_std=1/2, query_covariance=[[1, 0], [0, 3]])
    """

    includes_noise: ClassVar[bool] = True

    d: Count
    D: Count
    _: KW_ONLY
    noise_std: NonNegative = 0
    prior_mean: Annotated[MatrixLike | None, _mean] = None
    prior_scale: NonNegative = 1
    covariance: Covariance = None
    local_std: Annotated[Scalar | None, values.nonnegative] = None
    prior_covariance: Covariance = None
    query_covariance: Covariance = None
    features: Literal["gaussian", "uniform", "rademacher"] = "gaussian"
    link: Annotated[str | sp.Expr | None, _link] = None


def example_law(task: Task) -> tuple[int, sp.Expr]:
    """Return the m and s of x_i = m·x_q + s·Σ^½·z."""
    return (0, sp.S.One) if task.local_std is None else (1, task.local_std)


def feature_covariance(task: Task) -> MatrixLike:
    """Return Σ, as a matrix or a multiple of I."""
    return sp.S.One if task.covariance is None else task.covariance


def query_covariance(task: Task) -> MatrixLike:
    return feature_covariance(task) if task.query_covariance is None else task.query_covariance


def prior_covariance(task: Task) -> MatrixLike:
    """Return the covariance of θ, with `prior_scale` in it."""
    return task.prior_scale**2 * (1 / task.d if task.prior_covariance is None else task.prior_covariance)


def prior_vector(task: Task) -> values.Array:
    """Return θ₀ of a numeric task."""
    mean = sp.S.Zero if task.prior_mean is None else task.prior_mean
    return values.floats(mean)[:, 0] if mean.is_Matrix else float(mean) * np.eye(1, int(task.d))[0]
