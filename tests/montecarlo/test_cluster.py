import pkgutil
import warnings

import pandas as pd
import pytest

from montecarlo import sweep
from theory import BadInput, Task, single_head

distributed = pytest.importorskip("distributed")


def run(**options):
    return sweep(single_head(3), Task(5, 10), {"D": 10}, prompts=2000, **options)


@pytest.fixture
def empty():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=0, processes=False, **options) as local:
        yield local


def test_a_cluster_without_workers_says_so_and_goes_on_when_one_comes(empty):
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda message, *_: "waiting for workers" in str(message) and empty.scale(1)
        pd.testing.assert_frame_equal(run(scheduler=empty.scheduler_address), run(), check_exact=True)


def lacking(name):
    raise ModuleNotFoundError("No module named 'montecarlo'")


def test_a_scheduler_without_the_package_is_named(empty, monkeypatch):
    monkeypatch.setattr(pkgutil, "resolve_name", lacking)
    with pytest.raises(BadInput, match="the scheduler cannot import iclverify"):
        run(scheduler=empty.scheduler_address)
