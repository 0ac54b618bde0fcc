"""Call a user's function, and check what it gives."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from theory.models import Unsupported, values
from theory.models.errors import BadInput
from theory.models.values import Array

Draw = Callable[[np.random.Generator, int], Sequence[object]]

# A Dask worker may have several threads, and a function need not be thread-safe.
_ONE_AT_A_TIME = threading.RLock()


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


def checked_result(
    name: str, function: Callable[..., object], arrays: Sequence[Array], what: str, shape: tuple[int, ...]
) -> Array:
    """Call a predictor on arrays that it may change."""
    who = f"the predictor {name}"
    with _ONE_AT_A_TIME:
        result = _floats(who, what, _call(who, function, *arrays))
    if result.shape != shape:
        raise BadInput(f"{who} must give {what} of shape {shape} for {shape[0]:,} prompts, but gave {result.shape}")
    if missing := np.isnan(result).reshape(shape[0], -1).any(axis=1).sum():
        raise BadInput(
            f"{who} gave NaN for {missing:,} of {shape[0]:,} prompts; sample(task, method='plain') gives such prompts"
        )
    return result


def checked_draw(draw: Draw, rng: np.random.Generator, count: int) -> list[Array]:
    """Have a CustomTask draw x, y, query and target."""
    who, names = f"the task's draw function {values.name_of(draw)}", ("x", "y", "query", "target")
    with _ONE_AT_A_TIME:
        drawn = _call(who, draw, rng, count)
        if not isinstance(drawn, tuple | list) or len(drawn) != len(names):
            gave = f"{len(drawn)} values" if isinstance(drawn, tuple | list) else f"a {type(drawn).__name__}"
            raise BadInput(f"{who} must give four arrays (x, y, query, target), but gave {gave}")
        arrays = [_floats(who, name, value) for name, value in zip(names, drawn, strict=True)]
    shapes = [array.shape for array in arrays]
    D, d = shapes[0][1:] if len(shapes[0]) == 3 else (0, 0)
    if 0 in (D, d) or shapes != [(count, D, d), (count, D), (count, d), (count,)]:
        raise BadInput(
            f"{who} must give x, y, query and target of shapes (count, D, d), (count, D), (count, d), (count,), "
            f"but for count={count} it gave {', '.join(map(str, shapes))}"
        )
    for name, array in zip(names, arrays, strict=True):
        if not np.isfinite(array).all():
            raise BadInput(f"{who} gave NaN or infinity in {name}")
    return arrays
