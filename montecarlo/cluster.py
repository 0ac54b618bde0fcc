"""Workers on a Dask cluster. They run the same serial kernels on the same chunks as local threads do."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from montecarlo.runner import Workers
from theory.models import values
from theory.models.errors import BadInput

_CONNECT = 10  # seconds
_CHUNKS_PER_TASK = 16  # enough work to hide the scheduler's cost
_IN_FLIGHT = 64  # at least; a cluster may still be growing


@contextmanager
def dask_workers(scheduler: Any) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("a scheduler needs Dask: pip install 'iclverify[cluster]'") from None
    with ExitStack() as stack:
        if isinstance(scheduler, str) and scheduler:
            try:
                scheduler = stack.enter_context(Client(scheduler, timeout=_CONNECT, set_as_default=False))
            except (OSError, ValueError) as error:
                raise OSError(f"cannot reach a Dask scheduler at {scheduler!r}: {error}") from None
        if not isinstance(scheduler, Client):
            raise BadInput(f"scheduler must be a Dask Client or an address, got {values.shown(scheduler)}")
        in_flight = max(_IN_FLIGHT, 4 * sum(scheduler.nthreads().values()))
        yield Workers(partial(scheduler.submit, pure=False), in_flight, _CHUNKS_PER_TASK)
