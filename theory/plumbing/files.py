"""Read text as editors save it, and write files whole or not at all. `destinations` says which may be written."""

import io
import json
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from theory.models import values
from theory.models.errors import BadInput

_MOST_LINKS = 40


@contextmanager
def failing_as(action: str, path: Path) -> Iterator[None]:
    """Raise an error of the system in words that name the user's path."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"cannot {action} {path}: {error.strerror or error}") from None


def descriptor(path: Path) -> int | None:
    """Return the open file that a path such as /dev/stdout stands for, or that output is redirected to."""
    link = path
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    for number in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(number)):
                return number
    return None


def is_stream(path: Path) -> bool:
    """A device, a pipe or an open file is written to, and never replaced."""
    return descriptor(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


def _copy_permissions(source: Path, draft: Path) -> None:
    old = source.stat()
    for owner in (-1, old.st_uid) if hasattr(os, "chown") else ():
        with suppress(OSError):  # only root may give a file away, but a member may keep its group
            os.chown(draft, owner, old.st_gid)
    with suppress(OSError):  # some file systems have no modes
        draft.chmod(stat.S_IMODE(old.st_mode))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place and the mode of `path` once the block has ended without an error."""
    with failing_as("write", path):
        if is_stream(path):
            sys.stdout.flush()
            number = descriptor(path)  # opening it again by its name would empty it
            with open(path if number is None else os.dup(number), "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".iclverify-{secrets.token_hex(8)}.part")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    _copy_permissions(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def read_text(path: Path, most: int) -> str:
    """Read a file of up to `most` bytes, in any encoding of Unicode and with any line ends."""
    with failing_as("read", path), values.path("the file", path).open("rb") as file:
        data = file.read(most + 1)
    if len(data) > most:
        raise BadInput(f"{path} is larger than the limit of {most:,} bytes")
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8") from None
