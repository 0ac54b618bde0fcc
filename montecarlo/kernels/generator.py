"""Random numbers from Philox4x32-10 (Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3").

The key is the seed, and the counter is (position, stream, prompt), of 32, 32 and 64 bits. A prompt's
numbers thus depend on nothing but the seed and its index, and within the size limits no field wraps.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint64 as u64

from montecarlo.kernels import elementary
from montecarlo.kernels.compiler import inline, interleave, interleave_pairs, kernel, leaf

_LOW = u64(0xFFFFFFFF)
_HALF = u64(32)
_BATCH = 128  # counters at a time: their words stay in the first-level cache
PADDING = 64  # `normals` may write this far past its count


@inline
def philox(c0: u64, c1: u64, c2: u64, c3: u64, key: u64) -> tuple[u64, u64]:
    """The four output words, two to a uint64 with the first in the low half.

    Words sit in 64-bit lanes whose high halves hold rubbish, which the widening multiply ignores.
    """
    k0, k1 = key & _LOW, key >> _HALF
    for _ in range(10):
        p0, p1 = (c0 & _LOW) * u64(0xD2511F53), (c2 & _LOW) * u64(0xCD9E8D57)
        c0, c1, c2, c3 = (p1 >> _HALF) ^ (c1 ^ k0), p1, (p0 >> _HALF) ^ (c3 ^ k1), p0
        k0, k1 = k0 + u64(0x9E3779B9), k1 + u64(0xBB67AE85)
    return (c0 & _LOW) | (c1 << _HALF), (c2 & _LOW) | (c3 << _HALF)


@inline
def uniforms(seed: u64, prompt: int, stream: int, position: int) -> tuple[float, float]:
    """Two float64 numbers strictly between 0 and 1."""
    a, b = philox(u64(position), u64(stream), u64(prompt) & _LOW, u64(prompt) >> _HALF, seed)
    return (np.int64(a >> u64(12)) + 0.5) * 2.0**-52, (np.int64(b >> u64(12)) + 0.5) * 2.0**-52


@inline
def box_muller(radial: i32, angular: i32) -> tuple[f32, f32]:
    """Two normals from two words. The radius has 31 bits, so none exceeds 6.66."""
    uniform = f32(i32(radial & 0x7FFFFFFF)) * f32(2.0**-31) + f32(2.0**-32)
    radius = np.sqrt(abs(f32(2) * elementary.log(uniform)))
    cosine, sine = elementary.circle(angular)
    return radius * cosine, radius * sine


@kernel
def workspace() -> Any:
    """Scratch for `normals`: two rows of words, as pairs and singly."""
    first, second = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.uint64)
    return first, second, first.view(np.int32), second.view(np.int32)


@leaf
def normals(out: Any, count: int, seed: u64, prompt: int, stream: int, scratch: Any) -> None:
    """Fill out[:count] with standard normals."""
    first, second, radial, angular = scratch
    low, high = u64(prompt) & _LOW, u64(prompt) >> _HALF
    for done in range(0, count, 4 * _BATCH):
        counters = min(_BATCH, (count - done + 63) // 64 * 16)
        for i in range(counters):
            first[i], second[i] = philox(u64(done // 4 + i), u64(stream), low, high, seed)
            interleave_pairs()
        left, right = u64(done), u64(done + 2 * counters)  # unsigned: no test for a negative index
        for i in range(2 * counters):
            out[left + u64(i)], out[right + u64(i)] = box_muller(radial[i], angular[i])
            interleave()
