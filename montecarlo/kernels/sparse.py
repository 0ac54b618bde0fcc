"""Prompts of sparse regression, in float64, with features in rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from montecarlo.kernels.compiler import kernel, leaf
from montecarlo.kernels.generator import PADDING, normals, uniforms, workspace

_SUPPORT, _WEIGHTS, _EXAMPLES, _DIAGONAL = 0, 1, 2, 3  # streams; the last is the first of d + 1


class Law(NamedTuple):
    s: int
    n: int
    noise_std: float
    signs: bool
    deviations: Any  # √Σ_jj
    triangular: bool  # draw Bartlett's factor: d + 1 examples with the Gram matrix of n
    fixed: Any  # the weights of every prompt, unless empty


@kernel
def _chi(freedom: int, seed: u64, prompt: int, stream: int) -> float:
    """By Marsaglia and Tsang, "A Simple Method for Generating Gamma Variables"."""
    shape = freedom / 2 + (freedom == 1) - 1 / 3
    for position in range(0, 2**31, 2):
        radial, angular = uniforms(seed, prompt, stream, position)
        accept, boost = uniforms(seed, prompt, stream, position + 1)
        z = np.sqrt(-2 * np.log(radial)) * np.cos(2 * np.pi * angular)
        t = z / np.sqrt(9 * shape)
        if t > -1 and np.log(accept) < z * z / 2 + shape * (3 * np.log1p(t) - t * (3 + t * (3 + t))):
            break
    return np.sqrt(2 * shape * (1 + t) ** 3) * (boost if freedom == 1 else 1.0)


@leaf
def _draw_weights(law: Law, seed: u64, prompt: int, w: Any, order: Any, z: Any, scratch: Any) -> None:
    d = w.size
    for j in range(d):
        order[j], w[j] = j, law.fixed[j] if law.fixed.size else 0.0
    if law.fixed.size:
        return
    normals(z, law.s, seed, prompt, _WEIGHTS, scratch)
    for k in range(law.s):  # the first s steps of a shuffle
        pick = k + int(uniforms(seed, prompt, _SUPPORT, k)[0] * (d - k))
        order[k], order[pick] = order[pick], order[k]
        w[order[k]] = np.copysign(1 / np.sqrt(law.s), z[k]) if law.signs else z[k]


@kernel
def fill_prompts(law: Law, seed: u64, start: int, x: Any, y: Any, w: Any) -> None:
    """x is (prompts, d, examples), y (prompts, examples) and w (prompts, d)."""
    count, d, m = x.shape
    scratch, order, z = workspace(), np.empty(d, np.int64), np.empty((d + 1) * m + PADDING, f32)
    for p in range(count):
        _draw_weights(law, seed, start + p, w[p], order, z, scratch)
        normals(z, (d + 1) * m, seed, start + p, _EXAMPLES, scratch)
        for j in range(d, -1, -1):  # the noise is one more feature
            row, scale, first = (y[p], law.noise_std, d * m) if j == d else (x[p, j], law.deviations[j], j * m)
            for i in range(m):
                row[i] = scale * z[u64(first + i)]
            if law.triangular:
                row[j] = scale * _chi(law.n - j, seed, start + p, _DIAGONAL + j)
                row[j + 1 :] = 0
            if j < d and w[p, j] != 0:
                for i in range(m):
                    y[p, i] += w[p, j] * row[i]


@leaf
def second_moments(x: Any, y: Any, n: int, gram: Any, correlations: Any) -> None:
    """XᵀX/n and Xᵀy/n."""
    count, d, m = x.shape
    for p in range(count):
        for j in range(d):
            for k in range(j + 1):
                total = 0.0
                for i in range(m):
                    total += x[p, j, i] * x[p, k, i]
                gram[p, j, k] = gram[p, k, j] = total / n
            total = 0.0
            for i in range(m):
                total += x[p, j, i] * y[p, i]
            correlations[p, j] = total / n
