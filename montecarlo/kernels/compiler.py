"""Kernels are compiled by Numba. Each use of Numba's private parts has a test in tests/montecarlo/test_compiler.py."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from montecarlo.kernels.cache import CheckedCache
from theory.models.errors import BadInput

# Numba's cache misses edits to a callee in another file, so every kernel's name carries this.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:10]


def _refuse(*_arguments: object) -> None:
    raise BadInput("simulation needs compiled kernels, but NUMBA_DISABLE_JIT is set; unset it")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile serial code that allocates nothing and releases the GIL, and cache it on disk.

    Ordinary threads, unlike `prange`, survive `fork` and Dask.
    """
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _refuse  # Python cannot run the vectorised steps
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(  # type: ignore[call-overload]
        function,
        nogil=True,
        error_model="numpy",
        # Sums may be regrouped into vector lanes, but NaN and infinity keep their meaning.
        fastmath={"contract", "reassoc", "nsz"},
        no_cfunc_wrapper=True,
        no_rewrites=True,
        _nrt=False,
    )
    with suppress(RuntimeError):  # no writable cache folder: compile in every process
        dispatcher._cache = CheckedCache(function)
    return dispatcher


inline = numba.njit(inline="always")  # a part of a kernel that is not compiled on its own
