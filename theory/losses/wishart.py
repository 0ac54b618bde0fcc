"""This module derives the moments of S = XᵀX/D, for a D×d matrix X of standard normals.

The recursions are those of Haagerup and Thorbjørnsen for complex entries, and of Cunden, Mezzadri, Simm
and Vivo, "Large-N expansion for the time-delay matrix of ballistic chaotic cavities", for real ones.
"""

from collections.abc import Callable
from typing import Any


def trace_moments(d: Any, small: Any, most: int, cut: Callable[[Any], Any] = lambda x: x) -> list[Any]:
    """Return E tr Sᵏ up to k = most at least, for small = 1/D in any ring. `cut` may drop its high powers."""
    ratio = d * small
    gap = (1 - ratio) ** 2
    inner = [d - 1, (d - 1) * (1 - small)]  # of a complex matrix with one row and one column less
    moments = [d, d, d * (1 + ratio + small)]
    for k in range(1, most):
        step = (2 * k + 1) * (1 + ratio - 2 * small) * inner[k] + (k - 1) * ((k * small) ** 2 - gap) * inner[k - 1]
        inner.append(cut(step / (k + 2)))
    for k in range(2, most):
        own = 2 * (1 + ratio - small) * moments[k] + (((2 * k - 1) * small) ** 2 - gap) * moments[k - 1]
        moments.append(cut(own + 3 * ((1 + ratio - (k + 1) * small) * inner[k] - inner[k + 1]) / (k - 1)))
    return moments
