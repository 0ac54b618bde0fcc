"""This module lists all papers' claims, and runs some of them."""

import gc
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TypeAlias

from threadpoolctl import threadpool_limits

from checks.claim import Claim, Paper
from checks.papers import ahn, chen, cui, he, lu, own, von_oswald, yedi_zhang, zhang
from checks.results import Checked
from checks.verdicts import CONFIRMED, Outcome
from montecarlo.runner import OWN_CORES, cores
from theory.models import values
from theory.plumbing.progress import each
from theory.plumbing.workers import processes

PAPERS = tuple(x.PAPER for x in (cui, chen, zhang, ahn, yedi_zhang, von_oswald, he, lu, own))
CLAIMS = [claim for paper in PAPERS for claim in paper.claims]

_WORTH_SHARING = 10  # claims; a process takes some seconds to start
_MOST_CORES = 8

Outcomes: TypeAlias = tuple[Outcome, tuple[Outcome, ...]]  # of a claim, and of its controls
_ahead: dict[tuple[Claim, int], Future[Outcomes]] = {}


def selected(pattern: str = "") -> list[Claim]:
    """Return the claims whose id contains the pattern, or matches it with * and ?."""
    found = [claim for claim in CLAIMS if pattern in claim.id or fnmatchcase(claim.id, pattern)]
    if not found:
        raise values.unknown("claim", pattern, [claim.id for claim in CLAIMS])
    return found


def _outcomes(claim: Claim, seed: int) -> Outcomes:
    trial = claim.trial(seed)  # a claim and its controls share their simulations
    return claim.outcome(trial), tuple(claim.controls(trial)) if claim.expected == CONFIRMED else ()


def _outcomes_at(place: int, seed: int) -> Outcomes:
    return _outcomes(CLAIMS[place], seed)


def _share_machine() -> threadpool_limits:
    """Keep a process to one thread, and turn off the garbage collector, which finds little in what SymPy remembers."""
    gc.disable()
    OWN_CORES.set(1)
    return threadpool_limits(1)


@contextmanager
def judging_ahead(claims: Sequence[Claim], seed: int) -> Iterator[None]:
    """Judge the papers' claims in other processes, for `check` to pick up, unless they are few.

    Those start from the last claim, so that neighbours, which share derivations, stay in one process.
    """
    if len(claims) < _WORTH_SHARING or cores() == 1:
        yield
        return
    # Threads hand the pool one claim at a time. If it held them all, it would raise for each cancelled one on Ctrl-C.
    queue = ThreadPoolExecutor(workers := min(cores(), _MOST_CORES) - 1)
    with processes(workers, _share_machine, may_fork=True) as pool, _share_machine():
        try:
            pool.submit(int)  # a fork has to come before the threads
            for x in reversed(claims):
                _ahead[x, seed] = queue.submit(lambda k: pool.submit(_outcomes_at, k, seed).result(), CLAIMS.index(x))
            yield
        finally:
            queue.shutdown(wait=False, cancel_futures=True)
            _ahead.clear()
            OWN_CORES.set(0)
            gc.freeze()  # or else the last collections take seconds
            gc.enable()


@lru_cache(maxsize=256)
def check(claim: Claim, seed: int) -> Checked:
    future = _ahead.get((claim, seed))
    return Checked(claim, *(future.result() if future and not future.cancel() else _outcomes(claim, seed)))


def run(claims: Sequence[Claim], seed: int) -> list[Checked]:
    return [check(claim, seed) for claim in each(claims, "claims", "")]


def by_paper(results: Sequence[Checked]) -> list[tuple[Paper, list[Checked]]]:
    groups = [(paper, [x for x in results if x.claim in paper.claims]) for paper in PAPERS]
    return [(paper, own) for paper, own in groups if own]
