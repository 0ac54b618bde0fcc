"""Stop SymPy when it takes too long. Unlike a signal, this works on any thread and any system."""

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")


def within(seconds: float, job: Callable[[], Value]) -> Value:
    """The job's result, or TimeoutError."""
    thread, lock, done = ctypes.c_ulong(threading.get_ident()), threading.Lock(), False

    late: type[BaseException] = type("Late", (BaseException,), {})  # no library or inner deadline swallows this

    def interrupt() -> None:
        with lock:
            if not done:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(late))

    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    try:
        try:
            timer.start()
            return job()
        finally:
            with lock:
                done = True
            timer.cancel()
    except late:
        raise TimeoutError(f"gave up after {seconds:g} seconds") from None
