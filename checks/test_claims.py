"""Every claim gets its recorded verdict, and every control is refuted."""

import pytest

from checks.suite import CLAIMS, check, judging_ahead
from checks.verdicts import REFUTED


@pytest.fixture(scope="module", autouse=True)
def on_all_cores(request, seed):
    """Share the selected claims among processes, unless pytest-xdist does so already."""
    claims = [x.callspec.params["claim"] for x in request.session.items if getattr(x, "function", None) is test_claim]
    with judging_ahead([] if hasattr(request.config, "workerinput") else claims, seed):
        yield


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.id)
def test_claim(claim, seed, results):
    checked = check(claim, seed)
    results.append(checked)
    if checked.problem:
        pytest.fail(checked.problem, pytrace=False)
    if claim.expected == REFUTED:
        routes = {x.route for x in checked.outcome.deciding}
        assert len(routes) >= 2, f"a refutation needs two routes\n{checked.outcome}"
