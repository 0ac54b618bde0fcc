"""Judge the claim in a TOML file."""

from pathlib import Path
from typing import Any

from checks.comparison import beats
from checks.verdicts import Outcome
from checks.verification import KINDS, verify
from theory.inputs import documents
from theory.models import values


def judged(path: Path, seed: int | None = None) -> Outcome:
    document = documents.read(path, documents.CLAIM_KEYS)
    options: dict[str, Any] = {"name": path.stem} | document.options | ({} if seed is None else {"seed": seed})
    try:
        kind = values.choice(
            "kind", options.pop("kind", "beats" if "rival" in options else KINDS[0]), [*KINDS, "beats"]
        )
        needed, unused = ("rival", "formula") if kind == "beats" else ("formula", "rival")
        if needed not in options or unused in options:
            raise ValueError(f"a claim of kind {kind!r} needs a {needed}, and takes no {unused}")
        if kind == "beats":
            return beats(document.model, options.pop("rival"), document.task, document.grid, **options)
        return verify(options.pop("formula"), document.model, document.task, document.grid, kind=kind, **options)
    except ValueError as error:
        raise type(error)(f"{path}: {error}") from None
