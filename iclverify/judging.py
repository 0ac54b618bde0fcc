"""`check` and `verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iclverify.terminal import STATUS, Json, Seed, say, show_json, show_rows

if TYPE_CHECKING:
    from checks.results import Checked
    from reports.verdicts import Judged

Evidence = Annotated[bool, typer.Option("--evidence", help="Print all the evidence.")]


def status(results: "list[Checked]", *, quiet: bool = False) -> int:
    """Prints each failure. A check that failed outranks one that could not tell."""
    for each in results if not quiet else ():
        say(*each.problem.splitlines(), error=True)
    return min({STATUS[each.status] for each in results} - {0}, default=0)


def _show_evidence(each: "Checked") -> None:
    outcome, claim = each.outcome, each.claim
    said = ": ".join(filter(None, [claim.source or "read as", f"{claim.statement} {claim.note}".strip()]))
    say(f"{outcome.id}: {outcome.verdict} ({outcome.basis}, seed {outcome.seed})", f"  {said}")
    say(*(f"  {x}" for x in outcome.evidence))


def _show(judged: "Judged", *, evidence: bool) -> None:
    from checks.results import counts

    for paper, results in judged:
        say(", ".join(filter(None, [paper.authors, paper.title])), *filter(None, [paper.version]))
        if evidence:
            for each in results:
                _show_evidence(each)
                say("")
        else:
            rows = (
                [x.claim.id, x.claim.statement, x.label, "FAILED" if x.problem else "ok", x.scope, x.headline]
                for x in results
            )
            show_rows(["id", "claim", "verdict", "check", "scope", "deciding figure"], rows)
            say("")
    every = [each for _, results in judged for each in results]
    seeds = ", ".join(map(str, sorted({each.outcome.seed for each in every})))
    say(
        f"{counts(every)}.",
        f"{sum(not x.problem for x in every)} of {len(every)} verdicts are as expected (seed {seeds}).",
    )


def check(
    pattern: Annotated[str, typer.Argument(help="Only claims whose id contains this, or matches it with *.")] = "",
    seed: Seed = None,
    evidence: Evidence = False,
    as_json: Json = False,
) -> int:
    """Judge the papers' claims, as `pytest checks/` does."""
    from checks import suite
    from checks.budget import chosen_seed

    results = suite.run(suite.selected(pattern), chosen_seed(seed))
    if as_json:
        show_json([each.as_dict() for each in results])
    else:
        _show(suite.by_paper(results), evidence=evidence)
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
    from theory.models import values
    from theory.models.errors import BadInput

    if kind is not None and values.choice("--format", kind, ["latex", "markdown", "csv", "json"]) == "json":
        as_json = True
    elif kind is not None and as_json:
        raise BadInput("give --format or --json, not both")
    chosen_seed(seed)
    source = claim_file.read(file)
    results = claim_file.judge(file, source.paper, seed)
    if as_json:
        records = [each.as_dict() for each in results]
        show_json(records if source.is_list else records[0])
    elif kind is not None:
        from reports import verdicts

        print(verdicts.render([(source.paper, results)], kind, label="tab:verdicts"), end="")
    elif source.is_list:
        _show([(source.paper, results)], evidence=evidence)
    else:
        _show_evidence(results[0])
    return status(results, quiet=not source.is_list)
