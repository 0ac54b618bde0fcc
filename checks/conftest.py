"""The seed option, and the table that ends a run."""

from typing import Any

import pytest

from checks.budget import chosen_seed
from checks.suite import Checked

_RESULTS = pytest.StashKey[list[Checked]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seed", type=int, help="seed of the checks' simulations (default: ICLVERIFY_SEED, or 0)")


@pytest.fixture(scope="session")
def seed(pytestconfig: pytest.Config) -> int:
    try:
        return chosen_seed(pytestconfig.getoption("--seed", None))
    except ValueError as error:
        pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)


@pytest.fixture(scope="session")
def results(pytestconfig: pytest.Config) -> list[Checked]:
    return pytestconfig.stash.setdefault(_RESULTS, [])


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if results := config.stash.get(_RESULTS, []):
        terminalreporter.section(f"verdicts, seed {results[0].outcome.seed}")
        width = max(len(each.claim.id) for each in results)
        for each in results:
            figures = f"{'FAILED: ' if each.problem else ''}{each.headline}"
            line = f"{each.claim.id:{width}}  {each.label:24}  {figures}"
            terminalreporter.line(line, red=bool(each.problem))
