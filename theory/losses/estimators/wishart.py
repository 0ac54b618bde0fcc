"""This module derives E tr((XᵀX)^k) for an n×d matrix X of standard normals.

The recursions are those of Haagerup and Thorbjørnsen for complex entries, and of Cunden, Mezzadri, Simm
and Vivo, "Large-N expansion for the time-delay matrix of ballistic chaotic cavities", for real ones.
"""

from typing import Any

import sympy as sp

from theory.plumbing.progress import each


def _complex_moments(n: Any, d: Any, most: int) -> list[Any]:
    moments = [d, n * d]
    for k in range(1, most):
        step = (2 * k + 1) * (n + d) * moments[k] + (k - 1) * (k * k - (n - d) ** 2) * moments[k - 1]
        moments.append(step / (k + 2))
    return moments


def trace_moments(rows: sp.Expr, columns: sp.Expr, most: int) -> list[sp.Expr]:
    """Return the Wishart matrix's mean trace of the power k, for k = 0, …, most."""
    ring, n, d = sp.ring([sp.Dummy(), sp.Dummy()], sp.QQ)
    n, d = (ring(size) if size.is_Integer else x for x, size in ((n, rows), (d, columns)))
    inner = _complex_moments(n - 1, d - 1, most)
    moments = [d, n * d, n * d * (n + d + 1)]
    for k in range(2, most):
        own = 2 * (n + d - 1) * moments[k] + (1 - (n - d) ** 2 + 4 * k * (k - 1)) * moments[k - 1]
        moments.append(own + 3 * ((n + d - k - 1) * inner[k] - inner[k + 1]) / (k - 1))
    return [moment.as_expr(rows, columns) for moment in each(moments[: most + 1], "moments", "exact_loss")]
