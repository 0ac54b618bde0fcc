"""Numba's cache on disk is made harmless: what cannot be read is compiled again, and a failed write is let go."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys

from theory.plumbing.progress import say_once


def _checksum(payload: bytes) -> bytes:
    return hashlib.sha256(numba.__version__.encode() + payload).digest()


class _CheckedFiles(caching.IndexDataCacheFile):
    """Damaged machine code would crash or compute wrongly, so each entry has a checksum.

    It holds its key too: after a failed write, the index can point at another signature's file.
    """

    def save(self, key: object, data: object) -> None:
        payload = serialize.dumps((key, data))
        super().save(key, (_checksum(payload), payload))

    def load(self, key: object) -> object:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            checksum, payload = super().load(key)
            if checksum == _checksum(payload):
                stored_key, data = pickle.loads(payload)
                return data if stored_key == key else None
        return None

    def _load_index(self) -> dict[object, str]:
        with suppress(Exception):
            index = super()._load_index()
            own_names = {self._data_name(number + 1) for number in range(len(index))}
            return index if set(index.values()) == own_names else {}
        return {}


class CheckedCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(
            self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def load_overload(self, signature: object, context: object) -> object:
        """Load machine code with only the runtime. Numba's own method first imports all that it could compile."""
        rtsys.initialize(context)
        found = self._load_overload(signature, context)
        if found is None:
            say_once("Compiling the simulator for this machine, which takes a moment the first time.")
        return found

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # a full disk, a quota, or a folder that is no longer writable
            super().save_overload(signature, compiled)
