"""A task is a law of prompts."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.description import Description
from theory.models.errors import BadInput
from theory.models.values import MatrixLike, Scalar

_FEATURES = ("gaussian", "uniform", "rademacher")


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

    d: Scalar
    D: Scalar
    _: KW_ONLY
    noise_std: Scalar = 0
    prior_mean: MatrixLike | None = None
    prior_scale: Scalar = 1
    covariance: MatrixLike | None = None
    local_std: Scalar | None = None
    prior_covariance: MatrixLike | None = None
    query_covariance: MatrixLike | None = None
    features: Literal["gaussian", "uniform", "rademacher"] = "gaussian"
    link: str | sp.Expr | None = None

    def __post_init__(self) -> None:
        mean, local_std = self.prior_mean, self.local_std
        if mean is not None:
            mean = (values.vector if values.is_array(mean) or values.is_abstract(mean) else values.scalar)(
                "prior_mean", mean
            )
        covariances = {name: getattr(self, name) for name in ("covariance", "prior_covariance", "query_covariance")}
        self._store(
            d=values.count("d", self.d),
            D=values.count("D", self.D),
            noise_std=values.nonnegative("noise_std", self.noise_std),
            prior_mean=mean,
            prior_scale=values.nonnegative("prior_scale", self.prior_scale),
            local_std=None if local_std is None else values.nonnegative("local_std", local_std),
            link=_link(self.link),
            features=values.choice("features", self.features, _FEATURES),
            **{name: None if x is None else values.covariance(name, x) for name, x in covariances.items()},
        )
        check_matrices(self, "prior_mean", *covariances)


def check_matrices(task: Any, *names: str) -> None:
    """Refuse a task whose examples are all 0, or in which one of these fields has another size than d."""
    if task.covariance is not None and values.is_zero(task.covariance):
        raise BadInput("covariance must be positive in some direction, or the examples would all be 0")
    for name in names:
        value = getattr(task, name)
        if value is not None and value.is_Matrix and value.rows != task.d:
            raise BadInput(f"{name} has size {value.rows}, so d must be {value.rows}, not {task.d}")


def _link(link: object) -> sp.Lambda | None:
    """Return a link as a function, or None for the identity."""
    if link is None or isinstance(link, sp.Lambda):
        return None if link is None or link.is_identity else link
    if isinstance(link, str):
        from theory.inputs import formulas  # which imports this package

        link = formulas.formula("link", link)
    formula, z = values.scalar("link", link), sp.Symbol("z", real=True)
    if not (own := {x: z for x in formula.free_symbols if x.name == z.name}):
        raise BadInput(f"link must be a formula in z, such as 'relu(z)', got {formula}")
    return _link(sp.Lambda(z, formula.xreplace(own)))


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
    mean = np.zeros(int(task.d))
    if task.prior_mean is not None:
        if task.prior_mean.is_Matrix:
            return values.floats(task.prior_mean)[:, 0]
        mean[0] = float(task.prior_mean)
    return mean
