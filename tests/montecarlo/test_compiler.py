"""The kernels lean on private parts of Numba. If one of these fails after an upgrade, mend `kernels/compiler.py`."""

import re

import numba
import numpy as np
import pytest
from numba.core import caching

from montecarlo.kernels import compiler, examples, generator


@pytest.mark.slow
def test_the_sums_over_examples_are_vectorised(monkeypatch):
    """LLVM has to find the vectors in these loops on its own, and falls back on single numbers without a word."""
    fresh, calls = compiler.kernel(examples._add_up.py_func), []
    monkeypatch.setattr(examples, "_add_up", lambda *arguments: calls.append(arguments))
    examples.add_up(examples.Examples(9, 1), generator.new_stream(np.random.default_rng(0)), np.ones((1, 1, 1)))
    fresh._cache = caching.NullCache()  # code from the cache cannot be inspected
    fresh(*calls[0])
    (module,) = fresh.inspect_llvm().values()
    reductions = set(re.findall(r"llvm\.vector\.reduce\.(\w+)\.v\d+(\w+)", module))
    assert reductions >= {("smax", "i32"), ("fadd", "f32"), ("fadd", "f64")}


def test_a_kernel_has_no_runtime_that_could_count_references():
    def allocates(decorator):
        dispatcher = decorator(lambda: np.empty(3).size)
        dispatcher._cache = caching.NullCache()
        try:
            return dispatcher() == 3
        except numba.core.errors.NumbaError:
            return False

    assert allocates(numba.njit)
    assert not allocates(compiler.kernel), "`_nrt=False` is ignored"
