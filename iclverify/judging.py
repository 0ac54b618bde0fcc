"""This module holds the commands `check`, `verify` and `audit`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from iclverify.terminal import STATUS, Json, Seed, file_name, read_by, say, show_json, table_format

if TYPE_CHECKING:
    from checks.results import Checked, Judged

Evidence = Annotated[bool, typer.Option("--evidence", help="Print all the evidence.")]


def _worst(verdicts: Iterable[str]) -> int:
    """Return the exit status. A check that failed outranks one that could not tell."""
    return min({STATUS[x] for x in verdicts} - {0}, default=0)


def status(results: "list[Checked]", *, quiet: bool = False) -> int:
    """Print each failure, and return the exit status."""
    for each in results if not quiet else ():
        say(*each.problem.splitlines(), error=True)
    return _worst(each.status for each in results)


def _show_evidence(each: "Checked") -> None:
    say(
        each.outcome.title,
        f"  {each.claim.source or 'read as'}: {each.with_note}",
        *(f"  {x}" for x in each.outcome.evidence),
    )


def _show(judged: "Judged", *, evidence: bool) -> None:
    from checks.results import all_results, summary

    for each in all_results(judged) if evidence else ():
        _show_evidence(each)
        say("")
    say(*summary(judged))


def check(
    pattern: Annotated[str, typer.Argument(help="Only claims whose id contains this, or matches it with *.")] = "",
    seed: Seed = None,
    evidence: Evidence = False,
    as_json: Json = False,
) -> int:
    """Judge the papers' claims, as `pytest checks/` does."""
    from checks import suite
    from checks.budget import chosen_seed

    claims, seed = suite.selected(pattern), chosen_seed(seed)
    with suite.judging_ahead(claims, seed):
        results = suite.run(claims, seed)
    if as_json:
        show_json([each.as_dict() for each in results])
    else:
        _show(suite.by_paper(results), evidence=evidence or bool(pattern))
    return status(results)


def verify(
    file: Annotated[Path, typer.Argument(help="A TOML file with one claim, or a list of them.")],
    seed: Seed = None,
    evidence: Evidence = False,
    kind: Annotated[str | None, typer.Option("--format", help="Print the table as latex, markdown or csv.")] = None,
    as_json: Json = False,
) -> int:
    """Judge claims of your own. The status is 0 if each verdict is the expected one."""
    from checks import claim_file
    from checks.budget import chosen_seed
    from checks.results import all_results

    chosen_seed(seed)
    kind, source = table_format(kind, as_json), claim_file.read(file)
    results = all_results(judged := source.judged(seed))
    if kind == "json":
        records = [each.as_dict() for each in results]
        show_json(records if source.is_list else records[0])
    elif kind:
        from reports import verdicts

        print(verdicts.render(judged, kind, label="tab:verdicts"), end="")
    elif source.is_list:
        _show(judged, evidence=evidence)
    else:
        _show_evidence(results[0])
    return status(results, quiet=not (source.is_list and kind))


def audit(
    file: Annotated[Path, typer.Argument(help="The main LaTeX file, or Markdown with mathematics.")],
    notes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Declarations that the source gives only in words.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List the confirmed and skipped steps too.")] = False,
    path: Annotated[Any, read_by(file_name, "PATH", "Write a referee's note: .html or .tex.", "--output", "-o")] = None,
    seed: Seed = None,
    as_json: Json = False,
) -> int:
    """Check each step of a manuscript's mathematics."""
    import checks
    from reports import audits

    if path:
        from reports import referee

        leave = referee.note_permit(path, [file, notes])
    findings = checks.audit(file, notes, seed=seed)
    if as_json:
        show_json([asdict(x) for x in findings])
    else:
        say(*audits.lines(findings, everything))
    if path:
        leave.write(path, referee.note(path, file, findings, everything, seed))
        say(f"wrote {path}", error=True)
    return _worst([x.verdict for x in findings if x.verdict in STATUS] or ["inconclusive"])
