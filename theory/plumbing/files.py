"""Read text as editors save it, and write files whole or not at all. `destinations` says which may be written."""

import io
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from theory.models import values
from theory.models.errors import BadInput


@contextmanager
def failing_as(action: str, path: Path) -> Iterator[None]:
    """Raise an error of the system in words that name the user's path."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"cannot {action} {path}: {error.strerror or error}") from None


def descriptor(path: Path) -> int | None:
    """Return the open file that a path such as /dev/stdout stands for, or that output is redirected to."""
    if os.path.realpath(path.parent) == os.path.realpath("/dev/fd") and path.name.isdecimal():
        return int(path.name)
    for number in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(number)):
                return number
    return None


def is_stream(path: Path) -> bool:
    """A device, a pipe or an open file is written to, and never replaced."""
    return descriptor(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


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
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".iclverify-", dir=target.parent) as folder:
            with (draft := Path(folder, "part")).open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):  # there may be no old file, and some file systems have no modes
                shutil.copymode(target, draft)
            draft.replace(target)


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
