"""Small products that the attention kernels share. A matrix with one row stands for a diagonal one."""

from typing import Any

from numpy import float32 as f32
from numpy import uint64 as u64

from montecarlo.kernels.compiler import leaf


@leaf
def dot(x: Any, y: Any, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += x[i] * y[i]
    return total


@leaf
def apply(matrix: Any, x: Any, out: Any) -> None:
    """out = matrix·x. Entries of `x` and `out` beyond the matrix's size are left alone."""
    d = matrix.shape[1]
    if matrix.shape[0] == 1:
        for i in range(d):
            out[i] = matrix[0, i] * x[i]
    else:
        for i in range(d):
            out[i] = dot(matrix[i], x, d)


@leaf
def project(out: Any, n: int, z: Any, direction: Any, scale: float, base: Any, factor: float) -> None:
    """out = scale·directionᵀz + factor·base, four rows of z to a pass."""
    d, rest = direction.size, direction.size % 4
    k, f = f32(scale * direction[0]), f32(factor)
    for i in range(n):
        out[i] = f * base[i] + k * z[i] if rest else f * base[i]
    for j in range(1, rest):
        k, row = f32(scale * direction[j]), u64(j * n)
        for i in range(n):
            out[i] += k * z[row + u64(i)]
    for j in range(rest, d, 4):
        k0, k1 = f32(scale * direction[j]), f32(scale * direction[j + 1])
        k2, k3 = f32(scale * direction[j + 2]), f32(scale * direction[j + 3])
        r0, r1, r2, r3 = u64(j * n), u64((j + 1) * n), u64((j + 2) * n), u64((j + 3) * n)
        for i in range(n):
            at = u64(i)
            out[i] += k0 * z[r0 + at] + k1 * z[r1 + at] + k2 * z[r2 + at] + k3 * z[r3 + at]
