"""Finished points of sweeps, in one SQLite file.

SQLite notices damage to its own structure, but not to the text in a row, so each row has a checksum. These are in a
table of their own, which stores of the first release lack.
"""

import hashlib
import json
import os
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from montecarlo.estimate import Estimate, RiskEstimate
from theory.models.description import package_version
from theory.models.errors import BadInput
from theory.plumbing.destinations import check_state_file, file_path

FORMAT = 1
_APPLICATION = int.from_bytes(b"iclv")
_WAIT = 30.0  # seconds, for another process's commit
_SCHEMA = """CREATE TABLE points (
    key TEXT PRIMARY KEY, model TEXT NOT NULL, task TEXT NOT NULL, seed TEXT NOT NULL,
    prompts INTEGER NOT NULL, method TEXT NOT NULL, version TEXT NOT NULL, estimate TEXT NOT NULL)"""
_CHECKSUMS = "CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, sha256 TEXT NOT NULL)"
_PAGE = 512  # bytes; every size of page is a multiple
_LOCK_ERRORS = ("IOERR_LOCK", "IOERR_RDLOCK", "IOERR_UNLOCK", "IOERR_CHECKRESERVEDLOCK", "PERM", "PROTOCOL")
_NO_LOCKS = "its file system has no working locks; put the store on a local disk"


def _checksum(key: str, text: bytes) -> str:
    return hashlib.sha256(key.encode() + text).hexdigest()


def _is_well_formed(text: bytes, prompts: int, method: bytes) -> bool:
    """All that can be asked of a row without a checksum: it is what `put` could have written."""
    try:
        found = json.loads(text)
        return (
            json.dumps(found).encode() == text
            and any(set(found) == {x.name for x in fields(kind)} for kind in (Estimate, RiskEstimate))
            and (found["prompts"], str(found["method"]).encode()) == (prompts, method)
            and not (found["mean"] < 0 or found["stderr"] < 0)
            and isinstance(found["reliable"], bool)
        )
    except (ValueError, TypeError):
        return False


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path | None) -> None:
        self._connection, self._path = connection, path
        self._version = package_version()
        self._warned = False
        self._may_write = path is None

    def _stored_checksum(self, key: str) -> bytes | None:
        if not self._connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'checksums'").fetchone():
            return None
        row = self._connection.execute("SELECT sha256 FROM checksums WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def _row(self, key: str) -> tuple[bytes, int, bytes] | None:
        query = "SELECT CAST(estimate AS BLOB), prompts, method FROM points WHERE key = ?"
        return self._connection.execute(query, (key,)).fetchone()

    def _sound_text(self, key: str) -> bytes | None:
        if not (row := self._row(key)):
            return None
        wanted = self._stored_checksum(key)
        is_sound = _is_well_formed(*row) if wanted is None else wanted == _checksum(key, row[0] or b"").encode()
        return row[0] if is_sound else None

    def get(self, *keys: str) -> dict[str, Any] | None:
        """A point, under the first of its keys that has it. A damaged point counts as missing."""
        if text := next(filter(None, map(self._sound_text, keys)), None):
            return json.loads(text)
        if not self._warned and any(self._row(key) and not self._sound_text(key) for key in keys):
            warnings.warn(f"the store {self._path} has damaged points, which are computed again", stacklevel=1)
            self._warned = True
        if self._path and not self._may_write:  # say so before the point's work, not after it
            check_state_file(self._path, "store")
            self._may_write = True
        return None

    def put(self, key: str, model: Any, task: Any, seed: int, estimate: dict[str, Any]) -> None:
        """Committed at once. Another process may have stored the same point, with the same bits."""
        text = json.dumps(estimate)
        row = (key, json.dumps(model), json.dumps(task), str(seed), estimate["prompts"], estimate["method"])
        execute = self._connection.execute
        execute("BEGIN IMMEDIATE")
        if self._sound_text(key) is None:
            execute(_CHECKSUMS)
            execute("INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, self._version, text))
            execute("INSERT OR REPLACE INTO checksums VALUES (?, ?)", (key, _checksum(key, text.encode())))
        execute("COMMIT")


def _damaged(path: Path) -> BadInput:
    return BadInput(f"{path} is damaged or is not a sweep store, and was left as it is; choose another file")


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    def header() -> list[int]:
        names = ("application_id", "user_version", "schema_version")
        return list(connection.execute(f"SELECT * FROM {', '.join(f'pragma_{x}' for x in names)}").fetchone())

    connection.execute("BEGIN")
    is_new = header() == [0, 0, 0]
    if path.is_absolute() and path.stat().st_size % _PAGE:  # SQLite would fill a page that is cut short with zeros
        raise _damaged(path)
    connection.execute("COMMIT")
    if is_new:
        connection.execute("BEGIN IMMEDIATE")
        if header() == [0, 0, 0]:  # still so, now that no other process can write
            connection.execute(_SCHEMA)
            connection.execute(f"PRAGMA application_id = {_APPLICATION}")
            connection.execute(f"PRAGMA user_version = {FORMAT}")
        connection.execute("COMMIT")
    application, version, _ = header()
    if application != _APPLICATION:
        raise BadInput(f"{path} is another program's database, not a sweep store; choose another file")
    if version != FORMAT:
        raise BadInput(f"{path} has store format {version}, and this version reads {FORMAT}; upgrade")
    if connection.execute("PRAGMA integrity_check(1)").fetchone() != (b"ok",):
        raise _damaged(path)


def _explained(error: sqlite3.Error, path: Path) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):  # the last: a column is lost
        return _damaged(path)
    causes = {
        sqlite3.SQLITE_FULL: "the disk is full",
        sqlite3.SQLITE_IOERR: "the disk is full or failing",
        sqlite3.SQLITE_BUSY: f"another process keeps it locked, or {_NO_LOCKS}",  # SQLite reports ENOLCK so too
        sqlite3.SQLITE_READONLY: "it is read-only",
        sqlite3.SQLITE_CANTOPEN: "it cannot be opened as a file",
    }
    unlocked = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_") in _LOCK_ERRORS
    cause = _NO_LOCKS if unlocked else causes.get(code, error)
    return OSError(f"cannot use the store {path}: {cause}. Points stored so far are kept")


@contextmanager
def opened(file: str | os.PathLike[str] | None) -> Iterator[Store]:
    """Without a file, the store lasts as long as the block."""
    path = Path(":memory:") if file is None else file_path("store", file).absolute()
    if file is not None:
        check_state_file(path, "store", writing=False)
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT, isolation_level=None)) as connection:
            connection.text_factory = bytes  # damaged text may be no UTF-8
            try:
                _prepare(connection, path)
            except UnicodeDecodeError:  # SQLite's message quotes the damaged schema
                raise _damaged(path) from None
            yield Store(connection, None if file is None else path)
    except sqlite3.Error as error:
        raise _explained(error, path) from None
