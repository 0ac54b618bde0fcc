"""The command `audit`."""

import json
from pathlib import Path

import pytest

from checks import Finding

DRAFT = Path(__file__).parents[2] / "examples" / "draft" / "main.tex"
RIGHT = Finding("a.tex", 1, "confirmed", "proved", "x + x = 2x")
WRONG = Finding("a.tex", 2, "refuted", "at x=1, it is 2", "x + x = 3x", ("x > 0",), "-x", "2 x")
OPEN = Finding("b.tex", 3, "inconclusive", "too noisy", "a = b")
UNREAD = Finding("b.tex", 4, "skipped", "A is not declared", "A = B", missing=("% iclverify: A", "% iclverify: B"))


@pytest.fixture
def audit(run, monkeypatch):
    """Run the command on a manuscript that has these findings."""

    def command(findings, flags=""):
        monkeypatch.setattr("checks.audit", lambda *_, **__: findings)
        return run(f"audit a.tex {flags}")

    return command


@pytest.mark.slow
def test_the_example_draft(run):
    status, out, _ = run(f"audit '{DRAFT}' --json -o note.html")
    refuted = [(x["file"], x["line"]) for x in json.loads(out) if x["verdict"] == "refuted"]
    assert (status, refuted) == (1, [("main.tex", 21), ("proof.tex", 6), ("proof.tex", 15)])
    assert Path("note.html").read_text("utf-8").count("<h3>") == 3


def test_notes_reach_the_audit(run):
    Path("a.tex").write_text(r"Clearly $\mathbb{E}[x^\top x] = d$.")
    Path("notes.txt").write_text(r"% iclverify: x \sim N(0, I_d)")
    assert [run(f"audit a.tex {flags}")[0] for flags in ("", "--notes notes.txt", "--notes none.txt")] == [3, 0, 2]


@pytest.mark.parametrize(
    ("findings", "status"), [([RIGHT, UNREAD], 0), ([RIGHT, OPEN], 3), ([OPEN, WRONG], 1), ([UNREAD], 3), ([], 3)]
)
def test_exit_statuses(audit, findings, status):
    assert audit(findings)[0] == audit(findings, "--json")[0] == status


def test_it_reports_like_a_linter(audit):
    other = Finding("b.tex", 5, "skipped", "B is not declared", missing=("% iclverify: B",))
    lines = [" ".join(x.split()) for x in audit([RIGHT, WRONG, OPEN, UNREAD, other])[1].splitlines() if x]
    assert lines[:-3] == [
        "a.tex:2: refuted: at x=1, it is 2",
        "step: x + x = 3x",
        "assuming: x > 0",
        "left − right: -x",
        "should be: 2 x",
        "b.tex:3: inconclusive: too noisy",
        "step: a = b",
        "5 steps: 1 confirmed, 1 refuted, 1 inconclusive, 2 skipped.",
    ]
    assert lines[-2:] == ["2 steps % iclverify: B", "1 step % iclverify: A"]


def test_all_lists_every_step(audit):
    out = audit([RIGHT, UNREAD], "--all -o note.tex")[1]
    assert "a.tex:1: confirmed: proved" in out
    assert "b.tex:4: skipped: A is not declared" in out
    assert "b.tex:4" in Path("note.tex").read_text()


def test_the_authors_text_cannot_act_on_the_terminal(audit):
    out = audit([Finding("a\nb.tex", 1, "refuted", "[red]\x1b[2J", "\x1b[2J")])[1]
    assert out.startswith("a b.tex:1: refuted: [red]\\x1b[2J\n")
    assert "\x1b" not in out


def test_a_note_replaces_only_an_unchanged_note(audit):
    assert [audit([WRONG], "-o note.tex")[0] for _ in range(2)] == [1, 1]
    for name in ("a.tex", "section.tex", "note.tex", "note.html", "note.pdf"):
        Path(name).write_text("mine")
        status, out, error = audit([WRONG], f"-o {name}")
        assert (status, out, Path(name).read_text()) == (2, "", "mine")
        assert name in error
