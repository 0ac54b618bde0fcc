"""Which files the commands may write."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

import reports
from reports import catalogue
from tests.support import ROOT
from theory import BadInput
from theory.plumbing.destinations import permit

FORMATS = ROOT / "tests" / "formats"
SWEEP = "model = 'ols'\n[grid]\nd = 2\nD = 9\n"
TRAIN, TRAINED = "train heads --width 8 --heads 1 --steps 2 -D 2", "runs/heads-quick-width-8-heads-1-steps-2-examples-2"


def put(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def snapshot():
    return {x: x.is_file() and x.read_bytes() for x in Path().rglob("*") if x.name != "f.toml"}


@pytest.fixture
def refused(run, monkeypatch):
    """The message of a command that stops before any work, and changes no file."""

    def command(line):
        before = snapshot()
        with monkeypatch.context() as patch:
            for module, name in ((catalogue, "table"), (catalogue, "figure"), (reports, "loss_table")):
                patch.setattr(module, name, lambda *_, **__: pytest.fail("the work began"))
            status, out, err = run(line, SWEEP)
        assert (status, out, err.count("\n"), snapshot()) == (2, "", 1, before)
        return err

    return command


@pytest.mark.parametrize(
    ("line", "theirs"),
    [
        ("figure landscape -o x.pdf", "x.csv"),
        ("figure landscape", "landscape.pdf"),
        ("figure landscape -o out/ --format png", "out/landscape.png"),
        ("figure landscape -o x", "x.pdf"),
        ("report -o paper", "paper/tables/optimal.tex"),
        ("report -o paper", "paper/tables/claims.tex"),
        ("report -o paper", "paper/figures/train-risk.csv"),
        ("report -o .", "index.html"),
        (TRAIN, f"{TRAINED}.json"),
        (TRAIN, f"{TRAINED}.csv"),
    ],
)
def test_a_file_that_the_user_did_not_name_is_kept(refused, line, theirs):
    if line == TRAIN:
        pytest.importorskip("torch")
    put(theirs)
    assert theirs in refused(line)


@pytest.mark.slow
def test_a_rerun_replaces_its_own_output_until_that_is_edited(run, refused):
    assert run("figure train-heads -o a/x.pdf")[0] == 0
    first = Path("a/x.csv").read_text()
    shutil.move("a", "b")
    Path("b/x.pdf").unlink()
    assert run("figure train-noise -o b/x.pdf")[0] == 0
    assert Path("b/x.csv").read_text() != first
    put("b/x.csv", first + "1,2\n")
    assert "has changed since" in refused("figure train-heads -o b/x.pdf")


def test_one_commands_named_output_is_not_anothers_side_file(run, refused):
    assert run("table train-heads -o x.csv")[0] == 0
    assert "x.csv" in refused("figure train-heads -o x.pdf")


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    leave = permit(unnamed=[tmp_path / "x.csv"])
    put(tmp_path / "x.csv")
    with pytest.raises(BadInput, match="would replace"):
        leave.write(tmp_path / "x.csv", "ours")


@pytest.mark.parametrize("alias", [shutil.copy, os.link, os.symlink])
@pytest.mark.parametrize("stored", ["store-1.sqlite", "checkpoint-1.pt", "result-1.json"])
def test_no_output_replaces_a_stored_file_under_any_name(refused, stored, alias):
    alias(shutil.copy(FORMATS / stored, "stored"), "x.csv")
    for line in ("table formulas -o x.csv", "sweep f.toml -o x.csv", "figure landscape -o x.pdf"):
        assert "x.csv" in refused(line)


@pytest.mark.parametrize("alias", [os.link, os.symlink])
def test_no_output_replaces_an_input(refused, alias):
    alias(put("s.toml", SWEEP), "x.csv")
    alias(put("r.json", "{}"), "y.csv")
    for line in ("sweep s.toml -o x.csv", "table r.json --json -o r.json", "figure r.json -o y.pdf"):
        assert "overwrite an input" in refused(line)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sweep f.toml -o plain.txt/x.csv", "cannot write plain.txt/x.csv: Not a directory"),
        ("sweep f.toml -o newdir/", "newdir/ is a folder"),
        ("sweep f.toml --store newdir/", "newdir/ is a folder"),
        ("sweep f.toml -o new --store ./new", "overwrite an input"),
        ("sweep f.toml -o new --store new/s.db", "overwrite an input"),
        ("sweep f.toml -o new-journal --store new", "overwrite an input"),
        ("sweep f.toml -o x.xlsx", "as .xlsx"),
        ("sweep f.toml -o x.csv --json", "the format is json"),
        ("sweep f.toml -o ''", "must be the path"),
        ("sweep f.toml -o 'a\0b'", "must be the path"),
        (f"sweep f.toml -o new/{'é' * 128}", "too long"),
        ("sweep f.toml -o loop", "symbolic links"),
        ("sweep f.toml -o /dev/fd/987", "Bad file descriptor"),
        ("table formulas -o x.pdf", "as .pdf"),
        ("table formulas -o x.md --format latex", "the format is latex"),
        ("table formulas -o folder.csv", "is a folder"),
        ("figure landscape -o folder.pdf", "folder.csv is a folder"),
        ("figure landscape -o dangling.pdf", "dangling.csv"),
        ("figure landscape -o plain.txt/", "Not a directory"),
        ("report -o plain.txt", "Not a directory"),
    ],
)
def test_what_cannot_be_written_is_refused_first(refused, line, cause):
    put("plain.txt")
    Path("folder.csv").mkdir()
    os.symlink("loop", "loop")
    os.symlink("elsewhere", "dangling.csv")
    assert cause in refused(line)


def test_an_output_is_what_its_name_says(run):
    assert run("sweep f.toml --prompts 100 -o out.json", SWEEP)[0] == run("figure train-heads -o newdir/")[0] == 0
    assert json.loads(Path("out.json").read_text())[0]["D"] == 9
    assert Path("newdir/train-heads.pdf").read_bytes().startswith(b"%PDF")


def test_a_replaced_file_keeps_its_mode_and_its_link(run):
    put("t.tex").chmod(0o600)
    os.symlink("t.tex", "link.tex")
    assert run("table train-heads -o link.tex")[0] == 0
    assert (stat.S_IMODE(os.stat("t.tex").st_mode), Path("link.tex").is_symlink()) == (0o600, True)
    assert r"\toprule" in Path("t.tex").read_text()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "app.log"])
def test_a_log_is_appended_to(run, name):
    table, screen = run("table train-heads --format csv")[1], os.dup(1)
    with put("app.log").open("a") as log:
        os.dup2(log.fileno(), 1)
        try:
            status, out, err = run(f"table train-heads --format csv -o {name}")
        finally:
            os.dup2(screen, 1)
            os.close(screen)
    assert (status, out, err, Path("app.log").read_text()) == (0, "", f"wrote {name}\n", "mine" + table)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("paper.tex", r"\documentclass{article}"),
        ("intro.tex", "Some prose.\n" * 1000 + r"\subsection*{Results}"),
        ("proofs.tex", r"\begin{proof} Clear. \end{proof}"),
        ("macros.tex", r"\newcommand{\E}{E}"),
        ("README.md", "# My project"),
    ],
)
def test_a_manuscript_is_not_our_table(refused, name, text):
    put(name, text)
    for line in ("table formulas", "table f.toml", "sweep f.toml"):
        assert "which no output replaces" in refused(f"{line} -o {name}")


@pytest.mark.parametrize("name", ["t.tex", "t.md"])
def test_a_table_replaces_the_one_before_it(run, name):
    claim = "kind = 'limit'\nformula = '0'\nnote = '\\section{a}'\nmodel.heads = [{ A = 0.25, v = 4 }]\ngrid.d = 2"
    assert [run(f"table f.toml -o {name}", claim)[0] for _ in range(2)] == [0, 0]


def test_the_markdown_of_the_experiments_is_not_taken_for_a_manuscript(run):
    assert [run("table experiments -o x.md")[0] for _ in range(2)] == [0, 0]


def test_a_figure_without_a_record_is_kept(refused):
    shutil.copy(FORMATS / "figure-1.pdf", "train-heads.pdf")
    assert "no record" in refused("figure train-heads")
