"""Call a user's function, and check what it gives."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np

from montecarlo import limits
from theory.models import Predictor, Unsupported, values
from theory.models.errors import BadInput
from theory.models.predictor import Estimator, Function
from theory.models.values import Array

Draw = Callable[[np.random.Generator, int], Sequence[object]]

# A Dask worker may have several threads, and a function need not be thread-safe.
_ONE_AT_A_TIME = threading.RLock()
_PROBED_NUMBERS = 2**16


def _call(who: str, function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except Unsupported:
        raise
    except Exception as error:
        raise BadInput(f"{who} raised {type(error).__name__} for a batch of prompts: {error}") from error


def _floats(who: str, what: str, value: object) -> Array:
    """Copy a result as floats, since a function may use its buffer again."""
    try:
        array = np.asarray(values.without_tensor(value))
    except (ValueError, TypeError, RuntimeError):
        array = np.array(None)
    if array.dtype.kind not in "biuf" or np.ma.is_masked(value):
        raise BadInput(f"{who} must give {what} as an array of real numbers, but gave {values.shown(value)}")
    return array.astype(float, order="C")


def predicts_by_fit(model: Predictor) -> TypeGuard[Estimator]:
    """Tell whether a model is an estimator that leaves its prediction to the weights of its `fit`."""
    return all(getattr(getattr(model, x), "__func__", None) is getattr(Estimator, x) for x in ("predict", "_predict"))


def own_result(model: Predictor, x: Array, y: Array, query: Array) -> Array:
    """Ask a predictor for its weights if it fits some, and else for its predictions. It may change the arrays."""
    name, function = (model, model.call) if type(model) is Function else (type(model).__name__, model.predict)
    who, shape = f"the predictor {name}", query.shape if predicts_by_fit(model) else query.shape[:1]
    with _ONE_AT_A_TIME:
        found = _call(who, model.fit, x, y) if predicts_by_fit(model) else _call(who, function, x, y, query)
        result = _floats(who, "its result", found)
    if result.shape != shape:
        raise BadInput(f"{who} must give an array of shape {shape}, with the prompts first, but gave {result.shape}")
    if np.isnan(result).any():
        raise BadInput(f"{who} gave NaN for some prompts; sample(task, method='plain') gives such prompts")
    return result


class CheckedDraw:
    """This has a CustomTask draw x, y, query and target. It learns their sizes from trials, which no result uses."""

    def __init__(self, draw: Draw) -> None:
        self.draw, self.who = draw, f"the task's draw function {values.name_of(draw)}"
        self.size: tuple[int, ...] = ()  # D and d
        first = self(np.random.default_rng(0), 3)
        _, D, d = first[0].shape
        limits.at_most("d", d, limits.PLAIN_DIMENSION, "the plain simulator")
        count = max(3, -(-4 * d // D), min(_PROBED_NUMBERS // (D * d), 1024))
        again, self.trial, other = (self(np.random.default_rng(k), n) for k, n in enumerate([3, count, count]))
        if not all(map(np.allclose, first, again)):
            raise BadInput(f"{self.who} gave different prompts for one seed; it must take all its randomness from rng")
        if all(map(np.array_equal, self.trial, other)) and any((array != array[0]).any() for array in other):
            raise BadInput(f"{self.who} gave the same prompts for two seeds; it must take all its randomness from rng")

    def __call__(self, rng: np.random.Generator, count: int) -> list[Array]:
        who, names = self.who, ("x", "y", "query", "target")
        with _ONE_AT_A_TIME:
            drawn = _call(who, self.draw, rng, count)
            if not isinstance(drawn, tuple | list) or len(drawn) != len(names):
                raise BadInput(f"{who} must give four arrays (x, y, query, target), but gave {values.shown(drawn)}")
            arrays = [_floats(who, name, value) for name, value in zip(names, drawn, strict=True)]
        shapes = [array.shape for array in arrays]
        # The prompts of one call share their D, so one that varied would make them dependent.
        D, d = self.size = self.size or (shapes[0][1:] if len(shapes[0]) == 3 else (0, 0))
        if not D * d or shapes != [(count, D, d), (count, D), (count, d), (count,)]:
            raise BadInput(
                f"{who} must give x, y, query and target of shapes (count, D, d), (count, D), (count, d), (count,), "
                f"always with one D and one d, but for count={count} it gave {', '.join(map(str, shapes))}; "
                "lengths can be mixed by a Mixture"
            )
        for name, array in zip(names, arrays, strict=True):
            if not np.isfinite(array).all():
                raise BadInput(f"{who} gave NaN or infinity in {name}")
        return arrays
