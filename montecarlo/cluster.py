"""Workers on a Dask cluster run the same serial code on the same blocks as local threads do."""

import pkgutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from montecarlo.runner import Workers
from theory.models import values
from theory.models.errors import BadInput

if TYPE_CHECKING:
    from distributed import Client, Future

_CONNECT = 10  # seconds
_PATIENCE = 2  # seconds, between looks at whether the cluster has workers
_BLOCKS_PER_TASK = 16  # enough work to hide the scheduler's cost
_IN_FLIGHT = 64  # at least; a cluster may still be growing


@dataclass(frozen=True)
class _Watched:
    """This future says so if it waits for a worker. It goes on waiting, as a cluster may be about to grow."""

    client: "Client"
    future: "Future"

    def done(self) -> bool:
        return self.future.done()

    def result(self) -> object:
        while not self.done():
            try:
                return self.future.result(timeout=_PATIENCE)
            except TimeoutError:
                if not self.client.nthreads():
                    address = self.client.scheduler.address
                    warnings.warn(
                        f"waiting for workers, as {address} has none: start `dask worker {address}`", stacklevel=1
                    )
                    break
        return self.future.result()


def _require_package(client: "Client") -> None:
    """The scheduler unpickles each task too, so it needs this package as the workers do."""
    probe = (pkgutil.resolve_name, f"{__name__}:__name__")
    try:
        answers = {"the scheduler": client.run_on_scheduler(*probe)}
    except ImportError as error:
        answers = {"the scheduler": error}
    answers |= {f"the worker {address}": x for address, x in client.run(*probe, on_error="return").items()}
    for who, answer in answers.items():
        if isinstance(answer, ImportError):
            raise BadInput(
                f"{who} cannot import iclverify ({answer}); install it on the Dask scheduler and on all workers"
            )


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

        def submit(function: Callable[..., object], *arguments: object) -> _Watched:
            return _Watched(scheduler, scheduler.submit(function, *arguments, pure=False))

        in_flight = max(_IN_FLIGHT, 4 * sum(scheduler.nthreads().values()))
        yield Workers(submit, in_flight, _BLOCKS_PER_TASK)
