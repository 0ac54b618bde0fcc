"""`check` and `verify`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from iclverify.terminal import STATUS, Json, Seed, say, show_json, show_rows


def status(results: list[Any]) -> int:
    """Prints each failure. A check that failed outranks one that could not tell."""
    for each in results:
        say(*each.problem.splitlines(), error=True)
    return min({STATUS[each.status] for each in results} - {0}, default=0)


def check(
    pattern: Annotated[str, typer.Argument(help="Only claims whose id contains this, or matches it with *.")] = "",
    seed: Seed = None,
    evidence: Annotated[bool, typer.Option("--evidence", help="Print all the evidence.")] = False,
    as_json: Json = False,
) -> int:
    """Judge the papers' claims, as `pytest checks/` does."""
    from checks import suite
    from checks.budget import chosen_seed

    seed = chosen_seed(seed)
    results = suite.run(suite.selected(pattern), seed)
    if as_json:
        show_json([each.as_dict() for each in results])
        return status(results)
    if evidence:
        for each in results:
            head, *rest = repr(each.outcome).splitlines()
            say(head, f"  {each.claim.source}: {each.claim.statement} {each.claim.note}", *rest, "")
    else:
        rows = ([x.claim.id, x.label, "FAILED" if x.problem else "ok", x.headline] for x in results)
        show_rows(["claim", "verdict", "check", "deciding figures"], rows)
    say(f"{sum(not each.problem for each in results)} of {len(results)} verdicts are as on record (seed {seed}).")
    return status(results)


def verify(
    file: Annotated[Path, typer.Argument(help="A claim file (TOML).")],
    seed: Seed = None,
    as_json: Json = False,
) -> int:
    """Judge a formula or a comparison of your own."""
    from checks.claim_file import judged

    outcome = judged(file, seed)
    if as_json:
        show_json(outcome.as_dict())
    else:
        say(
            f"{outcome.id}: {outcome.verdict} ({outcome.basis}, seed {outcome.seed})",
            *(f"  {x}" for x in outcome.evidence),
        )
    return STATUS[outcome.verdict]
