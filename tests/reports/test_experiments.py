from dataclasses import replace

import pytest

from reports import catalogue, formats, training
from reports.experiments import kept, table
from tests.support import ROOT
from theory import BadInput
from theory.plumbing.results import Result, as_text

SETTINGS = {"shapes": [[8, 1], [8, 4]], "steps": 9, "examples": 6, "layers": [3], "d": 8, "sparsity": 2}


def verdict(name, experiment, rows):
    judged = table.judge([Result(experiment, "", SETTINGS, [], 0, rows)])
    return next(x.verdict for x in judged if x.finding.id == name)


@pytest.mark.parametrize(
    ("many_heads", "wanted"),
    [
        ([0.5, 0.8, 0.89], "reproduced"),
        ([0.5, 0.5, 1.1], "partly"),
        ([0.95, 0.95, 0.95], "partly"),
        ([0.5, 1.0, 1.1], "not at this scale"),
        ([0.5, float("inf"), 1.1], "not at this scale"),
        ([0.5, 0.5], "too few seeds"),
        ([1.1], "too few seeds"),
        ([], "not run"),
    ],
)
def test_a_verdict_counts_the_seeds(many_heads, wanted):
    rows = [{"heads": 1, "seed": seed, "examples": 6, "median": 1.0} for seed in range(3)]
    rows += [{"heads": 4, "seed": seed, "examples": 6, "median": x} for seed, x in enumerate(many_heads)]
    rows += [{"heads": 4, "seed": 0, "examples": 8, "median": 0.0}]  # not the length of the training
    assert verdict("chen/more-heads", "risk", rows) == wanted


@pytest.mark.parametrize(
    ("shares", "risk", "wanted"),
    [
        ([0.3, 0.9, 0.7], 0.1, "reproduced"),
        ([0.3, 0.9, 0.4], 0.1, "partly"),
        ([0.5, 0.9, 0.9], 0.1, "partly"),
        ([0.9, 0.9, 0.9], 0.1, "not at this scale"),
        ([0.3, 0.4, 0.4], 0.1, "not at this scale"),
        ([0.3, 0.9, 0.7], 1.9, "not at this scale"),
    ],
)
def test_the_pattern_needs_even_heads_first_and_a_network_that_has_learned(shares, risk, wanted):
    rows = [{"heads": 4, "layers": 3, "layer": k, "largest_share": x, "median": risk} for k, x in enumerate(shares, 1)]
    rows = [row | {"seed": seed} for row in rows for seed in range(3)]
    assert verdict("chen/head-importance", "importance", rows) == wanted


def test_a_variant_is_evidence_and_gives_no_verdict():
    rows = [
        {"recipe": "fine-tuned", "seed": seed, "heads": 4, "layers": 2, "layer": k, "largest_share": x, "median": 0.1}
        for seed in range(3)
        for k, x in [(1, 0.3), (2, 0.9)]
    ]
    result = Result("construction", "", SETTINGS, [], 0, rows)
    (judged,) = [x for x in table.judge([result]) if x.variants]
    assert (judged.finding.id, judged.verdict) == ("chen/head-importance", "not run")
    assert judged.variants[0].endswith("Seeds that show it: 3 of 3.")
    assert training.caption(result).startswith("Further evidence, and no verdict")


def test_the_table_and_the_captions_follow_the_kept_results(monkeypatch):
    def said():
        row = catalogue.table("experiments")[0].set_index("id").loc["cui/correlated"]
        return row.verdict, catalogue.table("train-correlated")[1].split(":")[0]

    assert said() == ("reproduced", "Reproduced")
    result = kept.results()["correlated"]
    swapped = replace(result, rows=[row | {"heads": 17 - row["heads"]} for row in result.rows])
    monkeypatch.setattr(kept, "results", lambda: {"correlated": swapped})
    assert said() == ("not at this scale", "Not at this scale")
    assert set(catalogue.table("experiments")[0].verdict) == {"not at this scale", "not run"}


def test_a_training_table_has_the_papers_losses_beside_ours():
    assert catalogue.table("train-heads")[0].query("width == 64 and heads == 1").paper.tolist() == [0.18983]
    shifted = catalogue.table("train-local")[0].query("training == 'ordinary' and heads == 16 and local_std == 1")
    assert shifted["ours/paper"].tolist() == pytest.approx((shifted.loss / 0.604).tolist())


def test_the_docs_show_the_current_table():
    current = formats.render(catalogue.table("experiments")[0], "markdown")
    assert (ROOT / "docs" / "experiments.md").read_text().endswith(current), "run `make findings`"
    assert max(len(line) for line in current.splitlines() if line.startswith("|")) < 200


def test_each_experiment_keeps_one_result():
    assert all(name == result.experiment for name, result in kept.results().items())
    assert {x.experiment for x in table.FINDINGS} <= set(training.PLOTS)
    assert len({x.id for x in table.FINDINGS}) == len({x.statement for x in table.FINDINGS}) == len(table.FINDINGS)


def test_a_file_that_lacks_what_only_its_figure_needs_is_bad_input(tmp_path):
    rows = [{"width": 8, "heads": heads, "loss": 1 / heads} for heads in (1, 4)]
    path = tmp_path / "r.json"
    path.write_text(as_text(Result("heads", "", SETTINGS, ["a CPU"], 0, rows)))
    assert list(catalogue.table(str(path))[0].loss) == [1, 0.25]
    with pytest.raises(BadInput, match=r"r\.json is damaged"):
        catalogue.figure(str(path))
