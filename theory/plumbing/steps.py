"""Stop SymPy after a number of function calls. Unlike a clock, a count is the same on a busy machine."""

import inspect
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

Value = TypeVar("Value")


class TooManySteps(Exception):
    """A job did not end within its steps."""


class _Stop(BaseException):
    """This passes through the libraries, which catch only ordinary exceptions."""


_thread = threading.local()  # `left` is a list of one number, the steps that the innermost job may still take


def within(steps: int, job: Callable[[], Value]) -> Value:
    """Return the job's result, or raise TooManySteps. A job within another also spends the outer one's steps."""
    outer, tracer = getattr(_thread, "left", None), sys.gettrace()
    granted = steps if outer is None else min(steps, outer[0])
    _thread.left = counter = [granted]

    def count(frame: FrameType, event: str, argument: object) -> None:
        counter[0] -= 1
        # Python would swallow an exception from a generator that is being collected, and then stop counting.
        if counter[0] < 0 and not frame.f_code.co_flags & inspect.CO_GENERATOR and "sympy" in frame.f_code.co_filename:
            raise _Stop

    try:
        sys.settrace(count)
        return job()
    except _Stop:
        if granted < steps:  # it is the outer job that has run out, and this one must not take that for its own answer
            raise
        raise TooManySteps(f"it takes more than {steps:,} steps") from None
    finally:
        sys.settrace(tracer)
        _thread.left = outer
        if outer is not None:
            outer[0] -= granted - counter[0]
