"""A small sample of `benchmarks/soundness.py`."""

import pytest

from tests import known_truth


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("family", known_truth.SHARES, ids=lambda family: family.__name__)
def test_claims_of_known_truth(family, seed):
    claim = known_truth.claim(seed, family)
    outcome = claim.judge()
    assert not claim.fault(outcome), outcome
