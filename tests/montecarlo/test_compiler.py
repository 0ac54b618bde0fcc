"""The kernels lean on private parts of Numba. If one of these fails after an upgrade, mend `kernels/compiler.py`."""

import re

import numba
import numpy as np
from numba.core import caching

from montecarlo.kernels import compiler, examples, generator

SINGLES = np.zeros(256, np.float32)


def optimised(dispatcher, *arguments):
    """The function's own optimised code, without Numba's wrappers. Code from the cache cannot be inspected."""
    dispatcher._cache = caching.NullCache()
    dispatcher(*arguments)
    (text,) = dispatcher.inspect_llvm().values()
    return re.search(rf"^define [^\n]*@_ZN(?!7cpython)[^\n]*{dispatcher.__name__}.*?^}}", text, re.M | re.S)[0]


def vector_calls(text, name):
    return len(re.findall(rf"call [^\n]*@llvm\.{name}\.v\d+f32", text))


def test_the_interleave_hint_takes_effect():
    def copies(hint):
        def roots(x):
            for i in range(x.size):
                x[i] = np.sqrt(x[i])
                hint()

        return vector_calls(optimised(compiler.kernel(roots), SINGLES), "sqrt")

    assert copies(compiler._interleave(16)) >= 16 > copies(compiler._interleave(2)), "LLVM ignores the interleave hint"


def test_the_hot_loops_are_vectorised_and_interleaved():
    normals = optimised(
        compiler.kernel(generator.fill.py_func), 0, SINGLES, 0, 1, generator.new_stream(np.random.default_rng(0))
    )
    assert vector_calls(normals, "sqrt") >= 4, "the loop that makes normals no longer works on four vectors at once"
    weigh = optimised(compiler.kernel(examples._weigh.py_func), SINGLES, SINGLES, 1, np.float32(1), np.float32(0))
    assert vector_calls(weigh, "rint") >= 4, "the loop of exponentials no longer works on four vectors at once"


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
