"""A model that is linear in its parameters is fitted to finitely many prompts, by least squares on their coefficients.

Each run draws its own prompts to fit and its own to test on. So the runs are independent, and their spread holds the
error of the test too. The noise in the queries' labels is as likely with the opposite sign, and a second fit to those
labels costs little. A run gives the mean loss of both fits, which varies far less than that of one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from threadpoolctl import threadpool_limits

from montecarlo import limits
from montecarlo.estimate import Estimate
from montecarlo.laws import Batch, Law
from montecarlo.operators import rank
from montecarlo.reliability.cautions import EACH_TASK, EXACT_FIT, INFINITE_MEAN, Caution
from montecarlo.runner import estimates
from montecarlo.samplers.base import Sampler
from montecarlo.samplers.batched import evaluated, formula_result, has_gram_law, sees_only_gram
from montecarlo.simulation import simulate
from montecarlo.source import Source, generator, source
from montecarlo.wishart import NEAR_SQUARE
from theory.models import AnyTask, Model, Predictor, Unsupported, numeric, structure, values
from theory.models.description import by_name, holds_own_code, require_numbers
from theory.models.errors import BadInput
from theory.models.estimators import ridge_weights
from theory.models.nodes import TOTALS
from theory.models.pairs import check_pair
from theory.models.predictor import Written
from theory.models.values import Array
from theory.symbols import X, d, y

_MAX_NUMBERS = 2**26  # prompts·parameters: 512 MiB on each thread
_TESTS = 512  # prompts of a run at least; 4 times as many where the query cannot be integrated out
_FEWEST_RUNS = 30
_PRODUCT = sp.MatrixSymbol("#Xᵀy", d, 1)


def _sees_product(prediction: sp.Expr) -> bool:
    """Tell whether a prediction takes X only as Xᵀy."""
    rest = prediction.subs({X.T * y: _PRODUCT, y.T * X: _PRODUCT.T})
    return not rest.has(*TOTALS) and X.name not in by_name(rest.free_symbols)


def _batches(drawn: Source, rng: np.random.Generator, prompts: int) -> Iterator[tuple[object, Law, Batch]]:
    for start in range(0, prompts, drawn.block):
        yield from drawn.batches(rng, min(drawn.block, prompts - start))


def _pooled(drawn: Source, rng: np.random.Generator, pool: int) -> Source:
    """Draw so many weight vectors. In a mixture, each keeps the task that it came from."""
    counts = rng.multinomial(pool, drawn.chances)
    laws = [replace(law, pool=law.weights(rng, k)) for law, k in zip(drawn.laws, counts, strict=True) if k]
    return replace(drawn, laws=tuple(laws), chances=counts[counts > 0] / pool)


def _least_squares(design: Array, targets: Array, penalty: float) -> Array:
    """Minimise |design·p − t|² + penalty·|p|², and among ties |p|, for each row t of `targets`.

    It takes Cholesky's method where that keeps half of the digits, and else a slow and sure one.
    """
    from scipy import linalg  # slow to import

    is_tall = len(design) >= design.shape[1]
    matrix = design if is_tall else design.T
    sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) + penalty)
    if sizes.all():
        scaled = matrix * (1 / sizes)
        np.fill_diagonal(gram := scaled.T @ scaled, 1)
        root, failed = linalg.lapack.dpotrf(gram.T, lower=True, clean=False, overwrite_a=True)
        if not failed and linalg.lapack.dpocon(root, 1, "L")[0] ** 2 > np.finfo(float).eps:
            right = targets @ scaled if is_tall else targets / sizes
            solved = linalg.cho_solve((root, True), right.T, check_finite=False).T / sizes
            return solved if is_tall else solved @ design
    return np.array([ridge_weights(design, row, penalty / len(design)) for row in targets])


@dataclass(frozen=True, eq=False, kw_only=True)
class _Runs(Sampler):
    prediction: sp.Expr
    shapes: dict[str, tuple[int, ...]]  # of the parameters
    training: Source
    testing: Source
    prompts: int
    pool: int | None
    penalty: float

    def design(self, rng: np.random.Generator, prompts: int) -> tuple[Array, Array]:
        """Draw prompts, and give the coefficient of each parameter in each, and two rows of what is to be fitted."""
        terms, rows, targets = structure.coefficients(self.prediction, tuple(self.shapes)), [], []
        drawn = self.training if self.pool is None else _pooled(self.training, rng, self.pool)
        for _, law, batch in _batches(drawn, rng, prompts):
            found = {name: evaluated(term, batch, law.D) for name, term in terms.items()}
            rows.append([found[name] for name in self.shapes])
            mirrored = 2 * law.signal(batch) - batch.target
            targets.append(np.array([batch.target, mirrored]) - np.transpose(found.get("", 0)))
        if not np.isfinite(np.sum(design := np.block(rows)) + np.sum(left := np.hstack(targets))):
            raise BadInput("the model is not finite on some prompts")
        return design, left

    def _tested(self, rng: np.random.Generator, fit: Array) -> float:
        """Estimate a fit's loss, with the query's noise integrated out, and where it can be the query too."""
        parts = np.split(fit, np.cumsum([*map(math.prod, self.shapes.values())]))
        fitted = {name: x.reshape(shape) for (name, shape), x in zip(self.shapes.items(), parts, strict=False)}
        integrates = structure.weights(self.prediction) is not None and all(x.has_free_query for x in self.testing.laws)
        prompts, total = max(_TESTS if integrates else 4 * _TESTS, self.prompts // 4), 0.0
        for _, law, batch in _batches(self.testing, rng, prompts):
            total += law.risks(formula_result(self.prediction, batch, law.D, fitted), batch).sum()
        return total / prompts

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        fits = [_least_squares(*self.design(rng, self.prompts), self.prompts * self.penalty) for _ in range(count)]
        return np.array([[np.mean([self._tested(rng, fit) for fit in pair]) for pair in fits]])


def _caveat(runs: _Runs, parameters: int) -> str:
    """Without a penalty the fit inverts a matrix whose inverse has few moments if it is nearly square."""
    if runs.penalty or runs.prompts > parameters + NEAR_SQUARE:
        return ""
    design, (targets, _) = runs.design(generator(0), runs.prompts + 4 * NEAR_SQUARE)
    independent = rank(design.T)
    is_exact = rank(np.vstack([design.T, targets])) == independent < len(design)
    if (gap := abs(runs.prompts - independent)) > NEAR_SQUARE or is_exact or (design == design[0]).all():
        return ""
    return (
        f"with no penalty, and about as many prompts as the {independent:,} independent parameters, expect "
        f"{INFINITE_MEAN if gap <= 1 else 'an infinite variance'}; add a penalty, or take more prompts or fewer"
    )


def _caveat_of_test(formula: Model, shapes: dict[str, tuple[int, ...]], test: AnyTask) -> str:
    """A model that inverts something may have an infinite loss whatever is fitted, which few runs would not show."""
    if not any(x.exp.is_negative and x.has(X) for x in sp.S(formula.prediction).atoms(sp.Pow, sp.MatPow)):
        return ""
    point = {x: generator(0).random(shapes[x.name]) if x.is_Matrix else 1 for x in formula.free_symbols}
    note = simulate(formula.subs(point), test, 1000).note
    return note if INFINITE_MEAN in note else ""


def _prepared(model: object, task: AnyTask) -> tuple[Model, Source]:
    predictor = check_pair(model, task)
    if holds_own_code(predictor) or not isinstance(predictor, Model | Written):
        raise Unsupported(f"pretrained needs a predictor that is a formula, such as a Model, but got {predictor}")
    require_numbers("pretrained", task)
    formula = predictor if isinstance(predictor, Model) else Model(predictor.prediction)
    drawn = source(task, short=sees_only_gram(formula) and has_gram_law(task))
    drawn.check_sizes(formula)
    laws = (replace(x, brief=x.short and not x.m and _sees_product(formula.prediction)) for x in drawn.laws)
    return formula, replace(drawn, laws=tuple(laws))


def pretrained(
    model: Predictor,
    task: AnyTask,
    prompts: int = 200,
    pool: int | None = None,
    penalty: float = 0,
    test: AnyTask | None = None,
    runs: int = 100,
    seed: int = 0,
) -> Estimate:
    """Estimate the mean loss of a model whose free symbols are fitted on finitely many prompts.

    The fit minimises the mean of (prediction − target)² over the prompts, plus penalty·‖parameters‖². Of several
    minimisers it takes the one with the least norm.

    Parameters
    ----------
    model : Model, or a built-in predictor that is a formula
        It has to be linear in its free symbols, which may be numbers, vectors and matrices.
    task : Task, SparseTask, Mixture or CustomTask
    prompts : int
        For each fit.
    pool : int, optional
        Each run first draws so many weight vectors from the prior, and each of its prompts picks one of them.
    penalty : float
    test : task, optional
        Where the loss is measured, always on fresh weights. By default it is `task`.
    runs, seed : int

    Returns
    -------
    Estimate
        Its `prompts` are those of one fit.

    Examples
    --------
    >>> from theory import Model, Task
    >>> from theory.symbols import D, X, d, x_q, y
    >>> G = sp.MatrixSymbol("G", d, d)
    >>> pretrained(Model(x_q.T * G * X.T * y / D), Task(8, 16, noise_std=0.1**0.5), 192, pool=16)
    0.9... ± 0.0... (192 prompts, 100 runs)
    """
    test = task if test is None else test
    (formula, training), (_, testing) = _prepared(model, task), _prepared(model, test)
    if not (symbols := by_name(formula.free_symbols)):
        raise BadInput(f"{formula} has no free symbols to fit; use simulate")
    try:
        structure.coefficients(formula.prediction, tuple(symbols))
    except Unsupported as error:
        raise Unsupported(f"pretrained needs a model that is linear in {', '.join(symbols)}, but {error}") from None
    shapes, *others = (
        {name: numeric.shape_of(x, {"D": law.D, "d": law.d}) for name, x in symbols.items()}
        for law in training.laws + testing.laws
    )
    if any(x != shapes for x in others):
        raise BadInput("the model's parameters must have the same sizes in every task that it is fitted or tested on")
    if pool is not None and holds_own_code(task):
        raise Unsupported("a pool needs the task's weight vectors, which only a CustomTask's own code knows")
    prompts, parameters = values.whole("prompts", prompts, 1, _MAX_NUMBERS), sum(map(np.prod, shapes.values()))
    limits.at_most("prompts·parameters", prompts * parameters, _MAX_NUMBERS, "pretrained")
    sampler = _Runs(
        block=8 if prompts * parameters < 2**18 else 1,  # small runs share the runner's overhead
        own_task=holds_own_code(task) or holds_own_code(test),
        prediction=formula.prediction,
        shapes=shapes,
        training=training,
        testing=testing,
        prompts=prompts,
        pool=None if pool is None else values.whole("pool", pool, 1, _MAX_NUMBERS // training.laws[0].d),
        penalty=0.0 if penalty == 0 else values.between("penalty", penalty, 0, values.MAX_MAGNITUDE),
    )
    # The runs together have to meet a mixture's rarest task.
    rarest = max(min(training.rarest, testing.rarest) * prompts, 1e-30)
    fewest = max(_FEWEST_RUNS, math.ceil(EACH_TASK / rarest))
    caveat = _caveat(sampler, parameters) or _caveat_of_test(formula, shapes, test)
    caution = Caution(caveat, fewest, screened=0, floor=EXACT_FIT * testing.labels)
    sampler, runs = replace(sampler, cautions=[caution]), values.whole("runs", runs, 2, limits.PROMPTS)
    # Runs go side by side, so BLAS gets one thread. SciPy has its own, which has to be loaded first.
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1, "blas"):
        (found,) = estimates(sampler, runs, seed, unit="runs")
    return replace(found, prompts=prompts, method=f"{runs:,} runs", note=caution.caveat or found.note)
