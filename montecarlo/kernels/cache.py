"""Numba's cache on disk is made harmless: what cannot be read is compiled again, and a failed write is let go."""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys

from theory.plumbing.progress import say_once


def _checksum(payload: bytes) -> bytes:
    return hashlib.sha256(numba.__version__.encode() + payload).digest()


class CheckedCache(caching.FunctionCache):
    """Each entry is one file, named after all that it was compiled from and for, so that it needs no index.

    Damaged or half-written machine code would crash or compute wrongly, so the file begins with a checksum.
    """

    def _file(self, signature: object, codegen: object) -> Path:
        key = _checksum(repr(self._index_key(signature, codegen)).encode()).hex()
        return Path(self.cache_path, f"{self._impl.filename_base}.{key[:16]}.nbc")

    def load_overload(self, signature: object, context: Any) -> object:
        """Load machine code with only the runtime. Numba's own method first imports all that it could compile."""
        rtsys.initialize(context)
        with suppress(OSError):
            stored = self._file(signature, context.codegen()).read_bytes()
            if stored[:32] == _checksum(payload := stored[32:]):
                return self._impl.rebuild(context, pickle.loads(payload))
        say_once("Compiling the simulator for this machine, which takes a moment the first time.")
        return None

    def save_overload(self, signature: object, compiled: Any) -> None:
        payload = serialize.dumps(self._impl.reduce(compiled))
        with suppress(OSError):  # a full disk, a quota, or a folder that is no longer writable
            self._file(signature, compiled.codegen).write_bytes(_checksum(payload) + payload)
