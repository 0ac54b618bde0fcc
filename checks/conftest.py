"""This module holds the seed option, and the summary that ends a run."""

from typing import Any

import pytest

from checks.budget import chosen_seed
from checks.results import Checked, summary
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
        terminalreporter.section("verdicts")
        for line in summary(by_paper(results)):
            terminalreporter.line(line, red=line.lstrip().startswith("UNEXPECTED"))
        terminalreporter.line("For the evidence on a claim, run: iclverify check ID")
