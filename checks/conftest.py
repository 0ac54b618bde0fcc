"""The seed option, and the table that ends a run."""

from typing import Any

import pytest

from checks.budget import chosen_seed
from checks.results import Checked, counts
from checks.suite import by_paper
from theory.models.errors import BadInput

_RESULTS = pytest.StashKey[list[Checked]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seed", type=int, help="seed of the checks' simulations (default: ICLVERIFY_SEED, or 0)")


@pytest.fixture(scope="session")
def seed(pytestconfig: pytest.Config) -> int:
    try:
        return chosen_seed(pytestconfig.getoption("--seed", None))
    except BadInput as error:
        pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)


@pytest.fixture(scope="session")
def results(pytestconfig: pytest.Config) -> list[Checked]:
    return pytestconfig.stash.setdefault(_RESULTS, [])


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if results := config.stash.get(_RESULTS, []):
        terminalreporter.section(f"verdicts, seed {results[0].outcome.seed}")
        for paper, own in by_paper(results):
            terminalreporter.line(f"\n{', '.join(filter(None, [paper.authors, paper.title]))}", bold=True)
            for each in own:
                claim, failed = each.claim, "FAILED: " * bool(each.problem)
                terminalreporter.line(f"{failed}{claim.id}: {each.label}", red=bool(each.problem))
                for text in (f"{claim.source}: {claim.statement}", f"scope: {each.scope}", each.headline):
                    terminalreporter.line(f"    {text}")
        terminalreporter.line(f"\n{counts(results)}.", bold=True)
