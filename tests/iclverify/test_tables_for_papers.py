"""The flags of `iclverify table`."""

import json

import pytest

from tests.support import ROOT

LINEAR = "model = { heads = [{ A = 'a', v = 1 }], activation = 'linear' }\n"


def test_a_table_takes_latex_digits_and_a_width(run):
    flags = r"--caption 'Best $v$' --header 'one head=$h = 1$' --digits 6 --width 6.75in --wide"
    status, out, _ = run(f"table optimal --dims 5 {flags} --no-escape")
    assert status == 0
    assert all(x in out for x in (r"\begin{table*}", r"\caption{Best $v$}", "{$h = 1$}", "$2.85308$", r"$D \cdot L$"))
    assert out.count(r"\begin{tabular}") == 1
    assert r"\caption{Best \$v\$}" in run("table train-noise --caption 'Best $v$'")[1]


def test_a_table_of_ones_own_model_with_noise(run):
    line = "table optimal --model f.toml --dims 3 --noise 0.5"
    assert r"$D \cdot (L - L_\infty)$" in run(line, LINEAR)[1]
    (row,) = json.loads(run(f"{line} --json", LINEAR)[1])
    assert (row["a"], row["coefficient"]) == (1, 3 * 1.25 + 1)
    (row,) = json.loads(run(f"{line} --examples 10 --json", LINEAR)[1])
    assert row["a"] == pytest.approx(10 / (10 + 3 * 1.25 + 1))


@pytest.mark.slow
def test_a_table_of_ones_own_claims_has_typeset_formulas(run):
    file = (ROOT / "examples" / "paper.toml").read_text().replace('id = "loss"', 'id = "loss"\nstatement = "$5 & up"')
    status, out, _ = run("table f.toml --width 3.25in", file)
    assert status == 0
    assert r"Eq. (1): \$5 \& up (loss = $\displaystyle \sigma^{2}" in out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("formulas --width 3in --format csv", "apply only to LaTeX"),
        ("formulas --digits 3 --json", "apply only to a table"),
        ("claims --format markdown --header a=b", "apply only to a table"),
        ("formulas --width wide", "must be a length"),
        ("formulas --header loss", "OLD=NEW"),
        ("train-noise --header los=L", "did you mean 'loss'"),
        ("formulas --model f.toml", "takes no --model"),
        ("claims --dims 5", "takes no --dims"),
    ],
)
def test_a_flag_that_cannot_be_followed_is_refused(run, flags, cause):
    status, out, err = run(f"table {flags}")
    assert (status, out, cause in err) == (2, "", True)


def test_the_formulas_come_for_a_program_and_for_a_reader(run):
    row = json.loads(run("table formulas --json")[1])[0]
    assert ("rho" in row["loss"], "where rho = " in row["written"]) == (False, True)
    assert "written" not in run("table formulas --format markdown")[1]


def test_a_suffix_may_be_in_capitals(run, tmp_path):
    (tmp_path / "E.TOML").write_text(f"kind = 'limit'\nformula = '0'\n{LINEAR}grid = {{ d = 2, a = 1 }}")
    assert r"\label{tab:verdicts}" in run("table E.TOML")[1]


def test_a_file_of_one_named_claim_serves_as_a_model(run):
    labels = "id = 'mine'\nsource = 'Eq. 1'\nstatement = 'It vanishes.'\nnote = 'A guess.'\nformula = '0'\n"
    (row,) = json.loads(run("table optimal --model f.toml --dims 3 --json", labels + LINEAR)[1])
    assert row["a"] == 1
