"""Workers on a Dask cluster run the same serial code on the same blocks as local threads do."""

import pkgutil
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from montecarlo.runner import Workers
from theory.models import values
from theory.models.errors import BadInput

if TYPE_CHECKING:
    from distributed import Client

_CONNECT = 10  # seconds
_BLOCKS_PER_TASK = 16  # enough work to hide the scheduler's cost
_IN_FLIGHT = 64  # at least; a cluster may still be growing


def _require_package(client: "Client") -> None:
    """The scheduler unpickles each task too, so it needs this package as the workers do."""
    for who, run in [("the scheduler", client.run_on_scheduler), ("a worker", client.run)]:
        try:
            run(pkgutil.resolve_name, f"{__name__}:__name__")
        except ImportError as error:
            raise BadInput(
                f"{who} cannot import iclverify ({error}); install it on the Dask scheduler and on all workers"
            ) from None


@contextmanager
def dask_workers(scheduler: Any) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    with ExitStack() as stack:
        if isinstance(scheduler, str) and scheduler:
            try:
                scheduler = stack.enter_context(Client(scheduler, timeout=_CONNECT, set_as_default=False))
            except (OSError, ValueError) as error:
                raise OSError(f"cannot reach a Dask scheduler at {scheduler!r}: {error}") from None
        if not isinstance(scheduler, Client):
            raise BadInput(f"scheduler must be a Dask Client or an address, got {values.shown(scheduler)}")
        _require_package(scheduler)
        if not (threads := sum(scheduler.nthreads().values())):  # it may be about to grow
            address = scheduler.scheduler.address
            warnings.warn(f"waiting for workers, as {address} has none: start `dask worker {address}`", stacklevel=1)
        yield Workers(partial(scheduler.submit, pure=False), max(_IN_FLIGHT, 4 * threads), _BLOCKS_PER_TASK)
