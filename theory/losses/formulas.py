"""This module derives the loss of any predictor that is a formula: E(prediction − label)², by the averaging rule."""

from dataclasses import replace
from typing import Any

import sympy as sp

from theory.algebra import cumulants, explicit, sums
from theory.algebra.polynomials import by_degree, letters_of
from theory.algebra.reading import read_scalar, written
from theory.losses import scalar_layers
from theory.losses.setting import Setting
from theory.models import Predictor, SparseTask, Task, Unsupported, nodes
from theory.models.description import with_entries
from theory.models.formula import INDEX, LABEL, ROW
from theory.models.moments import with_gaussian_prior
from theory.models.nodes import TOTALS, Gaussian, GaussianNumber
from theory.models.task import example_law, feature_covariance

MAX_DEPTH = 5  # of a stack, whose formula would be too long even to write down
SIZE = sp.Dummy("D", positive=True, integer=True)  # a single example would make X look like a vector


def _data(d: sp.Expr) -> tuple[sp.MatrixSymbol, sp.MatrixSymbol]:
    return sp.MatrixSymbol("X", SIZE, d), sp.MatrixSymbol("y", SIZE, 1)


def signal(setting: Setting, x: sp.MatrixExpr) -> sp.Expr:
    """Return an example's label without its noise."""
    score, link = sp.Trace(setting.weights.T * x), setting.task.link
    return score if link is None else link(written(read_scalar(score)))  # Max cannot take a trace that holds a factor


def _in_matrices(setting: Setting, prediction: sp.Expr) -> sp.Expr:
    """Return the prediction in the Gaussian matrices of all examples and all noises."""
    task, (X, y), (m, s) = setting.task, _data(setting.task.d), example_law(setting.task)
    prediction = sums.in_data_matrices(prediction, lambda member, _: X if member.is_Matrix else y)
    mean = sp.OneMatrix(SIZE, 1) * setting.query.T if m else 0
    covariance = nodes.as_number(s**2 * feature_covariance(task))  # with one column it is that of each entry
    examples = Gaussian.of("X", SIZE, task.d, covariance, mean)
    labels = examples * setting.weights + Gaussian.of("ε", SIZE, 1, task.noise_std**2, 0)
    return setting.prepared(prediction.xreplace({X: examples, y: labels}))


def in_rows(setting: Setting, prediction: sp.Expr) -> sp.Expr:
    """Return the prediction in sums over Gaussian examples and noises."""
    task, (X, y), (m, s) = setting.task, _data(setting.task.d), example_law(setting.task)
    row = sp.MatrixSymbol(ROW.name, task.d, 1)

    def summed(node: sp.Basic) -> sp.Basic:
        is_product = isinstance(node, sp.Trace | sp.Determinant) and node.has(X, y)
        return sums.in_rows(read_scalar(node), {X: row, y: LABEL}, SIZE) if is_product else node

    def example(index: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
        x = Gaussian.of(f"x_{index}", task.d, 1, s**2 * feature_covariance(task), 0)
        x, noise = x + setting.query if m else x, GaussianNumber.of(f"ε_{index}", task.noise_std**2, 0)
        return {nodes.reindexed(row, INDEX, index): x, nodes.reindexed(LABEL, INDEX, index): signal(setting, x) + noise}

    prediction = sp.bottom_up(prediction, summed)
    indices = {x.args[1] for x in prediction.atoms(*TOTALS)}
    return setting.prepared(prediction.xreplace({old: new for index in indices for old, new in example(index).items()}))


def written_for(model: Any, task: Task | SparseTask) -> tuple[Setting, sp.Expr]:
    """Return the task's setting, and the prediction in X, y and its Gaussian query."""
    if hasattr(model, "_layers") and (depth := scalar_layers.degree(model._layers())) > MAX_DEPTH:
        raise Unsupported(
            f"the fit has the degree {depth} in XᵀX (a step adds 1, and each B ≠ 0 triples what the later layers add). "
            f"The limit is {MAX_DEPTH}. For scalar layers on isotropic Gaussian examples it is "
            f"{scalar_layers.MAX_DEGREE}, or {scalar_layers.MAX_SYMBOLIC_DEGREE} with a symbolic d or D, "
            f"with up to {scalar_layers.MAX_TERMS} terms in their symbols"
        )
    setting = Setting.of(with_gaussian_prior(task))
    X, y = _data(setting.task.d)
    model = with_entries(model, lambda x: explicit.lettered(x, setting.given))  # lest SymPy multiply their entries
    return setting, sp.S(model._formula(X, y, setting.query))


def _check_linear_in_labels(prediction: sp.Expr) -> None:
    """A sparse prior can be traded for a Gaussian one only if its second moments are all that counts."""
    scale = sp.Dummy(real=True)
    scaled = prediction.xreplace({x: scale * x for x in prediction.free_symbols if x.name.partition("_")[0] == "y"})
    scaled = scaled.replace(nodes.Total, lambda body, *_: body)
    if (polynomial := read_scalar(scaled).as_poly(scale)) is None or polynomial.degree() > 1:
        raise Unsupported("on a SparseTask, a loss is derived only for a prediction that is linear in the labels")


def _risk(model: Predictor, task: Task | SparseTask) -> sp.Expr:
    if task.d == 1 and getattr(task, "features", "gaussian") != "gaussian":  # words cannot tell a vector from a matrix
        d = sp.Dummy("d", positive=True, integer=True)
        model, task = with_entries((model, task), nodes.as_number)
        return _risk(model, replace(task, d=d)).xreplace({d: 1})
    setting, prediction = written_for(model, task)
    if isinstance(task, SparseTask):
        _check_linear_in_labels(prediction)
    features, target = setting.task.features, setting.prepared(signal(setting, setting.query))
    try:
        if features != "gaussian" or setting.task.link is not None:
            raise Unsupported("the examples and their labels are no Gaussian matrices")
        miss = _in_matrices(setting, prediction) - target
    except Unsupported:
        miss = in_rows(setting, prediction) - target
    if features == "gaussian":
        result = setting.mean(miss**2)
    else:
        polynomial = setting.mean(miss**2, lambda z: z.name.startswith("x_"))
        letters = [z for z in letters_of(polynomial) if isinstance(z, Gaussian)]
        if None in by_degree(polynomial, letters):
            raise Unsupported(f"on {features} features, a loss is derived only for a polynomial in the prompt")
        result = setting.averaged(polynomial) + cumulants.beyond_gaussian(polynomial, letters, features, setting)
    size = {SIZE: setting.task.D}
    if (conditions := setting.positive(setting.averaging.margins).xreplace(size)) == sp.false:
        raise Unsupported("an integral in it diverges, so the mean loss may be infinite or undefined")
    # D goes in first, lest each coefficient be factored in it for nothing, and again for the sizes of matrices.
    return sp.Piecewise((setting.finished(result.xreplace(size)).xreplace(size), conditions))


def excess_risk(model: Predictor, task: Task | SparseTask) -> sp.Expr:
    """Return the loss less the noise of the query's label. It is undefined where its integrals may diverge."""
    try:
        return _risk(model, task)
    except Unsupported as error:
        remedy = "" if str(error).endswith("simulate") else "; use simulate"
        raise Unsupported(f"this loss has no closed form here: {error}{remedy}") from None
