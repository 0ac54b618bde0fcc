import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pandas as pd
import pytest

from montecarlo import store as stores
from montecarlo import sweep, sweeps
from tests.support import ROOT
from theory import Attention, GradientDescent, Head, Lasso, Ridge, SparseTask, Task, single_head
from theory.symbols import D, v

MODEL, TASK, GRID = single_head(v), Task(5, D), {"D": [10, 20], "v": [2, 2.5, 3]}
LONG = {"D": 300, "v": list(range(2, 14))}
SCRIPT = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
from montecarlo import sweep
from theory import *
from theory.symbols import *
sweep(single_head(v), Task(5, D), {LONG}, prompts=100_000, store=sys.argv[1], threads=1)
"""


def run(grid=GRID, **options):
    return sweep(MODEL, TASK, grid, **{"prompts": 2000} | options)


def stored(path):
    with closing(sqlite3.connect(path)) as connection:
        try:
            return connection.execute("SELECT model, task, seed, method, version FROM points").fetchall()
        except sqlite3.OperationalError:  # not made yet
            return []


@pytest.fixture
def simulated(monkeypatch):
    """One entry for each point that is computed."""
    calls, estimate = [], sweeps.estimate
    monkeypatch.setattr(sweeps, "estimate", lambda *args: calls.append(1) or estimate(*args))
    return calls


@pytest.fixture(scope="module")
def long_table():
    return run(LONG, prompts=100_000)


def test_a_point_depends_on_its_values_and_not_on_its_place():
    table = run()
    assert list(table.columns[:4]) == ["D", "v", "mean", "stderr"]
    assert run({"v": [7, 2.5], "D": 20})["mean"][1] == table["mean"][4]


def test_a_store_is_reused_only_for_the_same_settings(tmp_path, simulated):
    path = tmp_path / "it's a store?.db"
    pd.testing.assert_frame_equal(run(store=path), run(store=path))
    assert len(simulated) == 6
    for options in (
        {"seed": 1},
        {"prompts": 2001},
        {"method": "direct"},
        {"grid": GRID | {"noise_std": 0.1}},
    ):
        simulated.clear()
        run(store=path, **options)
        assert len(simulated) == 6
    model, task, *rest = stored(path)[0]
    assert (json.loads(model)["heads"][0]["v"], json.loads(task)["D"], *rest[:2]) == (
        "2",
        "10",
        "0",
        "reduced",
    )


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_does_only_what_is_missing(tmp_path, long_table, simulated, stop):
    path = tmp_path / "store"
    with subprocess.Popen([sys.executable, "-c", SCRIPT, path], cwd=ROOT, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (path.exists() and stored(path)):
            time.sleep(0.01)
        process.send_signal(stop)
    kept = len(stored(path))
    assert 0 < kept < 12
    pd.testing.assert_frame_equal(run(LONG, prompts=100_000, store=path), long_table, check_exact=True)
    assert len(simulated) == 12 - kept


@pytest.mark.slow
def test_two_processes_share_a_store(tmp_path, long_table, simulated):
    processes = [subprocess.Popen([sys.executable, "-c", SCRIPT, tmp_path / "store"], cwd=ROOT) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    pd.testing.assert_frame_equal(run(LONG, prompts=100_000, store=tmp_path / "store"), long_table, check_exact=True)
    assert not simulated


def test_a_full_disk_keeps_what_was_stored(tmp_path, monkeypatch):
    path, prepare = tmp_path / "store", stores._checked_format
    run(store=path)
    with monkeypatch.context() as patch:
        patch.setattr(
            stores, "_checked_format", lambda *args: args[0].execute("PRAGMA max_page_count = 1") and prepare(*args)
        )
        with pytest.raises(OSError, match="disk is full"):
            run({"D": 5, "v": range(2, 40)}, store=path)
    assert len(stored(path)) >= 6


@pytest.mark.parametrize("statement", [None, "CREATE TABLE notes (text)", "PRAGMA user_version = 99"])
def test_a_file_that_is_no_store_is_left_alone(tmp_path, statement):
    path = tmp_path / "file"
    if statement is None:
        path.write_text("my thesis")
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="not a sweep store"):
        run(store=path)
    assert path.read_bytes() == before


def test_a_store_of_format_1_opens_and_is_reused(tmp_path, simulated):
    table = run(store=shutil.copy(ROOT / "tests" / "formats" / "store-1.sqlite", tmp_path))
    assert not simulated
    fresh = run()
    assert (abs(table["mean"] - fresh["mean"]) < 4.7 * (table["stderr"] ** 2 + fresh["stderr"] ** 2) ** 0.5).all()


COVARIANCE, MATRIX = [[1.5, 0.4], [0.4, 0.8]], [[0.3, 0.1], [-0.1, 0.2]]


@pytest.mark.parametrize(
    ("model", "task", "asked", "method", "mean"),
    [  # as the first release printed them when it wrote the sample
        (
            Attention([Head(MATRIX, 2, b=[0.1, 0], u=[0, 0.2])]),
            Task(2, 10, covariance=COVARIANCE),
            "auto",
            "direct",
            1.0171870981449005,
        ),
        (Attention([Head(MATRIX, 1)], activation="linear"), Task(2, 10), "auto", "direct", 0.5992851790872477),
        (
            single_head(3).whitened(COVARIANCE),
            Task(2, 10, covariance=COVARIANCE),
            "auto",
            "reduced",
            1.0722613889971542,
        ),
        (single_head(3), Task(2, 10), "direct", "direct", 0.9054683249258973),
        (Ridge(0.1), SparseTask(4, 2, 12, noise_std=0.3), "auto", "reduced", 0.08406726960414007),
        (Lasso(0.1), SparseTask(4, 2, 3), "auto", "direct", 0.5929717545747162),
    ],
)
def test_released_rows_are_reused_though_the_default_method_changed(
    tmp_path, simulated, model, task, asked, method, mean
):
    path = shutil.copy(ROOT / "tests" / "formats" / "store-1-methods.sqlite", tmp_path)
    row = sweep(model, task, {}, prompts=2000, method=asked, store=path).iloc[0]
    assert (row["method"], row["mean"], simulated) == (method, mean, [])
    sweep(model, task, {}, prompts=2000, method="plain", store=path)
    assert simulated


def test_a_bad_point_is_refused_before_any_work(simulated):
    with pytest.raises(ValueError, match="at D=10, v=0"):
        run({"D": 10, "v": [3, 0]})
    with pytest.raises(ValueError, match="100,000"):
        run({"D": range(1, 1000), "v": range(1, 1000)})
    assert not simulated


def test_a_long_sweep_begins_at_once_and_still_meets_a_bad_point_early(tmp_path, simulated):
    with pytest.raises(ValueError, match="at v=0"):
        run({"v": [*range(-250, 0), *range(1, 250), 0], "D": 10}, store=tmp_path / "store", threads=1)
    assert 0 < len(simulated) == len(stored(tmp_path / "store")) <= 5


def test_points_are_prepared_as_they_are_reached_but_a_size_past_a_limit_is_refused_at_once(simulated, monkeypatch):
    with pytest.raises(ValueError, match=r"at D=10000000000, v=3: .* too large"):
        run({"D": [10, 10**10, 20], "v": [2, 3]})
    assert not simulated
    done, sampler = [], sweeps.choice.sampler
    monkeypatch.setattr(sweeps.choice, "sampler", lambda *args: done.append(len(simulated)) or sampler(*args))
    run({"D": 10, "v": range(2, 22)}, threads=1)
    assert done[-1] >= 15


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (Ridge(1e-12), Task(2, 1, noise_std=0.05)),
        (GradientDescent(0.7, 59), Task(1, 100, noise_std=0.3)),
        (Ridge(0), Task(2, 20, noise_std=1, covariance=[[1, 0], [0, 1e-24]])),
    ],
)
def test_an_earlier_row_that_may_be_wrong_is_computed_again(tmp_path, model, task):
    wrong = {"mean": 7.0, "stderr": 3e-6, "prompts": 2000, "method": "reduced", "reliable": True, "median": 1}
    with stores.opened(tmp_path / "store") as store:
        store.put(sweeps._digest(sweeps._point({}, model, task, 0).stream, 2000, "reduced", 2), {}, {}, 0, wrong)
    assert sweep(model, task, {}, prompts=2000, store=tmp_path / "store")["mean"][0] < 2


@pytest.mark.slow
def test_a_cluster_gives_the_same_bits_even_when_a_worker_is_killed(long_table):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        pd.testing.assert_frame_equal(
            run(LONG, prompts=100_000, scheduler=cluster.scheduler_address), long_table, check_exact=True
        )
        huge, killed = {"grid": {"D": 1000, "v": 3}, "prompts": 2_000_000}, []

        def kill_once_both_work():
            while not all(client.processing().values()):
                time.sleep(0.01)
            killed.append(cluster.workers[0].pid)
            os.kill(killed[0], signal.SIGKILL)

        killer = threading.Thread(target=kill_once_both_work, daemon=True)
        killer.start()
        table = run(scheduler=client, **huge)
        assert killed, "the one point should have been split across both workers"
    pd.testing.assert_frame_equal(table, run(**huge), check_exact=True)
