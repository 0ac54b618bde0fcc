"""How kernels are compiled. Each use of Numba's private parts has a test in tests/montecarlo/test_compiler.py."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from montecarlo.kernels.cache import CheckedCache

# Numba's cache misses edits to a callee in another file, so every kernel's name carries this.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:10]

# Sums may be regrouped into vector lanes, but NaN and infinity keep their meaning.
_REGROUP = {"contract", "reassoc", "nsz"}


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    function.__qualname__ += f"_{_DIGEST}"
    # Inlined, a callee has one form. Otherwise a fresh process and one that reads the cache can call differently
    # optimised copies, whose sums round differently.
    options |= {"nogil": True, "error_model": "numpy", "forceinline": True}
    dispatcher: Any = numba.njit(function, **options)
    with suppress(RuntimeError):  # no writable cache folder: compile in every process
        dispatcher._cache = CheckedCache(function)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Any:
    """Serial code that releases the GIL. Ordinary threads, unlike `prange`, survive `fork` and Dask."""
    return _compile(function, fastmath=_REGROUP)


def leaf(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing. It needs no reference counts, which cost more than a short prompt."""
    return _compile(function, fastmath=_REGROUP, _nrt=False)


def inline(function: Callable[..., Any]) -> Any:
    """A scalar function for vectorised loops. Its operations keep their order."""
    return _compile(function, fastmath={"contract"})


def _interleave(count: int) -> Any:
    """As the last statement of a loop: work on `count` vectors at once. A hint, which changes no element.

    LLVM does so only for short bodies. A long chain of dependent operations then waits on latency.
    """

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        def back_edge(target: Any) -> Any:
            del builder.branch
            module, branch = builder.module, builder.branch(target)
            hint = module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(count)])
            loop = module.add_metadata([f"loop {len(module.metadata)}"])
            loop.operands = (loop, hint)  # LLVM knows a loop's node by its pointing to itself
            branch.set_metadata("llvm.loop", loop)
            return branch

        builder.branch = back_edge
        return context.get_dummy_value()

    return intrinsic(lambda _context: (numba.none(), generate))


interleave = _interleave(4)
