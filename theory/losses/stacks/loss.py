"""The rules of `exact_loss` and `expand` for a `LinearStack`: which derivation applies, and within what limits."""

import sympy as sp

from theory.losses.series import Series
from theory.losses.stacks import scalars
from theory.losses.stacks.matrices import Operators, risk_in_traces
from theory.models import LinearStack, SparseTask, Task, Unsupported, values
from theory.models.moments import example_count, with_gaussian_prior
from theory.models.task import feature_covariance, prior_covariance, query_covariance
from theory.models.values import MatrixLike

OPTIONS = "B noise_std prior_mean prior_scale prior_covariance weights covariance query_covariance features abstract"

# The fit's degree in S is the number of layers at B = 0, and 1, 4, 13, 40, 121 for layers with B ≠ 0.
MAX_DEGREE = 128
MAX_SYMBOLIC_DEGREE = 16  # with a symbolic d or D
MAX_ANISOTROPIC_DEGREE = 5
MAX_MATRIX_LAYERS = 3


def _plain(operator: MatrixLike) -> MatrixLike:
    """A multiple of I as a scalar."""
    is_scalar = isinstance(operator, sp.MatrixBase) and len(set(operator.diagonal())) == 1 and operator.is_diagonal()
    return operator[0, 0] if is_scalar else operator


def _trace(matrix: MatrixLike) -> sp.Expr:
    return sp.Trace(matrix) if values.is_abstract(matrix) else matrix.trace()


def layers_of(model: LinearStack) -> list[tuple[MatrixLike, sp.Expr]]:
    """A layer with A = 0 does nothing, and nothing reads the features that the last layer leaves."""
    layers = [(A, _plain(layer.B)) for layer in model.layers if (A := _plain(layer.A)) != 0]
    layers[-1:] = [(A, sp.S.Zero) for A, _ in layers[-1:]]
    if any(x.is_Matrix for layer in layers for x in layer) and any(B != 0 for _, B in layers):
        raise Unsupported("the loss of a LinearStack is derived for scalars, or for matrices with B = 0; use simulate")
    return layers


def _second_moment(task: Task, is_averaged: bool) -> MatrixLike:
    """E θθᵀ. Where all else is isotropic, only its trace counts."""
    mean, spread = task.prior_mean, _plain(prior_covariance(task))
    if is_averaged:
        length = 0 if mean is None else _trace(mean.T * mean) if mean.is_Matrix else mean**2
        return (_trace(spread) / task.d if spread.is_Matrix else spread) + length / task.d
    if mean is None or values.is_zero(mean):
        return spread
    if values.is_abstract(mean):
        return mean * mean.T + (spread if spread.is_Matrix else spread * sp.Identity(task.d))
    if not task.d.is_number:
        raise Unsupported("with a symbolic d and a matrix, the prior's mean must be a vector; give it as one")
    mean = mean if mean.is_Matrix else mean * sp.ImmutableMatrix(sp.eye(task.d, 1))
    return _plain(mean * mean.T + (spread if spread.is_Matrix else spread * sp.eye(task.d)))


def operators_of(model: LinearStack, task: Task | SparseTask) -> Operators:
    """The fit is linear in the labels, so a sparse prior counts only through its second moments."""
    task = with_gaussian_prior(task)
    if task.features != "gaussian":
        raise Unsupported(
            f"the loss of a LinearStack is derived for Gaussian features, not {task.features}; use simulate"
        )
    layers, examples, query = layers_of(model), _plain(feature_covariance(task)), _plain(query_covariance(task))
    is_invariant = not (examples.is_Matrix or any(A.is_Matrix for A, _ in layers))  # under rotations of the examples
    prior = _second_moment(task, is_invariant and not query.is_Matrix)
    if is_invariant and query.is_Matrix and not prior.is_Matrix:
        query = _trace(query) / task.d
    return Operators(layers, examples, query, prior, task.noise_std**2, task.d)


def is_isotropic(x: Operators) -> bool:
    return not any(operator.is_Matrix for operator in (x.examples, x.query, x.prior, *(A for A, _ in x.layers)))


def checked_degree(x: Operators, *sizes: sp.Expr) -> int:
    degree = scalars.degree(x.layers)
    if any(A.is_Matrix for A, _ in x.layers) and degree > MAX_MATRIX_LAYERS:
        raise Unsupported(
            f"the loss of a LinearStack with matrices is derived for up to {MAX_MATRIX_LAYERS} layers, "
            f"got {degree}; use simulate"
        )
    if not is_isotropic(x):
        most, case = MAX_ANISOTROPIC_DEGREE, " on a task that is not isotropic"
    elif all(size.is_number for size in sizes):
        most, case = MAX_DEGREE, ""
    else:
        most, case = MAX_SYMBOLIC_DEGREE, " with a symbolic d or D"
    if degree > most:
        raise Unsupported(
            f"the loss of a LinearStack{case} is derived for a fit of degree up to {most} in XᵀX, got {degree} "
            "(a layer adds 1, and each B ≠ 0 triples what the later layers add); use simulate"
        )
    return degree


def _whitened(x: Operators) -> tuple[list[scalars.Step], sp.Expr, sp.Expr]:
    """The layers, the signal and the noise of an isotropic pair, for features of covariance I."""
    return [(A * x.examples, B) for A, B in x.layers], x.d * x.query * x.prior, x.d * x.query * x.noise / x.examples


def excess_risk(model: LinearStack, task: Task | SparseTask) -> sp.Expr:
    """The exact loss, less the noise of the query's label."""
    x, D = operators_of(model, task), example_count(task)
    degree = checked_degree(x, x.d, D)
    if not is_isotropic(x):
        return risk_in_traces(x, [D**-k for k in range(2 * degree + 1)]).evaluate()
    steps, signal, noise = _whitened(x)
    return scalars.exact_risk(steps, x.d, D, signal, noise)


def series(model: LinearStack, task: Task | SparseTask, order: int) -> Series:
    """The first terms of `excess_risk`, which is a polynomial in 1/D."""
    x = operators_of(model, task)
    checked_degree(x)
    if not is_isotropic(x):
        return Series.of_polynomial([risk_in_traces(x, [0] * k + [1]).evaluate() for k in range(order + 1)])
    steps, signal, noise = _whitened(x)
    return Series.of_polynomial(scalars.coefficients(steps, x.d, signal, noise, order))
