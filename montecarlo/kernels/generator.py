"""Random numbers that depend on nothing but the seed, the prompt's index and a stream's number.

Philox4x32-10 (Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3") takes the seed as its key, and
(position, stream, prompt) as its counter, of 32, 32 and 64 bits. It gives single numbers itself. For an array it
seeds lanes of the cheaper xoshiro128++, so one stream serves either `uniforms` or one array.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint64 as u64
from numpy.typing import NDArray

from montecarlo.kernels import elementary
from montecarlo.kernels.compiler import inline, interleave, kernel, leaf
from montecarlo.kernels.xoshiro import LANES, advance

Singles: TypeAlias = NDArray[f32]
Words: TypeAlias = NDArray[i32]

FEATURES = ("gaussian", "uniform", "rademacher")
GAUSSIAN, UNIFORM, RADEMACHER = range(3)

_LOW = u64(0xFFFFFFFF)
_HALF = u64(32)
_STATE = 4 * LANES
_BATCH = 128  # so few words that the processor makes the next batch while it transforms this one
PADDING = _BATCH  # `normals` and `features` may write this far past their count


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
    radius = np.sqrt(elementary.minus_two_log(uniform))
    cosine, sine = elementary.circle(angular)
    return radius * cosine, radius * sine


@kernel
def workspace() -> Words:
    """Scratch for `normals` and `features`: the lanes' states, then one batch of words."""
    return np.empty(_STATE + _BATCH, np.int32)


@leaf
def _seed_lanes(scratch: Words, seed: u64, prompt: int, stream: int) -> None:
    low, high = u64(prompt) & _LOW, u64(prompt) >> _HALF
    for lane in range(LANES):
        first, second = philox(u64(lane), u64(stream), low, high, seed)
        scratch[lane], scratch[LANES + lane] = first, first >> _HALF
        scratch[2 * LANES + lane], scratch[3 * LANES + lane] = second, second >> _HALF


@leaf
def normals(out: Singles, count: int, seed: u64, prompt: int, stream: int, scratch: Words) -> None:
    """Fill out[:count] with standard normals."""
    _seed_lanes(scratch, seed, prompt, stream)
    pairs = _BATCH // 2
    for done in range(0, count, _BATCH):
        advance(scratch, _BATCH // LANES)
        left, right = u64(done), u64(done + pairs)  # unsigned: no test for a negative index
        for i in range(pairs):
            out[left + u64(i)], out[right + u64(i)] = box_muller(scratch[_STATE + i], scratch[_STATE + pairs + i])
            interleave()


@leaf
def features(law: int, out: Singles, count: int, seed: u64, prompt: int, stream: int, scratch: Words) -> None:
    """Fill out[:count] with numbers of mean 0 and variance 1. `law` is a place in FEATURES."""
    if law == GAUSSIAN:
        normals(out, count, seed, prompt, stream, scratch)
        return
    _seed_lanes(scratch, seed, prompt, stream)
    for done in range(0, count, _BATCH):
        advance(scratch, _BATCH // LANES)
        for i in range(_BATCH):
            uniform = f32(i32(scratch[_STATE + i] | 1)) * f32(math.sqrt(3) / 2**31)  # odd words lie evenly about 0
            out[u64(done) + u64(i)] = uniform if law == UNIFORM else np.copysign(f32(1), uniform)
