import os
import shutil
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from montecarlo import store as stores
from montecarlo import sweep
from tests.support import ROOT
from theory import BadInput, Task, single_head
from theory.symbols import D, v

OLD = ROOT / "tests" / "formats" / "store-1.sqlite"


def run(store):
    return sweep(single_head(v), Task(5, D), {"D": [10, 20], "v": [2, 2.5, 3]}, prompts=2000, store=store, threads=1)


@pytest.fixture(params=["old", "new"])
def path(request, tmp_path):
    if request.param == "old":
        shutil.copy(OLD, tmp_path / "store")
    run(tmp_path / "store")
    return tmp_path / "store"


def change_a_digit(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE points SET estimate = replace(estimate, '0.7497', '0.7597')")


def test_an_old_store_is_migrated_once_and_has_checksums_from_then_on(tmp_path):
    path = Path(shutil.copy(OLD, tmp_path / "store"))
    table, migrated = run(path), path.read_bytes()
    assert table["mean"][0] == 0.7497950953085692
    pd.testing.assert_frame_equal(run(path), table, check_exact=True)
    assert path.read_bytes() == migrated
    change_a_digit(path)
    with pytest.warns(UserWarning, match="damaged"):
        assert run(path)["mean"][0] == run(None)["mean"][0]


def test_migration_keeps_the_checksums_that_a_store_of_format_1_has(tmp_path):
    run(path := shutil.copy(OLD, tmp_path / "store"))
    change_a_digit(path)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("DELETE FROM checksums WHERE rowid > 1")
        connection.execute("PRAGMA user_version = 1")
    with pytest.warns(UserWarning, match="damaged"):
        assert run(path)["mean"][:2].tolist() == [run(None)["mean"][0], 0.8238908343467607]


def test_an_old_store_that_is_read_only_opens_whole(tmp_path, monkeypatch):
    path = Path(shutil.copy(OLD, tmp_path / "store"))
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
    assert run(path)["mean"][0] == 0.7497950953085692
    assert path.read_bytes() == OLD.read_bytes()


@pytest.mark.parametrize("end", [-1, -100, -512, -4096, 100, 1])
def test_a_store_that_is_cut_short_is_refused_untouched(path, end):
    data = path.read_bytes()[:end]
    path.write_bytes(data)
    with pytest.raises(BadInput, match="damaged"):
        run(path)
    assert path.read_bytes() == data


@pytest.mark.parametrize("text", ["''", "'{}'", "'null'", "x'ff00'", "replace(estimate, 'stderr', 'stdarr')"])
def test_a_damaged_point_is_computed_again(path, text):
    wanted = run(path)
    wanted.iloc[1] = run(None).iloc[1]  # an old store's point comes back from today's generator
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"UPDATE points SET estimate = {text} WHERE rowid = 2")
    with pytest.warns(UserWarning, match="damaged"):
        pd.testing.assert_frame_equal(run(path), wanted, rtol=1e-5)
    with warnings.catch_warnings(action="error"):
        run(path)


@pytest.mark.slow
def test_no_changed_byte_of_a_new_store_changes_a_result(tmp_path):
    path = tmp_path / "store"
    run(path)
    data = path.read_bytes()
    with closing(sqlite3.connect(path)) as connection, stores.opened(path) as store:
        wanted = {key: store.get(key) for (key,) in connection.execute("SELECT key FROM points").fetchall()}
    noticed = 0
    for at in [k for k, byte in enumerate(data) if byte][::7]:
        path.write_bytes(data[:at] + bytes([data[at] ^ (1 << at % 8)]) + data[at + 1 :])
        try:
            with warnings.catch_warnings(action="ignore"), stores.opened(path) as store:
                found = {key: store.get(key) for key in wanted}
        except BadInput:
            continue
        assert all(found[key] in (None, wanted[key]) for key in wanted)
        noticed += None in found.values()
    assert noticed > 50


@pytest.mark.parametrize("name", ["SQLITE_IOERR_LOCK", "SQLITE_IOERR_RDLOCK", "SQLITE_BUSY"])
def test_a_file_system_without_locks_asks_for_a_local_disk(tmp_path, monkeypatch, name):
    def fail(*_):
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorname, error.sqlite_errorcode = name, getattr(sqlite3, name)
        raise error

    monkeypatch.setattr(stores, "_checked_format", fail)
    with pytest.raises(OSError, match="local disk"):
        run(tmp_path / "store")


@pytest.mark.parametrize(("name", "cause"), [("new/", "folder"), ("/dev/null", "no ordinary file"), ("a\0b", "path")])
def test_what_cannot_be_a_store(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=cause):
        run(name)
