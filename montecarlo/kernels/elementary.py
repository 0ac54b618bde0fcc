"""LLVM can vectorise these branch-free float32 functions, which it cannot do for calls to libm.

Numba widens every integer operation to 64 bits; the casts back keep eight lanes to a register.
"""

import math
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from montecarlo.kernels.compiler import inline, leaf

LOG2_E = 1 / math.log(2)
_FLOOR = f32(-60)  # 2⁻⁶⁰ is nothing beside 1, and its square is not yet subnormal

# Minimax coefficients, highest first. Each polynomial's error is about that of rounding to float32.
_EXP2 = tuple(map(f32, (0.0013264733, 0.009671513, 0.055507336, 0.24022242, 0.693147)))  # (2^f − 1)/f, |f| ≤ ½
_ATANH = tuple(map(f32, (0.41201994, 0.66655624, 2)))  # 2·atanh(s)/s in s², |s| ≤ 3 − √8
_SIN = tuple(map(f32, (0.07722016, -0.5980452, 2.5500314, -5.167707, 3.1415925)))  # sin(πt)/t in t², |t| ≤ ½
_COS = tuple(map(f32, (0.22008066, -1.3320938, 4.058451, -4.9347954, 1)))  # cos(πt) in t²


@inline
def _quartic(c: Any, x: f32) -> f32:
    return (((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]


@inline
def exp2(x: f32) -> f32:
    """Compute 2^max(x, −60), for x ≤ 127."""
    x = x if x > _FLOOR else _FLOOR
    whole = np.rint(x)
    f = x - whole
    fraction = _quartic(_EXP2, f) * f + f32(1)
    return i32(f32(fraction).view(i32) + i32(i32(whole) << 23)).view(f32)


@inline
def minus_two_log(x: f32) -> f32:
    """Compute −2·log x, for normal positive x. The factor is in the constants, where it costs nothing."""
    bits = f32(x).view(i32)
    exponent = i32(i32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa between √½ and √2
    mantissa = i32(bits - i32(exponent << 23)).view(f32)
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    square = s * s
    c0, c1, c2 = f32(-2) * _ATANH[0], f32(-2) * _ATANH[1], f32(-2) * _ATANH[2]
    return f32(exponent) * f32(-2 / LOG2_E) + s * ((c0 * square + c1) * square + c2)


@inline
def circle(word: i32) -> tuple[f32, f32]:
    """Give the point of the unit circle at the angle π·word/2³². The lowest bit mirrors the cosine."""
    t = f32(word) * f32(2.0**-32)
    return i32(f32(_quartic(_COS, t * t)).view(i32) ^ i32(word << 31)).view(f32), t * _quartic(_SIN, t * t)


@leaf
def largest(x: Any, n: int) -> f32:
    """Find the greatest of x[:n]. It compares integers in the floats' order, which vectorises even with NaN."""
    high = i32(-0x80000000)
    for i in range(n):
        bits = f32(x[i]).view(i32)
        key = i32(bits ^ i32(i32(bits >> 31) & 0x7FFFFFFF))
        high = key if key > high else high
    return i32(high ^ i32(i32(high >> 31) & 0x7FFFFFFF)).view(f32)
