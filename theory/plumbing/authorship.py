"""Tell whether a file holds what we wrote there.

A hidden file in each folder lists the checksums of what we wrote, as `sha256sum` prints them. It moves with the folder.
"""

import hashlib
from pathlib import Path
from urllib.parse import quote

LIST = ".iclverify-written"


def _lines(path: Path) -> list[bytes]:
    listed = path.with_name(LIST)
    return listed.read_bytes().splitlines() if listed.is_file() else []


def _line(path: Path, checksum: str = "") -> bytes:
    return f"{checksum}  {quote(path.name, errors='surrogateescape')}".encode()


def note(path: Path, data: bytes) -> None:
    """Append one line to the list, so that commands may share a folder at the same time."""
    line = _line(path, hashlib.sha256(data).hexdigest())
    if line not in _lines(path):
        with path.with_name(LIST).open("ab") as file:
            file.write(line + b"\n")


def is_listed(path: Path) -> bool:
    """Tell whether we wrote a file of this name here, whatever it holds now."""
    return any(line.endswith(_line(path)) for line in _lines(path))


def is_ours(path: Path) -> bool:
    if not (path.is_file() and is_listed(path)):
        return False
    with path.open("rb") as file:
        wanted = _line(path, hashlib.file_digest(file, "sha256").hexdigest())
    return any(line.endswith(wanted) for line in _lines(path))  # a full disk may have cut the line before it
