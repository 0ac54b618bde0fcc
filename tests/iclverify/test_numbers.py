"""What `loss`, `optimum` and `sweep` print holds to its last digit."""

import csv
import io
import json
import shlex

import pytest

from iclverify.main import main
from tests.support import ROOT

OPPOSITE = '[model]\nheads = [{A = "a", v = "1/(2*a)"}, {A = "-a", v = "-1/(2*a)"}]\n[grid]\nd = 5\nD = 50\na = 1e-9\n'


@pytest.fixture
def run(capsys):
    def command(line):
        return main(shlex.split(line)), *capsys.readouterr()

    return command


def test_heads_that_cancel_have_their_loss_and_its_error(run, tmp_path):
    file = shlex.quote(str(ROOT / "examples" / "claim.toml"))
    out = run(f"loss --model {file} --d 5 --D 50 --set a=1e-9 --set sigma=0 --prompts 2000")[1]
    assert "0.1148008" in out
    assert "unreliable" in out
    (tmp_path / "f.toml").write_text(OPPOSITE)
    (row,) = csv.DictReader(io.StringIO(run(f"sweep {shlex.quote(str(tmp_path / 'f.toml'))} --prompts 2000")[1]))
    assert float(row["exact"]) == pytest.approx(0.1148009, abs=1e-7)
    assert 0 < float(row["exact_error"]) < 1e-7


def test_a_huge_dimension_gets_an_answer(run):
    found = json.loads(run("loss --v 3 --d 1e7 --D 100 --prompts 2000 --json")[1])
    assert (found["limit"], found["formula"], found["exact"]) == (0, None, None)
    assert "too large" in found["notes"]["formula"]
    found = json.loads(run("loss --v 1e4 --d 1e7 --D 100 --prompts 2000 --json")[1])
    assert found["formula"] == pytest.approx((1e8 - 1) * (1 - 2e-8) ** -5000001 / 100)


@pytest.mark.parametrize(
    "flags", ["--v 'sqrt(d)' --d 9 --D 18", "--v x --set x=3 --d 'v^2' --D '2*d'", "--v D/6 --d 9 --D 18"]
)
def test_a_flag_may_use_the_others(run, flags):
    found = json.loads(run(f"loss {flags} --prompts 2000 --json")[1])
    assert (found["model"], found["task"]) == ("Attention(heads=[Head(A=1/3, v=3)])", "Task(d=9, D=18)")


def test_flags_that_use_each_other_are_refused(run):
    status, _, err = run("loss --v D --D v")
    assert (status, "in terms of each other" in err) == (2, True)


def test_the_optimum_for_large_D_says_so_and_gives_the_true_losses(run):
    out = run("optimum --D 40 --no-exact")[1]
    assert all(part in out for part in ("for large D", "D = 40: 0.38716", "D = 40: 0.40415", "--exact"))
    found = json.loads(run("optimum --D 40 --no-exact --json")[1])
    assert (found["loss"], found["true_loss"]) == pytest.approx((0.478888, 0.387164), abs=1e-6)
    assert "large D" not in run("optimum --D 40")[1]
    assert "for large D" in run("optimum")[1]
