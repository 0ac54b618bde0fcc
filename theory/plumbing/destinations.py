"""One rule says whether a path may be written. Every command asks `permit` before it does any work.

- Nothing replaces an input of the run, and no output replaces a store, a checkpoint, a result or a manuscript.
- Apart from that, a file that the user named is replaced.
- A file whose name we chose is replaced only if it still holds what we wrote there. To tell, a hidden file in each
  folder lists the checksums of what we wrote, as `sha256sum` prints them. It moves with the folder.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing.files import descriptor, failing_as, is_stream, replacing

_WRITTEN = ".iclverify-written"
_LOOKED_AT = 2**22  # bytes
# By their content, so that a link, another name or a damaged end hides none.
_KEPT = {
    "a sweep store or another database": rb"\ASQLite format 3\0",
    "a checkpoint": rb"(?s)\APK\x03\x04.*iclverify checkpoint",
    "a training result": rb'\A\s*\{\s*"iclverify result"',
    "a LaTeX manuscript": rb"(?<!\\)\\(documentclass|begin\{(document|abstract|theorem|lemma|proof)\}|part|chapter"
    rb"|(sub)*(section|paragraph)|input|include|(re)?newcommand)(?![A-Za-z])",
    "a Markdown document": rb"\A(\xef\xbb\xbf)?\s*##? \w",  # ours open with no such heading
}
_TEXTS = {".tex": "latex", ".md": "markdown", ".markdown": "markdown", ".csv": "csv", ".json": "json"}
_OTHERS = (
    r"\.(pdf|svg|png|jpe?g|eps|html?|xml|toml|ya?ml|tsv|jsonl|xlsx?|ods|docx?|parquet|feather|h5|np[yz]|pkl|pt"
    r"|db|sqlite3?|gz|bz2|xz|zip|py|ipynb)"
)


def is_folder(given: str | os.PathLike[str]) -> bool:
    """Tell whether a path is a folder, or is written as one. `Path` drops a final slash, so give the user's text."""
    return os.path.basename(given) in ("", ".", "..") or os.path.isdir(os.path.expanduser(given))


def file_path(name: str, given: str | os.PathLike[str]) -> Path:
    """Read the argument or flag `name`, which has to name a file."""
    path = values.path(name, given)
    if is_folder(given):
        raise BadInput(f"{os.fspath(given)} is a folder; give the name of a file")
    return path


def text_format(path: Path | None, asked: str | None, default: str) -> str:
    """Return the format that was asked for, or that the file's name says. The two may not disagree."""
    suffix = path.suffix.lower() if path else ""
    if re.fullmatch(_OTHERS, suffix):
        raise BadInput(f"cannot write a table as {suffix}; name a file that ends in .tex, .md, .csv or .json")
    if asked is not None and _TEXTS.get(suffix, asked) != asked:
        raise BadInput(f"the format is {asked}, but the file is {path}; change one of them")
    return asked or _TEXTS.get(suffix, default)


def _require_writable(path: Path) -> None:
    """Let the system itself object, in a trial that leaves nothing behind."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise BadInput(f"{path} is a folder, where a file is to be written; move it, or choose another name")
    if os.path.lexists(target) and not os.access(target, os.W_OK):
        target.open("r+b").close()
    folder = next(filter(os.path.lexists, target.parents))
    with tempfile.TemporaryDirectory(prefix=".iclverify-", dir=folder) as trial:
        Path(trial, target.relative_to(folder)).mkdir(parents=True)


def check_state_file(path: Path, kind: str, *, writing: bool = True) -> None:
    """Check the path of a store or a checkpoint. Whether an existing file is one is for its reader to say."""
    with failing_as("write", path):
        if is_stream(path):
            raise BadInput(f"{path} is no ordinary file, so it cannot be a {kind}; choose another file")
        if writing or not path.is_file():
            _require_writable(path)


def _clash(path: Path, other: Path) -> bool:
    """Two paths clash if they are one file, or if one is where the other needs a folder. Neither has to exist."""
    if path.is_file() and other.is_file():
        return path.samefile(other)
    first, second = Path(os.path.realpath(path)), Path(os.path.realpath(other))
    return not is_stream(path) and (first.is_relative_to(second) or second.is_relative_to(first))


def _start(path: Path) -> bytes:
    """Return how a file begins, or nothing if there is none to read."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(_LOOKED_AT)


def _entry(path: Path, data: bytes) -> bytes:
    return f"{hashlib.sha256(data).hexdigest()}  {quote(os.fsencode(path.name))}".encode()


def _is_listed(path: Path, data: bytes) -> bool:
    listed = path.with_name(_WRITTEN)
    return listed.is_file() and _entry(path, data) in listed.read_bytes()


def _is_ours(path: Path) -> bool:
    return path.is_file() and not is_stream(path) and _is_listed(path, path.read_bytes())


@dataclass(frozen=True)
class Permit:
    """A command writes files only through a permit, which it asks for before it does any work."""

    named: list[Path]
    unnamed: list[Path]
    inputs: list[Path]

    def _check(self, path: Path) -> None:
        with failing_as("write", path):
            if source := next((x for x in self.inputs if _clash(path, x)), None):
                raise BadInput(f"the output {path} would overwrite an input, {source}; choose another file")
            if path in self.named:
                if kind := next((kind for kind, mark in _KEPT.items() if re.search(mark, _start(path))), None):
                    raise BadInput(f"{path} is {kind}, which no output replaces; choose another file")
                if (number := descriptor(path)) is not None:
                    os.write(number, b"")  # fails unless it is open for writing
                if is_stream(path):
                    return
            _require_writable(path)
            if self.unnamed:
                _require_writable(path.with_name(_WRITTEN))
            if path in self.unnamed and os.path.lexists(path) and not _is_ours(path):
                raise BadInput(
                    f"this would replace {path}, which has changed since iclverify wrote it, or of which there is "
                    "no record; move it away, or choose another output"
                )

    def write(self, path: Path, content: str | bytes) -> None:
        """Write a file whole or not at all. The rule is applied again, as the work may have taken hours."""
        assert path in self.named + self.unnamed, f"no permit was asked for {path}"
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        self._check(path)
        is_new = self.unnamed and not is_stream(path) and not _is_listed(path, data)
        with replacing(path) as file:
            file.write(data)
            if is_new:  # before the file is in place, so that a crash leaves none of ours unlisted
                with path.with_name(_WRITTEN).open("ab") as listed:  # commands may share a folder at the same time
                    listed.write(_entry(path, data) + b"\n")


def permit(*, named: Iterable[Path] = (), unnamed: Iterable[Path] = (), inputs: Iterable[Path | None] = ()) -> Permit:
    """Refuse now what could not be written later. This changes nothing on the disk.

    `named` are the files whose whole name the user gave, and `unnamed` all others that the command writes. `inputs`
    are the files that it reads, its store among them.
    """
    sources = list(filter(None, inputs))
    journals = [Path(f"{os.path.realpath(x)}-journal") for x in sources]  # SQLite would delete an output of that name
    leave = Permit(list(named), list(unnamed), sources + journals)
    for path in leave.named + leave.unnamed:
        leave._check(path)
    return leave
