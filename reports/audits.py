"""This module words an audit, for the terminal and a referee's note alike."""

from collections import Counter
from collections.abc import Iterator, Sequence

from checks import Finding
from checks.verdicts import INCONCLUSIVE, REFUTED, VERDICTS

_SUGGESTED = 5  # declarations


def listed(findings: Sequence[Finding], everything: bool) -> list[Finding]:
    return [x for x in findings if everything or x.verdict in (REFUTED, INCONCLUSIVE)]


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}"


def details(finding: Finding) -> list[tuple[str, str]]:
    """Return the label and the text of each line under a finding. All but the assumptions are LaTeX."""
    rows = [
        ("step", finding.step),
        ("assuming", "; ".join(finding.assumptions)),
        ("left − right", finding.difference),
        ("should be", finding.correction),
    ]
    return [(label, text) for label, text in rows if text]


def total(findings: Sequence[Finding]) -> str:
    tally = Counter(x.verdict for x in findings)
    counts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in (*VERDICTS, "skipped"))
    warning = "" if tally.keys() & VERDICTS else " No step was judged."
    return f"{_steps(len(findings))}: {counts}.{warning}"


def _steps(count: int) -> str:
    return f"{count} step{'' if count == 1 else 's'}"


def lines(findings: Sequence[Finding], everything: bool) -> Iterator[str]:
    """Yield what a linter would print: the findings, their sum, and the declarations that most steps wait for."""
    for finding in listed(findings, everything):
        yield f"{place(finding)}: {finding.verdict}: {finding.reason}"
        yield from (f"  {label + ':':<14}{text}" for label, text in details(finding))
        yield ""
    yield total(findings)
    if wanted := Counter(line for x in findings for line in dict.fromkeys(x.missing)).most_common(_SUGGESTED):
        yield "To have more steps judged, add lines like these to the source or to --notes, with the right shapes:"
        yield from (f"  {_steps(count):>10}  {line}" for line, count in wanted)
