"""Call a user's function, and check what it gives."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from montecarlo import limits
from theory.models import Predictor, Unsupported, values
from theory.models.errors import BadInput
from theory.models.predictor import Function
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
        shapes = [str(x.shape) for x in arguments if isinstance(x, np.ndarray)]
        given = f" for a batch of prompts with shapes {', '.join(shapes)}" if shapes else ""
        raise BadInput(f"{who} raised {type(error).__name__}{given}: {error}") from error


def _floats(who: str, what: str, value: object) -> Array:
    """Copy a result as floats, since a function may use its buffer again."""
    try:
        array = np.asarray(values.without_tensor(value))
    except (ValueError, TypeError, RuntimeError):
        array = np.array(None)
    if array.dtype.kind not in "biuf" or np.ma.is_masked(value):
        raise BadInput(f"{who} must give {what} as an array of real numbers, but gave {values.shown(value)}")
    return array.astype(float, order="C")


def predictions(model: Predictor, *arrays: Array) -> Array:
    """Call a predictor on x, y and query, which it may change."""
    name, function = (model, model.call) if type(model) is Function else (type(model).__name__, model.predict)
    who, count = f"the predictor {name}", len(arrays[0])
    with _ONE_AT_A_TIME:
        result = _floats(who, "predictions", _call(who, function, *arrays))
    if result.shape != (count,):
        raise BadInput(f"{who} must give predictions of shape ({count},), one for each prompt, but gave {result.shape}")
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
        limits.at_most("D·d", D * d, limits.PLAIN_NUMBERS, "the plain simulator")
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
        D, d = size = shapes[0][1:] if len(shapes[0]) == 3 else (0, 0)
        if 0 in size or shapes != [(count, D, d), (count, D), (count, d), (count,)]:
            raise BadInput(
                f"{who} must give x, y, query and target of shapes (count, D, d), (count, D), (count, d), (count,), "
                f"but for count={count} it gave {', '.join(map(str, shapes))}"
            )
        self.size = self.size or size
        if size != self.size:  # the prompts of one call would share their D, and so not be independent
            raise BadInput(
                f"{who} must always give one D and one d, but gave {self.size} and then {size}; "
                "mix lengths with a Mixture"
            )
        for name, array in zip(names, arrays, strict=True):
            if not np.isfinite(array).all():
                raise BadInput(f"{who} gave NaN or infinity in {name}")
        return arrays
