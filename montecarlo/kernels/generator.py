"""Random numbers come from lanes of xoshiro128++, whose states a NumPy generator draws.

That is from Blackman and Vigna, "Scrambled Linear Pseudorandom Number Generators". Every number takes one 32-bit word,
whatever its law, and words are made in batches. So a number's place in a stream depends only on how many were asked
for before it.
"""

import math
from typing import Any

import numpy as np
from numpy import float32 as f32

from montecarlo.kernels import elementary
from montecarlo.kernels.compiler import kernel
from montecarlo.kernels.lanes import LANES, vectorised
from theory.models.values import Array

FEATURES = ("gaussian", "uniform", "rademacher")
GAUSSIAN, UNIFORM, RADEMACHER = range(3)
_BATCH = 4 * LANES
_MANY = 4096  # normals, from which on the kernel is quicker than NumPy


def padded(count: int) -> int:
    """Round up to whole batches, which is how far `fill` writes."""
    return -(-count // _BATCH) * _BATCH


def new_stream(rng: np.random.Generator) -> np.ndarray:
    """Draw the lanes' states, which are followed by room for one batch of words."""
    return rng.bit_generator.random_raw(_BATCH).view(np.int32)


def _rotated(word: Any, bits: int) -> Any:
    return word << bits | (word >> 32 - bits) & (2**bits - 1)


@vectorised
def advance(stream: Any) -> None:
    """Write a batch of words to the rows 4 to 7. The first four rows hold the states."""
    a, b, c, d = (stream[k] for k in range(4))
    for row in range(4, 8):
        stream[row] = _rotated(a + d, 7) + a
        a, b, c, d = a ^ b ^ d, a ^ b ^ c, a ^ c ^ b << 9, _rotated(b ^ d, 11)
    stream[0], stream[1], stream[2], stream[3] = a, b, c, d


@vectorised
def _normals(stream: Any, out: Any) -> None:
    """Box and Muller's transform has a radius of 31 bits here, so no normal exceeds 6.66."""
    for k in range(2):
        radius = np.sqrt(elementary.minus_two_log((stream[4 + k] & 0x7FFFFFFF).astype(f32) * 2.0**-31 + 2.0**-32))
        out[k], out[2 + k] = (radius * x for x in elementary.circle(stream[6 + k]))


@vectorised
def _uniforms(stream: Any, out: Any) -> None:
    for k in range(4):
        out[k] = (stream[4 + k] | 1).astype(f32) * (3**0.5 / 2**31)  # odd words lie evenly about 0


@vectorised
def _signs(stream: Any, out: Any) -> None:
    for k in range(4):
        out[k] = (stream[4 + k] >> 31 | 1).astype(f32)


@kernel
def fill(law: int, out: Any, start: int, stop: int, stream: Any) -> None:
    """Fill out[start:stop] with float32 numbers of mean 0 and variance 1. `law` is a place in FEATURES."""
    for done in range(start, stop, _BATCH):
        advance(stream)
        batch = out[done:]
        if law == GAUSSIAN:
            _normals(stream, batch)
        elif law == UNIFORM:
            _uniforms(stream, batch)
        else:
            _signs(stream, batch)


def _singles(rng: np.random.Generator, count: int, law: int) -> np.ndarray:
    out = np.empty(padded(count), f32)
    fill(law, out, 0, count, new_stream(rng))
    return out[:count]


def entries(rng: np.random.Generator, shape: tuple[int, ...], features: str = "gaussian") -> Array:
    """Draw independent numbers of mean 0 and variance 1, many times as fast as NumPy does."""
    singles = _singles(rng, math.prod(shape), FEATURES.index(features))
    # Without that factor a fit would take them for a user's float32 data, and look for its rounding.
    return np.multiply(singles.reshape(shape), 1 if features == "rademacher" else 1 - 2.0**-40, dtype=float)


class QuickNormals(np.random.Generator):
    """A user's draw cannot be shared among threads, and most of its time goes on normals. So the kernel makes those."""

    def standard_normal(self, size: Any = None, *arguments: Any, **options: Any) -> Any:
        count = 0 if size is None or arguments or options else int(np.prod(size))
        if count < _MANY:
            return super().standard_normal(size, *arguments, **options)
        singles = _singles(self, count + 1, GAUSSIAN)
        # A trace of its neighbour fills float32's gaps, so that no two normals are equal, and none is 0.
        return np.add(singles[:-1], f32(2.0**-24) * singles[1:], dtype=float).reshape(size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if np.ndim(loc) or np.ndim(scale) or scale < 0:
            return super().normal(loc, scale, size)
        return loc + scale * self.standard_normal(size)
