import pytest

from checks import suite

QUICK = ("cui/thm4.2/condition", "cui/thm4.2/condition/corrected", "cui/thm5.4/rate")


@pytest.fixture
def claims(monkeypatch):
    """All claims if this process has judged them, as it has after checks/. Otherwise a few quick ones."""
    if suite.check.cache_info().currsize < len(suite.CLAIMS):
        monkeypatch.setattr(suite, "CLAIMS", [x for x in suite.CLAIMS if x.id in QUICK])
    return suite.CLAIMS
