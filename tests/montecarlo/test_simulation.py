import io
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, special

from montecarlo import compare, sample, simulate
from montecarlo.samplers import choice
from montecarlo.source import generator
from tests.support import COVARIANCE, GENERAL_HEADS, GENERAL_TASK, REFERENCE, ROOT, described
from theory import Attention, Head, Task, Unsupported, exact_loss, single_head, two_head
from theory.models.attention import head_arrays
from theory.plumbing import progress

Z = 4.7


def transcription(model, x, y, query):
    """Eq. (1)–(3), with the matrices written out."""
    size, total = len(query), 0
    E = np.block([[x.T, query[:, None]], [y, 0]])
    for head in model.heads:
        (A, b, u), v = head_arrays(head, size), float(head.v)
        key_query = np.block([[A, np.zeros((size, 1))], [b, 0]])
        tokens = E if model.attend_to_self and model.activation == "softmax" else E[:, :-1]
        scores = tokens.T @ key_query @ E[:, -1]
        total += np.r_[u, v] @ tokens @ (special.softmax(scores) if model.activation == "softmax" else scores / len(y))
    return total


@pytest.mark.parametrize("options", [{}, {"attend_to_self": False}, {"activation": "linear"}])
@pytest.mark.parametrize(
    "task",
    [
        GENERAL_TASK,
        GENERAL_TASK.subs(D=1100, local_std=0.6),
        Task(3, 1),
        replace(GENERAL_TASK, query_covariance=2, D=3073),
        replace(GENERAL_TASK, features="uniform", D=1100),
        replace(GENERAL_TASK, features="rademacher", local_std=0.6),
    ],
)
def test_the_kernel_and_predict_against_the_equations_on_the_same_draws(options, task):
    model, (x, y, query, target) = Attention(GENERAL_HEADS, **options), sample(task, prompts=30, seed=5)
    wanted = np.array([transcription(model, *prompt) for prompt in zip(x, y, query, strict=True)])
    assert model.predict(x, y, query) == pytest.approx(wanted)
    losses = choice.sampler([model], task, "direct", 30).losses(generator(5, 0), 30)[0]
    assert np.sqrt(losses) == pytest.approx(np.abs(wanted - target), abs=2e-5)
    estimate = simulate(model, task, 30, 5, "direct")
    assert estimate.mean == pytest.approx(losses.mean())
    assert estimate.stderr == pytest.approx(losses.std(ddof=1) / np.sqrt(30) * (1 + 5 / 30))  # widened for its skew


@pytest.mark.parametrize("size", [1, 4, 5, 7, 13])
def test_every_remainder_of_the_unrolled_dimension_and_huge_scores(size):
    model, task = Attention([Head(3000, 1), Head(0.2, 2)]), Task(size, 600)
    x, y, query, target = sample(task, 40)
    assert simulate(model, task, 40, method="direct").mean == pytest.approx(
        np.mean((model.predict(x, y, query) - target) ** 2), rel=1e-2
    )


def test_features_that_are_not_gaussian_are_mixed_by_the_symmetric_root():
    x, _, query, _ = sample(replace(GENERAL_TASK, features="rademacher"), 50)
    entries = np.linalg.solve(linalg.sqrtm(COVARIANCE), np.r_[query, x.reshape(-1, 3)].T)
    assert np.abs(entries) == pytest.approx(1)


def test_samples_follow_the_task():
    x, y, query, target = sample(GENERAL_TASK.subs(local_std=0.5, D=4), 100_000)
    assert np.cov(query.T) == pytest.approx(np.array(COVARIANCE), abs=0.035)
    assert np.cov((x - query[:, None]).reshape(-1, 3).T) == pytest.approx(np.array(COVARIANCE) / 4, abs=0.005)
    mean = np.array([0.5, -0.2, 0.1])
    assert np.linalg.lstsq(query, target, rcond=None)[0] == pytest.approx(mean, abs=0.025)
    assert target.var() == pytest.approx(mean @ COVARIANCE @ mean + 0.64 * np.trace(COVARIANCE) / 3 + 0.09, rel=0.04)
    residuals = [np.linalg.lstsq(*pair, rcond=None)[1][0] for pair in zip(x[:5000], y[:5000], strict=True)]
    assert np.mean(residuals) == pytest.approx(0.09, rel=0.1)


@pytest.mark.parametrize("case", REFERENCE["isotropic"])
def test_the_default_call_is_reliable_and_right_at_every_reference_setting(case):
    estimate = simulate(*described(case), 10_000 if case["task"]["D"] > 10**4 else None)  # that one takes a minute
    assert (estimate.method, estimate.reliable) == ("reduced", True)
    assert abs(estimate.mean - case["exact"]) < Z * estimate.stderr


@pytest.mark.parametrize("method", ["direct", "reduced"])
@pytest.mark.parametrize("case", REFERENCE["simulated"])
def test_reference_simulations(case, method):
    estimate = simulate(*described(case), method=method)
    assert estimate.reliable
    assert abs(estimate.mean - case["mean"]) < Z * np.hypot(estimate.stderr, case["stderr"])


@pytest.mark.parametrize(
    "model",
    [
        single_head(2),
        two_head(0.2, 1.5),
        Attention([Head(-0.5, 1)], attend_to_self=False),
        Attention([Head(0.3, 2), Head(-0.2, -1), Head(0.1, 1), Head(0, -1)]),
    ],
)
def test_the_reduced_method_over_several_blocks(model):
    task = Task(3, 5000, noise_std=0.2)
    estimate = simulate(model, task, 20_000)
    assert abs(estimate.mean - float(exact_loss(model, task))) < Z * estimate.stderr


@pytest.mark.parametrize("method", ["direct", "reduced"])
@pytest.mark.slow
def test_error_bars_match_the_spread_over_seeds(method):
    model, task = single_head(3), Task(5, 10)
    found = [simulate(model, task, 2000, seed, method, threads=1) for seed in range(300)]
    assert np.std([x.mean for x in found]) == pytest.approx(np.mean([x.stderr for x in found]), rel=Z / np.sqrt(600))


@pytest.mark.parametrize("method", ["direct", "reduced"])
def test_one_seed_gives_the_same_bits_on_any_threads(method):
    def run(threads, seed=1):
        return simulate(two_head(0.5, 3), Task(5, 200), 60_000, seed, method, threads=threads)

    with ThreadPoolExecutor(3) as pool:  # concurrent calls too
        assert len(set(pool.map(run, [1, 2, 5]))) == 1
    assert run(2, 2).mean != run(2).mean


@pytest.mark.slow
def test_memory_does_not_grow_with_prompts_and_a_million_examples_work():
    def peak(prompts):
        tracemalloc.start()
        simulate(single_head(3), Task(1, 1), prompts, threads=1)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(400_000) > peak(4_000_000) / 1.5
    assert simulate(single_head(5), Task(2, 10**6), 8, method="direct").mean < 1e-3


def test_unreliable_estimates_say_what_to_do():
    assert "use at least" in repr(simulate(single_head(3), Task(5, 20), 100))
    heavy = simulate(single_head(2), Task(5, 1000), 2000, method="direct")
    assert not heavy.reliable
    assert "too few prompts" in repr(heavy)


def test_rtol_runs_until_the_precision_or_the_budget():
    done = simulate(single_head(3), Task(5, 20), rtol=0.002)
    assert 0.001 < done.stderr / done.mean <= 0.002
    short = simulate(single_head(3), Task(5, 20), 50_000, rtol=1e-5)
    assert short.prompts == 50_000
    assert "budget" in short.note


@pytest.mark.parametrize("method", ["direct", "reduced"])
def test_shared_prompts_resolve_a_small_difference(method):
    a, b, task = single_head(3), single_head(3.01), Task(5, 20)
    gap = compare(a, b, task, 50_000, method=method)
    assert abs(gap.mean - (float(exact_loss(a, task)) - float(exact_loss(b, task)))) < Z * gap.stderr
    assert gap.stderr < simulate(a, task, 50_000, method=method).stderr / 50


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        (Task(5, 10), {"prompts": 1}, "prompts must"),
        (Task(5, 10), {"prompts": 10**13}, "prompts must"),
        (Task(5, 10), {"seed": -1}, "seed must"),
        (Task(5, 10), {"rtol": 0}, "rtol must"),
        (Task(5, 10), {"threads": 0}, "threads must"),
        (Task(5, 10), {"method": "fast"}, "method must"),
        (Task(5, 10**10), {}, "too large"),
        (Task(10**5, 10), {"method": "direct"}, "d must be at most"),
        (Task(5, 10, noise_std=1e30), {}, "rescale"),
    ],
)
def test_refusals(task, options, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(single_head(3), task, **options)


def test_reduced_is_refused_where_it_does_not_apply():
    with pytest.raises(Unsupported, match="direct"):
        simulate(Attention(GENERAL_HEADS), replace(GENERAL_TASK, features="uniform"), method="reduced")


@pytest.mark.slow
def test_without_the_compiler_the_cause_is_named():
    code = "from montecarlo import simulate; from theory import *; simulate(single_head(3), Task(5, 20))"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    ended = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "BadInput: simulation needs compiled kernels, but NUMBA_DISABLE_JIT" in ended.stderr


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_in_a_terminal_only(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_DELAY", 0)
    simulate(single_head(3), Task(5, 10), 1000)
    assert ("prompts" in stream.getvalue()) == terminal


@pytest.mark.slow
def test_freshly_compiled_kernels_give_the_bits_of_cached_ones(tmp_path):
    code = (
        "from montecarlo import simulate; from theory import *; "
        "print([simulate(two_head(0.4, 2), Task(5, 300), 99, method=x).mean for x in ('direct', 'reduced')])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment) for _ in range(2))
    assert fresh == cached
