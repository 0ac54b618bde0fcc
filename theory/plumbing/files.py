"""Read text as editors save it, and write files whole or not at all."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from theory.models.errors import BadInput


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended without an error."""
    if path.exists() and not path.is_file() and not path.is_dir():  # a device or a pipe cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:200]}.{os.getpid()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from None


def check_destination(path: Path, *inputs: Path | None) -> None:
    """Before long work: the output is no folder, and none of the files that the work reads."""
    if path.is_dir():
        raise BadInput(f"{path} is a folder; give the name of a file")
    if path.resolve() in [x.resolve() for x in inputs if x is not None]:
        raise BadInput(f"the output {path} would overwrite an input; choose another file")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def read_text(path: Path, most: int) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark, and with any line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise OSError(error.errno, f"cannot read {path}: {error.strerror}") from None
    if len(data) > most:
        raise BadInput(f"{path} is larger than the limit of {most:,} bytes")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path} is not UTF-8 text at line {line}; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
