import pytest


@pytest.fixture(autouse=True)
def _one_thread():
    """Tiny networks gain nothing from more, and on a busy machine they lose much."""
    torch = pytest.importorskip("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
