import pytest

from benchmarks.audit import results
from benchmarks.manuscripts import STYLES, manuscript


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(STYLES)), ids=[style.name for style in STYLES])
def test_no_generated_step_gets_a_wrong_verdict(seed):
    rows = results(manuscript(seed, size=4))
    assert not [text for _, true, verdict, text in rows if verdict == ("refuted" if true else "confirmed")]
    assert any(verdict in ("confirmed", "refuted") for _, _, verdict, _ in rows)
