import numpy as np
import pytest

from checks.papers.flows import plateaus
from theory import Flow


@pytest.mark.parametrize("drops", [[], [30], [10, 100, 130]])
def test_plateaus_are_the_levels_between_the_drops(drops):
    times = np.geomspace(1, 1000, 2000)
    loss = 1 - sum((0.1 + 0.1 * np.tanh(times - x) for x in drops), 0 * times)
    assert plateaus(Flow(times, loss, {}, False)) == pytest.approx(1 - 0.2 * np.arange(len(drops) + 1), abs=1e-6)
