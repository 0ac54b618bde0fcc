import csv
import io
import json
import subprocess
import sys
from dataclasses import replace

import pytest

import iclverify
import montecarlo
from checks import suite
from tests.support import ROOT

CLAIM = (ROOT / "examples" / "claim.toml").read_text()
RIVALS = '[model]\nheads = [{A = "-1/v", v = "-v"}]\n[rival]\nheads = [{A = "1/v", v = "v"}]\n[grid]\nd = 5\nv = 2\n'


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, **options)


def test_help_imports_nothing_heavy():
    found = python(
        "import sys; from iclverify.main import main; main(['--help']); main(['--version']); "
        "print({'numpy', 'sympy'} & set(sys.modules))"
    )
    assert "optimum" in found.stdout
    assert found.stdout.endswith("set()\n")


@pytest.mark.slow
def test_without_torch_train_says_how_to_install_it():
    found = python(
        "import sys; sys.modules['torch'] = None; from iclverify.main import main; sys.exit(main(['train', 'heads']))"
    )
    assert (found.returncode, found.stderr) == (
        2,
        "error: training needs PyTorch: pip install torch\n",
    )


@pytest.mark.slow
def test_the_shell_is_ready(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    found = python(
        "from iclverify.main import main; main(['shell'])",
        input="print(expand(single_head(v), Task(d, D)).conditions, Bayes, Mixture, LinearStack, compare)\n"
        "print(diff(sqrt(v), v), latex(MatrixSymbol('A', d, d).T))\n"
        "v**2 - 2 * c**2\n",
    )
    assert "v**2 > 2" in found.stdout
    assert "1/(2*sqrt(v)) A^{T}" in found.stdout
    assert "v  - 2" in found.stdout


@pytest.mark.slow
def test_the_shell_expands_formulas_too_and_has_the_names_of_the_manual():
    def value(line):
        return eval(line, {name: getattr(iclverify, name) for name in iclverify.__all__})

    assert value("expand((v + 1)**2) == v**2 + 2*v + 1 and expand(log(d*D), log=False) == log(d*D)")
    assert value("expand(task=Task(d, D), model=single_head(v)).limit == 0 == expand(single_head(3), Task(d, D)).limit")
    assert value("expand(expand(Attention([Head(a, b)], activation='linear'), Task(2, D))).coeff(a*b) == -2")
    assert value("N(evaluated(Trace(I + A), {A: eye(2)}) / S(8)) == 0.5")
    assert value("len(set(as_scalars([Trace(A*H), Trace(H*A)])[0])) == 1")
    assert value(
        "plot(expand(single_head(v), Task(2, 100)), (v, 2, 4), show=False)[0].get_points()[1][0]"
    ) == pytest.approx(0.12)
    assert value("plot(OLS(), Task(3, D, noise_std=1), {D: [10, 16]}, prompts=100).data.exact[0]") == 1.5


@pytest.mark.slow
def test_the_package_has_the_names_of_the_shell_and_loads_only_what_is_used(monkeypatch):
    found = python("import sys, iclverify; print(iclverify.Task(2, 3), {'numba', 'matplotlib'} & set(sys.modules))")
    assert found.stdout == "Task(d=2, D=3) set()\n"
    monkeypatch.setattr(montecarlo, "__all__", [*montecarlo.__all__, "limits"])
    assert iclverify.limits is montecarlo.limits
    assert {"limits", "verify", "optimal_table", "plot", "sigma", "D"} <= set(dir(iclverify))
    with pytest.raises(AttributeError, match="expnad"):
        iclverify.expnad  # noqa: B018


def test_loss_prints_the_formula_and_the_exact_loss_before_it_simulates(run, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(montecarlo, "simulate", interrupted)
    status, out, _ = run("loss --v 2 --d 2 --D 100")
    assert (status, [line.split()[0] for line in out.splitlines()[2:]]) == (130, ["limit", "formula", "exact"])


def test_sweep_flags_a_formula_that_is_far_off(run):
    file = "model.heads = [{ A = '1/v', v = 'v' }]\ngrid = { d = 5, D = 10, v = 1.45 }"
    _, out, err = run("sweep f.toml --prompts 1000 --json", file)
    assert json.loads(out)[0]["formula_far"]
    assert "the formula is far from the loss at 1 of the points" in err


@pytest.mark.slow
def test_check_lists_verdicts_and_fails_when_one_changes(run, monkeypatch):
    status, out, _ = run("check thm4.2/cond --json")
    assert status == 0
    assert [(x["id"], x["verdict"], x["expected"], len(x["evidence"])) for x in json.loads(out)] == [
        ("cui/thm4.2/condition", "refuted", "refuted", 2),
        ("cui/thm4.2/condition/corrected", "confirmed", "confirmed", 3),
        ("cui/thm4.2/condition-on-b", "confirmed", "confirmed", 3),
    ]
    (claim,) = suite.selected("cui/thm5.4/rate")
    wrong = [replace(claim, parts=[part.control() for part in claim.parts], cross_checks=())]
    monkeypatch.setattr(suite, "PAPERS", [replace(suite.PAPERS[0], claims=wrong)])
    monkeypatch.setattr(suite, "CLAIMS", suite.PAPERS[0].claims)
    status, out, err = run("check --seed 9")
    assert status == 1
    assert "UNEXPECTED cui/thm5.4/rate: refuted" in out
    assert all(part in err for part in ("is 0.49 by exact algebra, but is claimed to be 0.51", "sigma_x=0.7"))
    assert "(seed 9)" in out


def test_loss_warns_only_where_the_formula_is_far_off(run):
    status, out, err = run("loss --v 1.5 -D 1000 --prompts 1e4 --json")
    found = json.loads(out)
    assert found["exact"] / found["formula"] == pytest.approx(0.023, abs=5e-4)
    assert (status, "far from the loss" in err) == (0, True)
    assert "warning" not in run("loss --v 5 --c 1/2 --noise 0.5 --prompts 1e4")[1]
    assert (
        "use simulate" in run("loss --model f.toml -D 9", "[model]\nheads = [{A = [[0.1, 0.2], [0, 0.1]], v = 2}]")[1]
    )


def test_loss_names_its_order(run):
    line = "loss --v 5 -D 5 --prompts 1000"
    assert "order 1: up to o(1/D)" in run(line)[1]
    assert all(x in run(f"{line} --order 2")[1] for x in ("order 2: up to o(1/D^2)", "formula of order 2 is far"))
    assert json.loads(run(f"{line} --order 2 --json")[1])["order"] == 2


def test_one_matrix_in_a_grid_is_put_in_and_several_are_refused(run):
    file = "matrices = ['A']\nmodel = { heads = [{ A = 'A', v = 1 }], activation = 'linear' }\n[grid]\nD = 4\nA = "
    one, two = f"{file}[[1, 0], [0, 1]]", f"{file}[[[1, 0], [0, 1]], [[2, 0], [0, 1]]]"
    assert json.loads(run("loss --model f.toml --prompts 100 --json", one)[1])["exact"] == 3 / 4  # (d + 1)/D
    assert json.loads(run("sweep f.toml --prompts 100 --json", one)[1])[0]["exact"] == 3 / 4
    assert json.loads(run("loss --model f.toml --prompts 100 --set A=0 --json", two)[1])["exact"] == 1
    assert "needs a value for A" in run("loss --model f.toml", two)[2]
    assert "A has a vector or a matrix" in run("sweep f.toml", two)[2]


def test_optimum_by_flags_and_by_file(run):
    assert json.loads(run("optimum --heads 2 --json")[1])["at"] == pytest.approx({"c": 0.30903, "v": 1.17437}, abs=1e-5)
    assert json.loads(run("optimum --bound v=4: --json")[1])["at"] == {"v": 4}
    assert "not attained" in run("optimum --model f.toml --d 5 --set σ=0", CLAIM)[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "status"),
    [(CLAIM, 0), (CLAIM.replace("(2*D)", "(2.04*D)"), 1), (RIVALS + "D = 40", 0), (RIVALS, 3)],
    ids=["right", "2% off", "beats", "tie to first order"],
)
def test_verify_exit_statuses(run, file, status):
    assert run("verify f.toml", file)[0] == status
    assert (
        json.loads(run("verify f.toml --json", file)[1])["verdict"]
        == ["confirmed", "refuted", "", "inconclusive"][status]
    )


def test_a_name_cannot_act_on_the_terminal(run):
    out = run("verify f.toml", 'name = "[red]a\\u001b[2J\\nb"\n' + RIVALS)[1]
    assert out.startswith("[red]a\\x1b[2J b: inconclusive")


def test_sweep_gives_all_three_losses(run, tmp_path):
    file = (ROOT / "examples" / "sweep.toml").read_text().replace("count = 5", "count = 1").replace("[100, 1000]", "20")
    rows = list(csv.DictReader(io.StringIO(run("sweep f.toml --store s.db --prompts 2000", file)[1])))
    assert len(rows) == 4
    assert all(
        abs(float(x["simulated"]) - float(x["exact"])) < 5 * float(x["stderr"]) < float(x["formula"]) for x in rows
    )
    assert "overwrite an input" in run("sweep f.toml --store s.db -o s.db", file)[2]


MIXTURE = "[task]\nd = 2\ntasks = [{ noise_std = 1 }, { noise_std = 2, prior_scale = 3 }]\n"


def test_loss_says_why_a_route_declines(run):
    status, out, _ = run("loss --model f.toml -D 8 --features uniform --prompts 2000", "model = 'bayes'\n" + MIXTURE)
    rows = {line.split()[0]: line for line in out.splitlines()}
    assert status == 0
    assert all("none" in rows[route] and "simulate" in rows[route] for route in ("formula", "exact"))
    assert out.count("features='uniform'") == 4  # in both parts, of the task and of the model
    found = json.loads(run("loss --v 3 -D 10 --method plain --prompts 4000 --json")[1])
    assert found["method"] == "plain"
    assert abs(found["simulated"] - found["exact"]) < 4 * found["stderr"]


def test_sweep_and_optimum_on_a_mixture(run):
    _, out, _ = run("sweep f.toml --prompts 2000", f"model = 'ols'\n{MIXTURE}[grid]\nD = 13\nnoise_std = [1, 2]")
    found = [float(x[route]) for x in csv.DictReader(io.StringIO(out)) for route in ("exact", "formula")]
    assert found == pytest.approx([1.2, 15 / 13, 4.8, 60 / 13])  # σ²(1 + d/(D − d − 1)), and σ²(1 + d/D)
    lasso = f"model = {{ estimator = 'lasso', penalty = 1 }}\n{MIXTURE}[grid]\nD = 13"
    assert run("sweep f.toml --prompts 200", lasso)[2].startswith("formula: none at 1 of 1 points")
    linear = "model = { heads = [{ A = 'a', v = 1 }], activation = 'linear' }\n"
    best = json.loads(run("optimum --model f.toml -D 8 --exact --json", linear + MIXTURE)[1])
    assert best["at"]["a"] == pytest.approx(8 / (8 + 3 + 2 * 2.5 / 5))  # D/(D + d + 1 + d·Eσ²/E‖θ‖²)


def test_tables_and_figures_go_to_files(run, tmp_path):
    assert run("table optimal --dims 5 -o out/t.md")[0] == run("figure landscape -o out --format svg")[0] == 0
    assert "2.853" in (tmp_path / "out" / "t.md").read_text()
    assert sorted(x.name for x in (tmp_path / "out").glob("[!.]*")) == ["landscape.csv", "landscape.svg", "t.md"]


@pytest.mark.slow
def test_train_lists_rows_and_leaves_a_result_that_table_reads(run):
    pytest.importorskip("torch")
    rows = json.loads(run("train heads --width 8 --heads 1,2 --steps 3 -D 4 --json")[1])
    assert [(x["width"], x["heads"], x["loss"] > x["stderr"] > 0) for x in rows] == [
        (8, 1, True),
        (8, 2, True),
    ]
    assert r"\toprule" in run("table runs/heads-quick-width-8-heads-1-2-steps-3-examples-4.json")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("chek", "No such command"),
        ("check thm9", "unknown claim"),
        ("check --seed x", "--seed"),
        ("check --seed -1", "seed must"),
        ("loss", "needs a value for v"),
        ("loss --v 0", "v=0"),
        ("loss --v nan", "nan"),
        ("loss --v 3 --d 2.5", "d must be a whole number"),
        ("loss --v 3 --noise -1", "0 or more"),
        ("loss --v 3 --prompts 1e20", "prompts must"),
        ("loss --v 3 --features normal", "features must be one of"),
        ("loss --v 3 --set x", "name=value"),
        ("optimum --v 3", "free symbols"),
        ("optimum --heads 3", "--heads"),
        ("table optimum", "did you mean 'optimal'"),
        ("table optimal --dims 5,,10", "--dims"),
        ("table optimal --dims 0", "d must be"),
        ("table optimal --dims five", "must be a number"),
        ("table formulas --dims 5", "takes no --dims"),
        ("table formulas --format pdf", "--format"),
        ("table formulas -o f.toml/x.tex", "cannot write"),
        ("figure landscape -o x.bmp", "format"),
        ("report -o f.toml", "f.toml"),
        ("table formulas --json --format latex", "with --json"),
        ("verify f.toml --json --format latex", "with --json"),
        ("verify missing.toml", "cannot read missing.toml"),
        ("verify .", "cannot read"),
        ("verify f.toml", "needs a \\[model\\]"),
        ("sweep f.toml", "needs a \\[model\\]"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, line, cause):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause.replace("\\", "") in err
