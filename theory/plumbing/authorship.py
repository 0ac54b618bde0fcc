"""Whether a file holds what we wrote there.

A hidden file in each folder lists the checksums of what we wrote, as `sha256sum` prints them. It moves with the folder.
The first release kept no list, so its files are known by their look and their times.
"""

import hashlib
import re
from itertools import count
from pathlib import Path
from urllib.parse import quote

LIST = ".iclverify-written"
_OLD = "iclverify-old"

# One column wide, and undated, which Matplotlib's files are not by default.
_PICTURES = {
    ".pdf": rb"(?s)(?!.*/CreationDate)(?=.*/MediaBox \[ 0 0 244\.8 ).*Matplotlib",
    ".svg": rb'(?s)(?!.*<dc:date>)(?=.* width="244\.8pt").*Matplotlib',
    ".png": rb"(?s).{12}IHDR\0\0\x03\xfc.{,100}Matplotlib",
}
_PAGE = rb"(?s).*<title>iclverify report</title>.*Made by iclverify"
_RESULT = rb'\{\n "iclverify result": 1,'
_MOMENT = 0.25  # seconds, between two files that were written in one go
_LARGEST = 2**26  # bytes; the first release wrote nothing near it


def _lines(path: Path) -> list[bytes]:
    listed = path.with_name(LIST)
    return listed.read_bytes().splitlines() if listed.is_file() else []


def _line(path: Path, checksum: str = "") -> bytes:
    return f"{checksum}  {quote(path.name, errors='surrogateescape')}".encode()


def note(path: Path, data: bytes) -> None:
    """One appended line, so that commands may share a folder at the same time."""
    line = _line(path, hashlib.sha256(data).hexdigest())
    if line not in _lines(path):
        with path.with_name(LIST).open("ab") as file:
            file.write(line + b"\n")


def is_listed(path: Path) -> bool:
    """We wrote a file of this name here, whatever it holds now."""
    return any(line.endswith(_line(path)) for line in _lines(path))


def is_ours(path: Path) -> bool:
    if not (path.is_file() and is_listed(path)):
        return False
    with path.open("rb") as file:
        wanted = _line(path, hashlib.file_digest(file, "sha256").hexdigest())
    return any(line.endswith(wanted) for line in _lines(path))  # a full disk may have cut the line before it


def _matches(path: Path, pattern: bytes) -> bool:
    return path.is_file() and path.stat().st_size < _LARGEST and re.match(pattern, path.read_bytes()) is not None


def _later(path: Path, other: Path) -> bool:
    return path.stat().st_mtime > other.stat().st_mtime + _MOMENT


def looks_like_first_release(path: Path) -> bool:
    """A figure, its data, a part of a report or a training result, with no sign of a later edit."""
    if is_listed(path) or not path.is_file():
        return False
    page = path.parent.parent / "index.html"
    if _matches(page, _PAGE + b'.*href="' + re.escape(quote(bytes(Path(*path.parts[-2:])))).encode() + b'"'):
        return not _later(path, page)
    if path.suffix in _PICTURES:
        data = path.with_suffix(".csv")
        return data.is_file() and _matches(path, _PICTURES[path.suffix]) and not _later(path, data)
    if path.suffix == ".csv":
        pictures = [path.with_suffix(x) for x, pattern in _PICTURES.items() if _matches(path.with_suffix(x), pattern)]
        return any(not _later(path, x) and not _later(x, path) for x in pictures)
    # Each of these was written just before, or just after, the other file.
    for pattern, other in ((_PAGE, path.parent / "tables" / "claims.tex"), (_RESULT, path.with_suffix(".pdf"))):
        if _matches(path, pattern):
            return other.is_file() and not _later(path, other)
    return False


def keep_copy(path: Path) -> Path:
    """Looks can deceive, so a file that is known only by them is copied before it is replaced."""
    folder = path.with_name(_OLD)
    folder.mkdir(exist_ok=True)
    names = (folder / (f"{k}-{path.name}" if k else path.name) for k in count())
    copy = next(name for name in names if not name.exists())
    with copy.open("xb") as file:
        copy.chmod(path.stat().st_mode)
        file.write(path.read_bytes())
    return copy
