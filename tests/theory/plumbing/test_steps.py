import contextlib
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

from theory.plumbing.steps import TooManySteps, within


def endless(rounds=None):
    """Call SymPy for ever, and catch every ordinary exception, as parts of SymPy do."""
    for k in itertools.count():
        with contextlib.suppress(Exception):
            sp.Rational(1, 3).as_numer_denom()
        if rounds is not None:
            rounds.append(k)


def rounds_within(steps):
    rounds = []
    with pytest.raises(TooManySteps, match=f"{steps:,} steps"):
        within(steps, lambda: endless(rounds))
    return len(rounds)


def test_a_job_gives_its_result_or_its_own_error_and_leaves_the_tracer_as_it_was():
    tracer = sys.gettrace()
    assert within(100, lambda: 3) == 3
    with pytest.raises(ZeroDivisionError):
        within(100, lambda: 1 / 0)
    assert sys.gettrace() is tracer


def test_a_job_stops_at_the_same_step_in_every_thread():
    rounds_within(1000)  # which fills SymPy's caches
    alone = rounds_within(20_000)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(rounds_within, [20_000] * 4)) == {alone}
    assert alone > 100


def test_an_outer_job_goes_on_after_an_inner_one_runs_out():
    assert within(10**5, lambda: rounds_within(1000)) > 0


def test_an_inner_job_does_not_take_the_outer_ones_limit_for_its_own():
    answers = []

    def outer():
        with contextlib.suppress(TooManySteps):
            within(10**9, endless)
        answers.append("the inner job is too long")

    with pytest.raises(TooManySteps, match="1,000 steps"):
        within(1000, outer)
    assert not answers


def test_inner_jobs_spend_the_outer_ones_steps():
    finished = []

    def outer():
        while True:
            with contextlib.suppress(TooManySteps):
                within(1000, endless)
            finished.append(1)

    with pytest.raises(TooManySteps, match="10,500 steps"):
        within(10_500, outer)
    assert len(finished) == 10
