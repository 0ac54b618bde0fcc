"""This module follows the gradient flow on the exact loss.

On a plateau the loss changes by less than its rounding, so a closed form is differentiated exactly, and the solver's
errors are measured against the starting weights. Plateaus are long and drops are short, which makes the flow stiff.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from theory.algebra import calculus
from theory.losses.exact import closed_form
from theory.models import AnyTask, Unsupported, abstract, values
from theory.models.description import bind, named, require_numbers, symbols_of
from theory.models.errors import BadInput
from theory.models.isotropy import ISOTROPIC
from theory.models.moments import noise_in_loss
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.models.values import Array
from theory.optima import numeric, quadrature
from theory.optima.result import ByName
from theory.plumbing.progress import each

MAX_ENTRIES = 1100
MAX_STEPS = 50_000
_NUDGE = 1e-5  # the share of its size by which an entry moves in a difference
_CANCELLING = 1e4  # heads' terms over the labels' variance, at which the quadrature still has six digits
_DEPTH = 17.0  # of the quadrature for a gradient, whose errors then lie below the solver's
_ROUNDING = 1e-14  # of a gradient, as a share of its terms
_LATE = np.geomspace(0.01, 1, 9)  # the shares of the last time at which a flow is watched for running off
_WATCHED = np.geomspace(1e-6, 1, 300)  # those at which it is held against a rougher one
_ROUGH = 1e-5  # the share by which that one's start is off, and the tolerance of its steps
# From one late time to the next, the growth of t^p is multiplied by 10^(p/4). That is 1 for log t. Nothing outruns
# √t for long, as the loss pays for the speed; a parameter that does is only leaving a plateau.
_RUNNING_OFF = (0.9, 10 ** (1 / 8))


@dataclass(frozen=True, eq=False, repr=False)
class Flow:
    """This is the path that `gradient_flow` finds.

    Attributes
    ----------
    times, loss : array
    at : dict
        By symbol or name, its values. Time is the first axis, and a matrix keeps its two.
    running_off : bool
        Whether a parameter has grown like log t or a power of t ever since a hundredth of the last time.
        The flow then diverges, or settles only much later.

    Examples
    --------
    >>> from theory import GradientDescent, Task
    >>> from theory.symbols import v
    >>> gradient_flow(GradientDescent(v, 1), Task(4, 20), {v: 0}, [0, 10])
    Flow(the loss goes from 1 at t = 0 to 0.2 at t = 10)
    """

    times: Array
    loss: Array
    at: Mapping[sp.Symbol | str, Array]
    running_off: bool

    def __repr__(self) -> str:
        ending = ", and a parameter is running off" if self.running_off else ""
        first, last = (f"{self.loss[k]:.6g} at t = {self.times[k]:g}" for k in (0, -1))
        return f"Flow(the loss goes from {first} to {last}{ending})"


class _Field(NamedTuple):
    """The functions take points, each a row of all the entries."""

    loss: numeric.Function
    gradient: numeric.Function
    rtol: float  # of a step, well above the gradient's own error


def _of_heads(heads: quadrature.Heads, noise: float, symbols: Sequence[sp.Symbol]) -> _Field:
    """The loss is a parabola in the heads' values, so only the slopes in their scores need differences."""
    weights, count = heads.scores + heads.values, len(heads.scores)
    at = numeric.in_floats([*weights, sp.S.One], symbols)
    jacobian = numeric.in_floats([x.diff(y) for y in symbols for x in weights], symbols)
    most = _CANCELLING * sum(base.signal + base.noise for base in heads.bases)
    reach = max(base.s * base.query_scale * base.d**0.5 for base in heads.bases)  # of a score, per unit of a

    def parabola(scores: Array, rule: quadrature.Rule) -> Array:
        forms, changes = heads.forms(scores, rule)
        return (changes.swapaxes(1, 2) @ forms @ changes).sum(0)

    def around(scores: Array) -> tuple[Array, Array]:
        """Give the parabola's matrix, as the mean of its neighbours, and its slope in each score."""
        moves = _NUDGE * np.maximum(abs(scores), 1)
        rule = quadrature.Rule(_DEPTH, int(np.fmin(16 + 8 * reach * abs(scores).max(), 40)))  # steep heads need more
        ahead, behind = (np.array([parabola(scores + x, rule) for x in np.diag(side * moves)]) for side in (1, -1))
        return (ahead + behind).mean(0) / 2, (ahead - behind) / (2 * moves[:, None, None])

    # With no scores, heads know nothing of an ordinary query. What the rule finds there would drown tiny scores.
    bias = 0 if any(base.m for base in heads.bases) else around(np.zeros(count))[0][:-1, -1]

    @partial(np.vectorize, signature="(n)->()")
    def loss(x: Array) -> float:
        scores, w = np.split(at(x[None])[0], [count])
        return noise + w @ parabola(scores, quadrature.FINE) @ w

    @partial(np.vectorize, signature="(n)->(n)")
    def gradient(x: Array) -> Array:
        scores, w = np.split(at(x[None])[0], [count])
        middle, slopes = around(scores)
        middle[:-1, -1] -= bias
        found = jacobian(x[None]).reshape(len(x), -1) @ np.append(slopes @ w @ w, 2 * middle[:-1] @ w)
        return found if abs(w) @ abs(middle) @ abs(w) <= most else found * np.nan

    return _Field(loss, gradient, 1e-5)


@lru_cache(maxsize=8)  # for further starts
def _field(model: Any, task: AnyTask, symbols: tuple[sp.Symbol, ...]) -> _Field:
    if (formula := closed_form(model, task)) is not None:
        may_cancel = not formula.has(sp.MatrixSymbol) and numeric.highest_power(formula) > numeric.HIGH
        make = numeric.in_digits if may_cancel else numeric.in_floats
        slopes = [calculus.derivative(formula.as_independent(x, as_Add=True)[1], x, set()) for x in symbols]
        return _Field(make([formula], symbols), make(slopes, symbols), 1e-8)
    try:
        return _of_heads(quadrature.Heads(model, task, symbols), float(noise_in_loss(task)), symbols)
    except BadInput:
        raise Unsupported(f"gradient_flow needs {ISOTROPIC}, at all values of their symbols") from None


def _path(field: _Field, start: Sequence[Array], times: Array) -> Array:
    """Find the point at each time. `start` has each symbol's value."""
    from scipy.integrate import LSODA

    first = np.concatenate(start, axis=None)
    small = min((abs(x).max() for x in start if x.any()), default=1.0)  # below this, errors count as absolute

    def slope(_: float, x: Array) -> Array:
        return -field.gradient(x[None])[0]

    def jacobian(_: float, x: Array) -> Array:
        moves = _NUDGE * (abs(x) + small)
        ahead, behind = np.split(field.gradient(np.vstack([x + np.diag(moves), x - np.diag(moves)])), 2)
        fall = (behind - ahead) / 2
        return (fall + fall.T) / (moves + moves[:, None])  # of two mirrored entries, the longer move decides

    def is_at_rest(x: Array) -> bool:
        """Say whether the gradient is all rounding, which would only keep the steps short."""
        return bool((abs(slope(0, x)) <= _ROUNDING * abs(jacobian(0, x)) @ (abs(x) + small)).all())

    if not np.isfinite([*field.loss(first[None]).flat, *slope(0, first)]).all():
        raise Unsupported("at this start the exact loss or its gradient is infinite, not known, or not defined")
    solver = LSODA(slope, 0, first, times.max(), rtol=field.rtol, atol=field.rtol * small, jac=jacobian)
    path = np.tile(first, (len(times), 1))
    for step in each(range(1, MAX_STEPS + 1), "steps at most", "gradient_flow"):
        before = solver.t
        solver.step()
        if solver.status == "failed" or not np.isfinite(solver.y).all():
            raise Unsupported(
                f"the flow diverges at t = {before:.6g}: it meets a pole, or comes to where the exact loss is not "
                "real or not known; end the times before that"
            )
        if (passed := (before < times) & (times <= solver.t)).any():
            path[passed] = solver.dense_output()(times[passed]).T
        if solver.status == "finished" or (step % 100 == 0 and is_at_rest(solver.y)):
            path[times > solver.t] = solver.y
            return path
    raise Unsupported(f"the limit of {MAX_STEPS:,} steps takes this flow only to t = {solver.t:.6g}")


def _check_against_rounding(field: _Field, start: Sequence[Array], times: Array, path: Array) -> None:
    """Refuse a flow whose loss falls at quite other times from a start that is slightly off."""
    rng = np.random.default_rng(0)
    shaken = [x * (1 + _ROUGH * rng.standard_normal(x.shape)) for x in start]
    ours, other = (field.loss(x).ravel() for x in (path, _path(field._replace(rtol=_ROUGH), shaken, times)))
    gaps = np.maximum(ours[1:] - other[:-1], other[1:] - ours[:-1])
    if (is_off := gaps > _ROUGH**0.5 * ours[0]).any():
        raise Unsupported(
            f"from t = {times[is_off.argmax()]:.3g} on, rounding decides this flow, as its start is symmetric or all "
            "but at rest; end the times before that, or add a little noise to the start"
        )


def _runs_off(late: Array) -> bool:
    growth = np.diff(abs(late), axis=0)
    ratios = growth[1:] / growth[:-1]
    is_steady = (_RUNNING_OFF[0] < ratios) & (ratios < _RUNNING_OFF[1]) & (growth[1:] > _NUDGE * abs(late[-1]))
    return bool(is_steady.all(0).any())


@np.errstate(all="ignore")
def gradient_flow(
    model: PredictorLike, task: AnyTask, start: Mapping[sp.Symbol | str, ArrayLike], times: ArrayLike
) -> Flow:
    """Follow θ′ = −∇(exact loss) in all of a model's symbols, from θ(0) = start.

    It is gradient descent on fresh prompts as the rate tends to 0, with t the rate times the number of steps.

    Parameters
    ----------
    model : predictor
        Any that has an `exact_loss`. Its symbols may be `sympy.MatrixSymbol`s.
    task : Task, SparseTask or Mixture
        It has to be all numbers.
    start : dict
        A value for each symbol. For a square matrix, a number stands for that multiple of I.
    times : array
        They rise, from 0 or later.

    Returns
    -------
    Flow
        If a parameter is running off, there is a warning too.

    Raises
    ------
    Unsupported
        Where there is no exact loss, at the start or on the way.

    Examples
    --------
    >>> from theory import Attention, Head, Task
    >>> from theory.symbols import c, v
    >>> flow = gradient_flow(Attention([Head(c, v)], activation="linear"), Task(4, 20), {c: 1e-6, v: 1e-6}, [5, 7, 10])
    >>> flow.loss.round(3).tolist(), round(float(flow.at[c][-1] * flow.at[v][-1]), 3)
    ([0.999, 0.301, 0.2], 0.8)
    """
    model, given, times = check_pair(model, task), named(start, "start"), values.finite_array("times", times)
    if times.ndim != 1 or not times.size or times[0] < 0 or (np.diff(times) < 0).any():
        raise BadInput(f"times must be a list of numbers that rise from 0 or later, got {values.shown(times)}")
    require_numbers("gradient_flow", task)
    # Descent keeps no sign that a symbol was declared with, and SymPy takes a plain one for complex.
    model = bind(model, {x.name: sp.Symbol(x.name, real=True) for x in model.free_symbols if not x.is_Matrix})
    own = symbols_of(model)
    if not own or own.keys() != given.keys():
        raise BadInput(f"start must give a value to each symbol of the model, and it has {', '.join(own) or 'none'}")
    symbols, given = tuple(own.values()), abstract.checked_values(own, given)
    places = numeric.places(symbols)
    if sum(x.size for x in places) > MAX_ENTRIES:
        raise Unsupported(f"gradient_flow takes a model whose symbols have up to {MAX_ENTRIES:,} entries")
    if any(x.free_symbols for x in given.values()):
        raise BadInput(f"start must hold numbers, got {values.shown(start)}")
    field, first = _field(model, task, symbols), [values.floats(sp.Matrix([given[name]])) for name in own]
    every = _path(field, first, np.concatenate([times, times[-1] * _LATE, times[-1] * _WATCHED]))
    path, late, watched = np.split(every, [len(times), -len(_WATCHED)])
    if field.rtol < _ROUGH:  # quadrature is too slow to be run twice
        _check_against_rounding(field, first, times[-1] * _WATCHED, watched)
    running_off = _runs_off(late)
    if running_off:
        warnings.warn("the flow may diverge: at the last time a parameter is still growing steadily", stacklevel=3)
    at = ByName({name: path[:, place] for name, place in zip(own, places, strict=True)})
    return Flow(times, field.loss(path).ravel(), at, running_off)
