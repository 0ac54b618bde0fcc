"""Kernels are compiled by Numba. Each use of Numba's private parts has a test in tests/montecarlo/test_compiler.py."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from montecarlo.kernels.cache import CheckedCache
from theory.models.errors import BadInput

# Numba's cache misses edits to a callee in another file, so every kernel's name carries this.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:10]

# Sums may be regrouped into vector lanes, but NaN and infinity keep their meaning.
_REGROUP = {"contract", "reassoc", "nsz"}


def _refuse(*_arguments: object) -> None:
    raise BadInput("simulation needs compiled kernels, but NUMBA_DISABLE_JIT is set; unset it")


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _refuse  # parts of the kernels are written in LLVM's own terms, which Python cannot run
    function.__qualname__ += f"_{_DIGEST}"
    # Inlined, a callee has one form. Otherwise a fresh process and one that reads the cache can call differently
    # optimised copies, whose sums round differently.
    options |= {"nogil": True, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, **options)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile serial code that allocates nothing and releases the GIL, and cache it on disk.

    Ordinary threads, unlike `prange`, survive `fork` and Dask.
    """
    dispatcher = _compile(function, fastmath=_REGROUP)
    with suppress(RuntimeError):  # no writable cache folder: compile in every process
        dispatcher._cache = CheckedCache(function)
    return dispatcher


def leaf(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel. Python cannot call it, which saves most of the time to compile it."""
    return _compile(function, fastmath=_REGROUP, no_cpython_wrapper=True)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a scalar function for vectorised loops. Its operations keep their order."""
    return _compile(function, fastmath={"contract"})


def _interleave(count: int) -> Any:
    """Make a hint that, as the last statement of a loop, asks for work on `count` vectors at once.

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
