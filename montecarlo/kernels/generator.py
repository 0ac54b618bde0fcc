"""Random numbers come from lanes of xoshiro128++, whose states a NumPy generator draws.

Every number takes one 32-bit word, whatever its law, and words are made in batches. So a number's place in a stream
depends only on how many were asked for before it.
"""

import math
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint64 as u64

from montecarlo.kernels import elementary
from montecarlo.kernels.compiler import interleave, kernel
from montecarlo.kernels.xoshiro import LANES, advance
from theory.models.values import Array

FEATURES = ("gaussian", "uniform", "rademacher")
GAUSSIAN, UNIFORM, RADEMACHER = range(3)

_STATE = 4 * LANES
_BATCH = 128  # so few words that the processor makes the next batch while it transforms this one
_PAIRS = _BATCH // 2


def padded(count: int) -> int:
    """Round up to whole batches, which is how far `fill` writes."""
    return -(-count // _BATCH) * _BATCH


def new_stream(rng: np.random.Generator) -> np.ndarray:
    """Draw the lanes' states, which are followed by room for one batch of words."""
    return rng.bit_generator.random_raw((_STATE + _BATCH) // 2).view(i32)


@kernel
def fill(law: int, out: Any, start: int, stop: int, stream: Any) -> None:
    """Fill out[start:stop] with float32 numbers of mean 0 and variance 1. `law` is a place in FEATURES.

    Normals come from Box and Muller's transform. Its radius has 31 bits, so none exceeds 6.66.
    """
    for done in range(start, stop, _BATCH):
        advance(stream, _BATCH // LANES)
        left, right = u64(done), u64(done + _PAIRS)  # unsigned: no test for a negative index
        if law == GAUSSIAN:
            for i in range(_PAIRS):
                uniform = f32(i32(stream[_STATE + i] & 0x7FFFFFFF)) * f32(2.0**-31) + f32(2.0**-32)
                radius = math.sqrt(elementary.minus_two_log(uniform))
                cosine, sine = elementary.circle(stream[_STATE + _PAIRS + i])
                out[left + u64(i)], out[right + u64(i)] = radius * cosine, radius * sine
                interleave()
        else:
            for i in range(_BATCH):
                uniform = f32(i32(stream[_STATE + i] | 1)) * f32(3**0.5 / 2**31)  # odd words lie evenly about 0
                out[left + u64(i)] = uniform if law == UNIFORM else math.copysign(f32(1), uniform)


def entries(rng: np.random.Generator, shape: tuple[int, ...], features: str = "gaussian") -> Array:
    """Draw independent numbers of mean 0 and variance 1, many times as fast as NumPy does."""
    count = math.prod(shape)
    singles = np.empty(padded(count), f32)
    fill(FEATURES.index(features), singles, 0, count, new_stream(rng))
    # Without that factor a fit would take them for a user's float32 data, and look for its rounding.
    return np.multiply(singles[:count].reshape(shape), 1 if features == "rademacher" else 1 - 2.0**-40, dtype=float)
