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
def _row(direction: Any, scale: float, j: int, n: int) -> tuple[f32, u64]:
    """Row j's factor and its start. Past the last row the factor is 0."""
    return (f32(scale * direction[j]), u64(j * n)) if j < direction.size else (f32(0), u64(0))


@leaf
def project(out: Any, n: int, z: Any, direction: Any, scale: float, base: Any, factor: float) -> None:
    """out = scale·directionᵀz + factor·base, five rows of z to a pass."""
    f = f32(factor)
    for j in range(0, direction.size, 5):
        (k0, r0), (k1, r1) = _row(direction, scale, j, n), _row(direction, scale, j + 1, n)
        (k2, r2), (k3, r3) = _row(direction, scale, j + 2, n), _row(direction, scale, j + 3, n)
        k4, r4 = _row(direction, scale, j + 4, n)
        if j == 0:
            for i in range(u64(n)):
                out[i] = (
                    f * base[i] + k0 * z[r0 + i] + k1 * z[r1 + i] + k2 * z[r2 + i] + k3 * z[r3 + i] + k4 * z[r4 + i]
                )
        else:
            for i in range(u64(n)):
                out[i] += k0 * z[r0 + i] + k1 * z[r1 + i] + k2 * z[r2 + i] + k3 * z[r3 + i] + k4 * z[r4 + i]
