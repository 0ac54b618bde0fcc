"""The one rule for whether a path may be written. Every command asks `permit` before it does any work.

- Nothing replaces an input of the run, and no output replaces a store, a checkpoint or a training result.
- Apart from that, a file that the user named is replaced.
- A file whose name we chose is replaced only if it still holds what we wrote there.
"""

import errno
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import authorship
from theory.plumbing.files import descriptor, failing_as, is_stream, replacing
from theory.plumbing.text import printable

_LONGEST_NAME = 255  # bytes
_RESULT = "a training result"
# By their first bytes, so that a link, another name or a damaged end hides none.
_STORED = {
    "a sweep store or another database": rb"SQLite format 3\0",
    "a checkpoint": rb"(?s)PK\x03\x04.*iclverify checkpoint",
    _RESULT: rb'\s*\{\s*"iclverify result"',
}
_TEXTS = {".tex": "latex", ".md": "markdown", ".markdown": "markdown", ".csv": "csv", ".json": "json"}
_OTHERS = r"\.(pdf|svg|png|jpe?g|eps|html?|xml|toml|ya?ml|tsv|jsonl|xlsx?|ods|docx?|parquet|feather|h5|np[yz]|pkl|pt"
_OTHERS += r"|db|sqlite3?|gz|bz2|xz|zip|py|ipynb)"


def is_folder(given: str | os.PathLike[str]) -> bool:
    """It is one, or is written as one. `Path` drops a final slash, so this takes the user's own text."""
    return os.path.basename(given) in ("", ".", "..") or os.path.isdir(os.path.expanduser(given))


def file_path(name: str, given: str | os.PathLike[str]) -> Path:
    """The argument or flag `name`, which has to name a file."""
    path = values.path(name, given)
    if is_folder(given):
        raise BadInput(f"{os.fspath(given)} is a folder; give the name of a file")
    return path


def text_format(path: Path | None, asked: str | None, default: str) -> str:
    """A table's format: the one that was asked for, or that the file's name says. The two may not disagree."""
    suffix = path.suffix.lower() if path else ""
    if re.fullmatch(_OTHERS, suffix):
        raise BadInput(f"cannot write a table as {suffix}; name a file that ends in .tex, .md, .csv or .json")
    if asked is not None and _TEXTS.get(suffix, asked) != asked:
        raise BadInput(f"the format is {asked}, but the file is {path}; change one of them")
    return asked or _TEXTS.get(suffix, default)


def _fail(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def _require_writable(path: Path) -> None:
    target = Path(os.path.realpath(path))
    if any(len(os.fsencode(part)) > _LONGEST_NAME for part in target.parts):
        raise _fail(errno.ENAMETOOLONG)
    if target.is_symlink():
        raise _fail(errno.ELOOP)
    if target.is_dir():
        raise BadInput(f"{path} is a folder, where a file is to be written; move it, or choose another name")
    if target.exists() and not os.access(target, os.W_OK):
        raise _fail(errno.EACCES)
    tempfile.TemporaryFile(dir=next(x for x in target.parents if os.path.lexists(x))).close()


def check_state_file(path: Path, kind: str, *, writing: bool = True) -> None:
    """The path of a store or a checkpoint. Whether an existing file is one is for its reader to say."""
    with failing_as("write", path):
        if is_stream(path):
            raise BadInput(f"{path} is no ordinary file, so it cannot be a {kind}; choose another file")
        if writing or not path.is_file():
            _require_writable(path)


def _clash(path: Path, other: Path) -> bool:
    """One file under two names, or a file where the other needs a folder. Neither has to exist yet."""
    if path.is_file() and other.is_file():
        return path.samefile(other)
    first, second = Path(os.path.realpath(path)), Path(os.path.realpath(other))
    return not is_stream(path) and (first.is_relative_to(second) or second.is_relative_to(first))


def _stored_kind(path: Path) -> str | None:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as file:
        start = file.read(4096)
    return next((kind for kind, pattern in _STORED.items() if re.match(pattern, start)), None)


@dataclass(frozen=True)
class Permit:
    """Leave to write some files, and the only way in which a command writes one."""

    named: frozenset[Path]
    unnamed: frozenset[Path]
    inputs: frozenset[Path]
    inherited: dict[Path, int]  # files of the first release, with the time at which each was last changed

    def _is_inherited(self, path: Path) -> bool:
        return path in self.inherited and path.is_file() and path.stat().st_mtime_ns == self.inherited[path]

    def _check(self, path: Path) -> None:
        if source := next((x for x in self.inputs if _clash(path, x)), None):
            raise BadInput(f"the output {path} would overwrite an input, {source}; choose another file")
        kind = _stored_kind(path)
        if kind and (path in self.named or kind != _RESULT):
            raise BadInput(f"{path} is {kind}, which no output replaces; choose another file")
        if path in self.named and is_stream(path):
            if (number := descriptor(path)) is not None:
                os.write(number, b"")  # fails unless it is open for writing
            return
        _require_writable(path)
        if self.unnamed:
            _require_writable(path.with_name(authorship.LIST))
        if path in self.named or not os.path.lexists(path):
            return
        if is_stream(path) or not (authorship.is_ours(path) or self._is_inherited(path)):
            why = "has changed since iclverify wrote it" if authorship.is_listed(path) else "iclverify has no record of"
            raise BadInput(f"this would replace {path}, which {why}; move it away, or choose another output")

    def write(self, path: Path, content: str | bytes) -> None:
        """Whole or not at all, and text as UTF-8. The rule is applied again, as the work may have taken hours."""
        assert path in self.named | self.unnamed, f"no permit was asked for {path}"
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        with failing_as("write", path):
            self._check(path)
            if self._is_inherited(path) and path.read_bytes() != data:
                copy = authorship.keep_copy(path)
                print(printable(f"note: the earlier {path} is kept as {copy}"), file=sys.stderr)
        listing = bool(self.unnamed) and not is_stream(path)
        with replacing(path) as file:
            file.write(data)
            file.flush()
            if listing:  # before the file is in place, so that a crash leaves none of ours unlisted
                authorship.note(path, data)


def permit(*, named: Iterable[Path] = (), unnamed: Iterable[Path] = (), inputs: Iterable[Path | None] = ()) -> Permit:
    """Refuse now what could not be written later. This changes nothing on the disk.

    `named` are the files whose whole name the user gave, and `unnamed` all others that the command writes. `inputs`
    are the files that it reads, its store among them.
    """
    named, unnamed, inherited = list(named), list(unnamed), {}
    for path in unnamed:
        with failing_as("write", path):
            if authorship.looks_like_first_release(path):
                inherited[path] = path.stat().st_mtime_ns
    sources = [x for x in inputs if x is not None]
    journals = [Path(f"{os.path.realpath(x)}-journal") for x in sources]  # SQLite would delete an output of that name
    leave = Permit(frozenset(named), frozenset(unnamed), frozenset(sources + journals), inherited)
    targets: dict[str, Path] = {}
    for path in named + unnamed:
        with failing_as("write", path):
            leave._check(path)
        if (other := targets.setdefault(os.path.realpath(path), path)) != path:
            raise BadInput(f"the outputs {other} and {path} are the same file; remove the link between them")
    return leave
