"""This module holds the error that blames the input."""

from collections.abc import Iterator
from contextlib import contextmanager


class BadInput(ValueError):
    """The input cannot be used, and the message names the cause. Any other error is a fault of this package.

    Examples
    --------
    >>> from theory import BadInput, Task
    >>> try:
    ...     Task(0, 20)
    ... except BadInput as error:
    ...     "d" in str(error)
    True
    """


@contextmanager
def inside(where: object) -> Iterator[None]:
    """Say in each refusal where the cause lies."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{where}: {error}") from None


@contextmanager
def comparing() -> Iterator[None]:
    """Turn the plain ValueError of SymPy's Min and Max of a user's values into `BadInput`."""
    try:
        yield
    except ValueError as error:
        if "is not comparable" not in str(error):
            raise
        raise BadInput(f"min and max need real numbers that can be told apart. {error}") from None
