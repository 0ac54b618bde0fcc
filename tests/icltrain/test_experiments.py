from dataclasses import replace

import numpy as np
import pytest

from reports import training as views
from reports.experiments import table
from theory import GradientDescent, SparseTask
from theory.plumbing import results

torch = pytest.importorskip("torch")

from icltrain import LinearEncoder, chen, experiments
from icltrain.experiments import EXPERIMENTS
from icltrain.prompts import Prompts

PRINTED_SHAPES = {"heads", "medium", "wide"}  # whose findings need the paper's own widths


def tiny(name, folder, **changes):
    """The laptop preset, with the same heads in narrow networks."""
    plan = experiments.plan(name, "laptop", folder, "cpu", steps=2, seeds=1, workers=1)
    shapes = plan.settings.shapes
    if name not in PRINTED_SHAPES and "fixed_shape" not in plan.entries:
        shapes = tuple((max(min(width, 8), heads), heads) for width, heads in shapes)
    return replace(plan, settings=replace(plan.settings, prompts=64, shapes=shapes), **changes)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_gives_what_its_findings_and_its_figure_need(tmp_path, name):
    result = tiny(name, tmp_path).run()
    (tmp_path / "r.json").write_text(results.as_text(result))
    again = results.read(tmp_path / "r.json")
    assert again.rows == result.rows
    assert len(views.table(again)) == len(views.figure(again).data) == len(result.rows) > 0
    judged = table.judge([again])
    assert all(x.verdict == "too few seeds" for x in judged if x.finding.experiment == name)
    wanted = sum(experiment == name for x in table.FINDINGS for experiment, _ in x.variants.values())
    assert sum(len(x.variants) for x in judged) == wanted - (name == "local")  # one seed is in one basin


@pytest.mark.slow
def test_workers_give_the_rows_of_one_process(tmp_path):
    apart, alone = (tiny("correlated", tmp_path / str(k), workers=k).run() for k in (2, 1))
    assert apart.rows == alone.rows
    assert apart.hardware[0].endswith("1 thread(s)")


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_presets_hold_no_key_that_would_be_ignored(tmp_path, name):
    known = {"quick", "laptop", "paper", "rows", "labels", "baselines", "fixed_shape", "heads"}
    for preset in ("quick", "laptop", "paper"):
        plan = experiments.plan(name, preset, tmp_path)
        assert set(plan.entries) - known <= set(vars(plan.settings))


def test_a_network_that_starts_from_the_construction_is_preprocessed_descent():
    network = LinearEncoder(4, 4, width=16, layers=3).double()
    for layer in network.layers:
        torch.nn.init.zeros_(layer.qkv.weight)
    chen.with_construction(network, 6, 0.05)
    ((x, y, query, *_),) = Prompts(SparseTask(4, 2, 6), network.read_in.weight).draw(np.random.default_rng(0), 5)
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
