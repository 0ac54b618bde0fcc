"""Finished points of sweeps, in one SQLite file."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from theory.models import values
from theory.models.description import package_version
from theory.models.errors import BadInput

FORMAT = 1
_APPLICATION = int.from_bytes(b"iclv")
_WAIT = 30.0  # seconds, for another process's commit
_SCHEMA = """CREATE TABLE points (
    key TEXT PRIMARY KEY, model TEXT NOT NULL, task TEXT NOT NULL, seed TEXT NOT NULL,
    prompts INTEGER NOT NULL, method TEXT NOT NULL, version TEXT NOT NULL, estimate TEXT NOT NULL)"""


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._version = package_version()

    def get(self, key: str) -> dict[str, Any] | None:
        row = self._connection.execute("SELECT estimate FROM points WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, key: str, model: Any, task: Any, seed: int, estimate: dict[str, Any]) -> None:
        """Committed at once. Another process may have stored the same point, with the same bits."""
        described = (
            key,
            json.dumps(model),
            json.dumps(task),
            str(seed),
            estimate["prompts"],
            estimate["method"],
        )
        row = (*described, self._version, json.dumps(estimate))
        self._connection.execute("INSERT OR IGNORE INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    def header() -> list[int]:
        names = ("application_id", "user_version", "schema_version")
        return list(connection.execute(f"SELECT * FROM {', '.join(f'pragma_{x}' for x in names)}").fetchone())

    if header() == [0, 0, 0]:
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


def _explained(error: sqlite3.Error, path: Path) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
        return BadInput(f"{path} is damaged or is not a sweep store, and was left as it is; choose another file")
    causes = {
        sqlite3.SQLITE_FULL: "the disk is full",
        sqlite3.SQLITE_IOERR: "the disk is full or failing",
        sqlite3.SQLITE_BUSY: "another process keeps it locked",
        sqlite3.SQLITE_READONLY: "it is read-only",
        sqlite3.SQLITE_CANTOPEN: "it cannot be opened as a file",
    }
    return OSError(f"cannot use the store {path}: {causes.get(code, error)}. Points stored so far are kept")


@contextmanager
def opened(file: str | os.PathLike[str] | None) -> Iterator[Store]:
    """Without a file, the store lasts as long as the block."""
    path = Path(":memory:") if file is None else values.path("store", file).absolute()
    if file is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file() and path.stat().st_size == 1:  # SQLite takes a one-byte file for an empty one
            raise BadInput(f"{path} is not a sweep store, and was left as it is; choose another file")
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT, isolation_level=None)) as connection:
            _prepare(connection, path)
            yield Store(connection)
    except sqlite3.Error as error:
        raise _explained(error, path) from None
