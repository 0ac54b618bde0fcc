"""The audit on generated manuscripts: no true step refuted, no false one confirmed, and 90% of each decided.

It also times the example draft, whose target is 5 s, and ten times its steps, whose target is 12 times as long.

Run: python -m benchmarks.audit [manuscripts] [first seed] [-v] [--cpu]
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.common import machine, table
from benchmarks.manuscripts import Manuscript, manuscript, typeset
from benchmarks.textbook import mislabelled, tree
from checks import audit

DRAFT = Path(__file__).parents[1] / "examples" / "draft"
COLUMNS = ("true", "true confirmed", "true refuted", "false", "false refuted", "false confirmed")
TIMED = "from benchmarks.common import clock; t = clock(); import checks; print(len(checks.audit({!r})), clock() - t)"


def results(paper: Manuscript) -> list[tuple[str, bool, str, str]]:
    """Each step's topic, truth, verdict and description. A refuted declaration counts as a true step."""
    with tempfile.TemporaryDirectory() as folder:
        findings = {(x.file, x.line): x for x in sorted(audit(paper.write(Path(folder))), key=refuted)}
    rows = []
    for (file, line), planted in paper.steps.items():
        finding = findings.pop((file, line), None)
        verdict, reason = (finding.verdict, finding.reason) if finding else ("skipped", "no step was found")
        text = f"{file}:{line}: {typeset(tree(planted.step.left), paper.style)} {planted.text}\n    {reason}"
        rows.append((planted.step.topic, planted.true, verdict, text))
    accused = filter(refuted, findings.values())
    return rows + [("declarations", True, x.verdict, f"{x.file}:{x.line}: {x.step}\n    {x.reason}") for x in accused]


def refuted(finding) -> bool:
    return finding.verdict == "refuted"


def timed(copies: int) -> tuple[int, float]:
    """The steps and the seconds, in a new process, of the draft with its text repeated.

    Each copy has letters of its own, so that no copy is answered from a cache.
    """
    head, body, _ = re.split(r"\\(?:begin|end)\{document\}", (DRAFT / "main.tex").read_text())
    head = head.replace(r"\input{macros}", (DRAFT / "macros.tex").read_text())
    body = body.replace(r"\input{proof}", (DRAFT / "proof.tex").read_text())
    text = "".join(rf"\renewcommand{{\bH}}{{\mathbf{{{letter}}}}}{body}" for letter in "HBCFGJKLMQ"[:copies])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "main.tex"
        path.write_text(rf"{head}\begin{{document}}{text}\end{{document}}")
        command = [sys.executable, "-c", TIMED.format(str(path)), *sys.argv[1:]]
        steps, spent = subprocess.check_output(command, text=True).split()
    return int(steps), float(spent)


def main(count: int = 30, first: int = 0) -> None:
    if wrong := mislabelled():
        sys.exit(f"NumPy disagrees with the textbook: {wrong}")
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(first, first + count):
        paper = manuscript(seed)
        for topic, true, verdict, text in results(paper):
            truth = "true" if true else "false"
            for group in (topic, f"style: {paper.style.name}", "total"):
                tallies[group].update([truth, f"{truth} {verdict}"])
            if "-v" in sys.argv and verdict != ("confirmed" if true else "refuted"):
                print(f"seed {seed}, {truth} {verdict}, {text}", flush=True)
    print(machine(), end="\n\n")
    groups = sorted(tallies, key=lambda group: (group == "total", group.startswith("style"), group))
    table(["steps", *COLUMNS], [[group, *(str(tallies[group][column]) for column in COLUMNS)] for group in groups])
    total = tallies["total"]
    for truth in ("true", "false"):
        decided = total[f"{truth} confirmed"] + total[f"{truth} refuted"]
        print(f"Of the {truth} steps, {decided / total[truth]:.0%} are decided (target 90%).", flush=True)
    (steps, once), (more, tenfold) = timed(1), timed(10)
    print(f"The draft's {steps} steps take {once:.1f} s with the import (target 5 s).")
    print(f"{more} steps take {tenfold / once:.1f} times as long (target 12).")
    sys.exit(total["true refuted"] + total["false confirmed"] > 0)


if __name__ == "__main__":
    main(*(int(argument) for argument in sys.argv[1:] if argument.isdigit()))
