"""Branch-free float32 functions that LLVM can vectorise, which it cannot do for calls to libm.

Numba widens every integer operation to 64 bits; the casts back keep eight lanes to a register.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy import float32 as f32
from numpy import int32 as i32

from montecarlo.kernels.compiler import inline, leaf

LOG2_E = 1 / math.log(2)
_FLOOR = f32(-60)  # 2⁻⁶⁰ is nothing beside 1, and its square is not yet subnormal

# Taylor coefficients, highest first.
_EXP2 = tuple(f32(math.log(2) ** k / math.factorial(k)) for k in range(7, -1, -1))
_ATANH = tuple(f32(2 / k) for k in (9, 7, 5, 3, 1))
_SIN = tuple(f32((-1) ** k / math.factorial(2 * k + 1)) for k in range(4, -1, -1))
_COS = tuple(f32((-1) ** k / math.factorial(2 * k)) for k in range(4, -1, -1))


def _bit_cast(source: Any, target: Any) -> Any:
    def typed(_context: Any, _value: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typed)


_to_bits = _bit_cast(types.float32, types.int32)
_from_bits = _bit_cast(types.int32, types.float32)


@inline
def _quartic(c: Any, x: f32) -> f32:
    return (((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]


@inline
def exp2(x: f32) -> f32:
    """2^max(x, −60), for x ≤ 127."""
    x = x if x > _FLOOR else _FLOOR
    whole = np.rint(x)
    f = x - whole
    fraction = ((_quartic(_EXP2, f) * f + _EXP2[5]) * f + _EXP2[6]) * f + _EXP2[7]
    return _from_bits(i32(_to_bits(fraction) + i32(i32(whole) << 23)))


@inline
def log(x: f32) -> f32:
    """For normal positive x."""
    bits = _to_bits(x)
    exponent = i32(i32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa between √½ and √2
    mantissa = _from_bits(i32(bits - i32(exponent << 23)))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    return f32(exponent) * f32(1 / LOG2_E) + s * _quartic(_ATANH, s * s)


@inline
def circle(word: i32) -> tuple[f32, f32]:
    """A point on the unit circle: the angle is π·word/2³², and the lowest bit mirrors the cosine."""
    half = f32(word) * f32(math.pi / 2**33)
    sine, cosine = half * _quartic(_SIN, half * half), _quartic(_COS, half * half)
    doubled = (cosine - sine) * (cosine + sine)
    return _from_bits(i32(_to_bits(doubled) ^ i32(word << 31))), (sine + sine) * cosine


@inline
def _ordered(bits: i32) -> i32:
    """Maps a float's bits to an integer in the same order, and back."""
    return i32(bits ^ i32(i32(bits >> 31) & 0x7FFFFFFF))


@leaf
def extremes(x: Any, n: int) -> tuple[f32, f32]:
    """The least and greatest of x[:n]. Integer comparisons vectorise without assuming away NaN."""
    low, high = i32(0x7FFFFFFF), i32(-0x80000000)
    for i in range(n):
        key = _ordered(_to_bits(x[i]))
        low, high = min(low, key), max(high, key)
    return _from_bits(_ordered(low)), _from_bits(_ordered(high))
