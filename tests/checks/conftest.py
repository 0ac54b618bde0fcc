import pytest


@pytest.fixture(autouse=True)
def hints(monkeypatch):
    """Seek no hints, which take most of a refutation's time and change no verdict. Their own tests override this."""
    monkeypatch.setattr("checks.judge._slip", lambda *_: None)
