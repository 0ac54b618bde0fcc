"""These float32 functions have no branches and call no library, so they work on whole vectors: see `lanes`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

LOG2_E = 1 / math.log(2)
_FLOOR = -60.0  # 2⁻⁶⁰ is nothing beside 1, and its square is not yet subnormal

# Minimax coefficients, highest first. Each polynomial's error is about that of rounding to float32.
_EXP2 = (0.0013264733, 0.009671513, 0.055507336, 0.24022242, 0.693147, 1.0)  # 2^f, |f| ≤ ½
_ATANH = (-0.82403988, -1.33311248, -4.0)  # −4·atanh(s)/s in s², |s| ≤ 3 − √8
_SIN = (0.07722016, -0.5980452, 2.5500314, -5.167707, 3.1415925)  # sin(πt)/t in t², |t| ≤ ½
_COS = (0.22008066, -1.3320938, 4.058451, -4.9347954, 1.0)  # cos(πt) in t²


def _polynomial(coefficients: Sequence[float], x: Any) -> Any:
    *higher, last = coefficients
    return _polynomial(higher, x) * x + last if higher else last


def exp2(x: Any) -> Any:
    """Compute 2^max(x, −60), for x ≤ 127."""
    x = np.fmax(x, _FLOOR)
    whole = np.rint(x)
    return (_polynomial(_EXP2, x - whole).view(i32) + (whole.astype(i32) << 23)).view(f32)


def minus_two_log(x: Any) -> Any:
    """Compute −2·log x, for normal positive x. The factor is in the constants, where it costs nothing."""
    exponent = (x.view(i32) - 0x3F3504F3) >> 23  # leaves a mantissa between √½ and √2
    mantissa = (x.view(i32) - (exponent << 23)).view(f32)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent.astype(f32) * (-2 / LOG2_E) + s * _polynomial(_ATANH, s * s)


def circle(word: Any) -> tuple[Any, Any]:
    """Give the point of the unit circle at the angle π·word/2³². The lowest bit mirrors the cosine."""
    t = word.astype(f32) * 2.0**-32
    return (_polynomial(_COS, t * t).view(i32) ^ (word << 31)).view(f32), t * _polynomial(_SIN, t * t)
