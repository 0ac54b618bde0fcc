"""Finished points of sweeps are kept in one SQLite file.

SQLite notices damage to its own structure, but not to the text in a row, so each row has a checksum. Format 1
allowed rows without one, and is migrated when it is opened.
"""

import hashlib
import json
import os
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from montecarlo.estimate import Estimate, RiskEstimate
from theory.models.description import package_version
from theory.models.errors import BadInput
from theory.plumbing.destinations import check_state_file, file_path

FORMAT = 2
_APPLICATION = int.from_bytes(b"iclv")
_WAIT = 30.0  # seconds, for another process's commit
_POINTS = """CREATE TABLE IF NOT EXISTS points (
    key TEXT PRIMARY KEY, model TEXT NOT NULL, task TEXT NOT NULL, seed TEXT NOT NULL,
    prompts INTEGER NOT NULL, method TEXT NOT NULL, version TEXT NOT NULL, estimate TEXT NOT NULL)"""
_CHECKSUMS = "CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, sha256 TEXT NOT NULL)"
_HEADER = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version"
_PAGE = 512  # bytes; every size of page is a multiple
_DAMAGE = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR)  # the last: a column is lost


def _checksum(key: bytes, text: bytes) -> str:
    return hashlib.sha256(key + text).hexdigest()


def _is_well_formed(text: bytes) -> bool:
    """Tell whether a row holds an estimate, which is all that can be asked of one without a checksum."""
    try:
        found = json.loads(text)
        estimate = (RiskEstimate if "median" in found else Estimate)(**found)
        return estimate.mean >= 0 and estimate.stderr >= 0 and json.dumps(found).encode() == text
    except (ValueError, TypeError):
        return False


def _migrate(connection: sqlite3.Connection) -> None:
    """Turn an empty database, or a store of format 1, into one of today's format. Two processes may both do so."""
    connection.execute("BEGIN IMMEDIATE")
    for statement in (
        _POINTS,
        _CHECKSUMS,
        f"PRAGMA application_id = {_APPLICATION}",
        f"PRAGMA user_version = {FORMAT}",
    ):
        connection.execute(statement)
    rows = connection.execute("SELECT key, CAST(estimate AS BLOB) FROM points")
    sums = [(key, _checksum(key, text)) for key, text in rows if _is_well_formed(text)]
    connection.executemany("INSERT OR IGNORE INTO checksums VALUES (CAST(? AS TEXT), ?)", sums)
    connection.execute("COMMIT")


@dataclass(frozen=True)
class Store:
    connection: sqlite3.Connection
    path: Path

    def get(self, key: str) -> dict[str, Any] | None:
        """Look a point up. A damaged point counts as missing."""
        query = "SELECT CAST(estimate AS BLOB), sha256 FROM points LEFT JOIN checksums USING (key) WHERE key = ?"
        row = self.connection.execute(query, (key,)).fetchone()
        if row and row[1] == _checksum(key.encode(), row[0] or b"").encode():
            return json.loads(row[0])
        if row:
            warnings.warn(f"the store {self.path} has damaged points, which are computed again", stacklevel=1)
        return None

    def put(self, key: str, model: Any, task: Any, seed: int, estimate: dict[str, Any]) -> None:
        """Commit a point at once. Another process may have stored the same point, with the same bits."""
        text = json.dumps(estimate)
        row = (key, json.dumps(model), json.dumps(task), str(seed), estimate["prompts"], estimate["method"])
        execute = self.connection.execute
        execute("BEGIN IMMEDIATE")
        execute("INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, package_version(), text))
        execute("INSERT OR REPLACE INTO checksums VALUES (?, ?)", (key, _checksum(key.encode(), text.encode())))
        execute("COMMIT")


def _damaged(path: Path) -> BadInput:
    return BadInput(f"{path} is damaged or is not a sweep store, and was left as it is; choose another file")


def _checked_format(connection: sqlite3.Connection, path: Path) -> int:
    """Refuse a file that is no sound store, and give its format otherwise. That of an empty file is 0."""
    connection.execute("BEGIN")
    application, version, _ = header = connection.execute(_HEADER).fetchone()
    if path.stat().st_size % _PAGE:  # SQLite would fill a page that is cut short with zeros
        raise _damaged(path)
    if any(header) and application != _APPLICATION:
        raise BadInput(f"{path} is another program's database, not a sweep store; choose another file")
    if version > FORMAT:
        raise BadInput(f"{path} has store format {version}, and this version reads up to {FORMAT}; upgrade")
    if connection.execute("PRAGMA integrity_check(1)").fetchone() != (b"ok",):
        raise _damaged(path)
    connection.execute("COMMIT")
    return version


@contextmanager
def opened(file: str | os.PathLike[str]) -> Iterator[Store]:
    path = file_path("store", file).absolute()
    check_state_file(path, "store", writing=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT, isolation_level=None)) as connection:
            connection.text_factory = bytes  # damaged text may be no UTF-8
            if _checked_format(connection, path) < FORMAT:
                if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
                    connection.deserialize(connection.serialize())  # a copy in memory takes its place
                _migrate(connection)
            yield Store(connection, path)
    except UnicodeDecodeError:  # SQLite's message quotes the damaged schema
        raise _damaged(path) from None
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            raise _damaged(path) from None
        raise OSError(
            f"cannot use the store {path}: {error}. It needs a local disk with room; points stored so far are kept"
        ) from None
