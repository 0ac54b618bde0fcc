import os
import time
from dataclasses import replace

import pytest

from reports import training as views
from reports.experiments import table
from theory import GradientDescent, SparseTask
from theory.plumbing import results

torch = pytest.importorskip("torch")

from icltrain import LinearEncoder, chen, experiments, prompts
from icltrain.presets import EXPERIMENTS
from icltrain.workers import side_by_side

PRINTED_SHAPES = {"heads", "wide"}  # whose findings need the paper's own widths


def tiny(name, folder, **changes):
    """The laptop preset, with the same heads in narrow networks."""
    plan = experiments.plan(name, "laptop", folder, "cpu", steps=2, seeds=1, workers=1)
    shapes = plan.settings.shapes
    if name not in PRINTED_SHAPES and not EXPERIMENTS[name].fixed_shape:
        shapes = tuple((max(min(width, 8), heads), heads) for width, heads in shapes)
    return replace(plan, settings=replace(plan.settings, prompts=64, shapes=shapes), **changes)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_gives_what_its_findings_and_its_figure_need(tmp_path, name):
    result = tiny(name, tmp_path).run()
    (tmp_path / "r.json").write_text(results.as_text(result))
    again = views.read(tmp_path / "r.json")
    assert again.rows == result.rows
    assert len(views.table(again)) == len(views.figure(again).data) == len(result.rows) > 0
    undecided = {x.id for x in table.FINDINGS if x.experiment == name} - {
        x.finding.id for x in table.findings_of(again)
    }
    assert len(undecided) == (name == "local")  # one seed is in one basin


def test_workers_give_the_rows_of_one_process(tmp_path):
    apart, alone = (tiny("correlated", tmp_path / str(k), workers=k).run() for k in (2, 1))
    assert apart.rows == alone.rows
    assert apart.hardware[0].endswith("1 thread(s)")


def test_an_error_stops_the_other_workers():
    with pytest.raises(ValueError, match="non-negative"):
        side_by_side(time.sleep, [10**4, -1, 10**4], 2)


def test_a_dead_worker_is_named():
    with pytest.raises(ChildProcessError, match="--workers"):
        side_by_side(os._exit, [1, 1], 2)


def test_a_network_that_starts_from_the_construction_is_preprocessed_descent():
    network = LinearEncoder(4, 4, width=16, layers=3).double()
    for layer in network.layers:
        torch.nn.init.zeros_(layer.qkv.weight)
    chen.with_construction(network, 6, 0.05)
    drawn = prompts.source(SparseTask(4, 2, 6), torch.device("cpu"))(5, torch.Generator().manual_seed(0))
    x, y, query = (part.double() for part in drawn[:3])
    wanted = GradientDescent(0.05, 2, preprocess=True).predict(x.numpy(), y.numpy(), query[:, 0].numpy())
    assert network(x, y, query)[:, 0].tolist() == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"width": [64], "heads": [7]}, "divide"),
        ({"steps": 0}, "steps"),
        ({"seeds": 0}, "seeds"),
        ({"workers": 0}, "workers"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_bad_overrides_are_refused(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        experiments.plan("heads", "quick", tmp_path, **options)
