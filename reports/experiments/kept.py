"""This module holds the training results that come with the package: one for each experiment."""

from pathlib import Path

from theory.plumbing.results import Result, read

FOLDER = Path(__file__).parent.parent / "results"


def results() -> dict[str, Result]:
    """Read the kept results, by the name of their experiment."""
    return {path.stem: read(path) for path in sorted(FOLDER.glob("*.json"))}
