"""Numba's cache may be damaged, or fail to be written."""

import errno
import runpy
from pathlib import Path

import numba
import pytest

SOURCE = "from montecarlo.kernels.compiler import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"


@pytest.fixture
def cache_hits(tmp_path, monkeypatch):
    """Defines and runs a kernel anew, as a fresh process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "own.py").write_text(SOURCE)

    def run():
        twice = runpy.run_path(str(tmp_path / "own.py"), run_name="__main__")["twice"]
        assert twice(21) == 42
        return twice.stats.cache_hits.total()

    return run


def one_bit_changed(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda x: x[:-100], one_bit_changed])
def test_a_damaged_entry_is_compiled_and_cached_again(tmp_path, cache_hits, damage):
    assert (cache_hits(), cache_hits()) == (0, 1)
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert (cache_hits(), cache_hits()) == (0, 1)


def test_a_quota_only_costs_the_cache(cache_hits, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EFBIG, "File too large")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert (cache_hits(), cache_hits()) == (0, 0)
