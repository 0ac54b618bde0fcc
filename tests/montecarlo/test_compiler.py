"""The kernels lean on private parts of Numba. If one of these fails after an upgrade, mend `kernels/compiler.py`."""

import re

import numba
import numpy as np
import pytest
from numba.core import caching

from montecarlo.kernels import compiler, examples, generator

SINGLES = np.zeros(256, np.float32)


def optimised(dispatcher, *arguments):
    """The function's own optimised code, without Numba's wrappers. Code from the cache cannot be inspected."""
    dispatcher._cache = caching.NullCache()
    dispatcher(*arguments)
    (text,) = dispatcher.inspect_llvm().values()
    return re.search(rf"^define [^\n]*@_ZN(?!7cpython)[^\n]*{dispatcher.__name__}.*?^}}", text, re.M | re.S)[0]


@pytest.mark.slow
def test_the_sums_over_examples_are_vectorised(monkeypatch):
    """LLVM has to find the vectors in these loops on its own, and falls back on single numbers without a word."""
    fresh, calls = compiler.kernel(examples._add_up.py_func), []
    monkeypatch.setattr(examples, "_add_up", lambda *arguments: calls.append(arguments))
    examples.add_up(examples.Examples(9, 1), generator.new_stream(np.random.default_rng(0)), np.ones((1, 1, 1)))
    optimised(fresh, *calls[0])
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


def test_a_callee_is_always_inlined():
    def long(x):
        total = 0.0
        for i in range(x.size):
            for j in range(i):
                total += np.sin(x[i]) * np.exp(x[j]) + np.log1p(x[i - j]) + np.tan(x[j // 2]) ** (i % 7)
        return total + np.tanh(total) + np.arctan2(total, x[0]) ** x.size

    def is_called(callee):
        def caller(x):
            return callee(x) + callee(x[1:])

        callee._cache = caching.NullCache()
        return bool(re.search(r"call [^\n]*@_ZN[^\n(]*long", optimised(numba.njit(caller), SINGLES)))

    assert is_called(numba.njit(long)), "this callee is too short to tell"
    assert not is_called(compiler.kernel(long)), "`forceinline` is ignored"
