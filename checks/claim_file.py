"""Claims from a TOML file: one claim, or a paper's list of them."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from checks.budget import chosen_seed
from checks.claim import Claim, Paper
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.formula import KINDS, Formula
from checks.kinds.optimal import Optimal
from checks.results import Checked
from checks.verdicts import CONFIRMED, VERDICTS
from checks.words import sentence
from theory.inputs import documents
from theory.inputs.tokens import plain_name
from theory.models import values
from theory.models.description import symbols_of
from theory.models.errors import BadInput
from theory.plumbing.progress import progress

MAX_CLAIMS = 1000
_INHERITED = ("format", "model", "task", "grid", "seed", "matrices", "vectors")
_FORMULA_KEYS = ("formula", "rtol", "growing", "order", "excess")
_KEYS_OF = {
    "beats": ("rival",),
    "optimal": ("at", "exact", "growing", "stationary"),
    **dict.fromkeys(KINDS, _FORMULA_KEYS),
}  # the first is needed


@dataclass(frozen=True)
class ClaimFile:
    paper: Paper
    is_list: bool  # whether it has [[claims]]


def _text(table: dict[str, Any], key: str, default: str = "") -> str:
    if not isinstance(text := table.get(key, default), str):
        raise BadInput(f"{key} must be text in quotes, got {values.shown(text)}")
    return text


def _assertion(document: documents.Document) -> Kind:
    options = document.options
    usual = "beats" if "rival" in options else "optimal" if "at" in options else KINDS[0]
    kind = values.choice("kind", options.get("kind", usual), _KEYS_OF)
    needed, *optional = _KEYS_OF[kind]
    foreign = [key for keys in _KEYS_OF.values() for key in keys if key in options and key not in _KEYS_OF[kind]]
    problems = [f"takes no {key}" for key in foreign[:1]]
    if needed not in options or problems:
        problems = problems if needed in options else [f"needs the key {needed}", *problems]
        raise BadInput(f"a claim of kind {kind!r} {', and '.join(problems)}")
    given = {key: options[key] for key in (*optional, "where") if key in options}
    if "growing" in given:
        given["growing"] = plain_name(_text(options, "growing"))
    setting = document.model, document.task, document.grid
    if kind == "beats":
        return Beats(document.model, options["rival"], document.task, document.grid, **given)
    if kind == "optimal":
        at = {plain_name(name): x for name, x in documents.checked_table("at", options["at"]).items()}
        return Optimal(at, *setting, **given)
    return Formula(options["formula"], *setting, kind=options.get("kind") and kind, **given)


def _claim(document: documents.Document, name: str) -> Claim:
    options, assertion = document.options, _assertion(document)
    read = sentence(assertion.reading())  # which checks the whole claim, before any is judged
    said = _text(options, "statement")
    return Claim(
        _text(options, "id", options.get("name", name)),
        _text(options, "source"),
        f"{said} ({read})" if said else read,
        [assertion],
        expected=values.choice("expected", options.get("expected", CONFIRMED), VERDICTS),
        note=_text(options, "note"),
        wording=said,
        seed=chosen_seed(options["seed"]) if "seed" in options else None,
    )


def _names(document: documents.Document) -> set[str]:
    rivals = [document.options["rival"]] if "rival" in document.options else []
    return set(symbols_of(document.model, document.task, *rivals))


def _listed(data: dict[str, Any]) -> list[Claim]:
    tables, shared = data["claims"], {key: data[key] for key in _INHERITED if key in data}
    if not isinstance(tables, list) or not 1 <= len(tables) <= MAX_CLAIMS:
        raise BadInput(f"claims must be a list of 1 to {MAX_CLAIMS:,} tables, each headed [[claims]]")
    taken = documents.symbols_in(shared, *tables)
    found, used = [], _names(documents.document(shared, ["seed"], taken=taken)) if "model" in shared else set()

    def in_claim(k: int, error: BadInput) -> BadInput:
        name = tables[k].get("id") if isinstance(tables[k], dict) else None
        return type(error)(f"in claim {k + 1 if name is None else values.shown(name)}: {error}")

    for k, table in enumerate(tables):
        try:
            keys = documents.CLAIM_KEYS
            found.append(
                documents.document(
                    shared | documents.checked_table("it", table, [*keys, *_INHERITED[1:]]), keys, taken=taken
                )
            )
        except BadInput as error:
            raise in_claim(k, error) from None
    used, claims = used.union(*map(_names, found)), []
    for k, document in enumerate(found):
        try:
            if "grid" not in tables[k]:
                document = _with_needed_grid(document, used)
            claims.append(_claim(document, f"claim-{k + 1}"))
        except BadInput as error:
            raise in_claim(k, error) from None
    if twice := [name for name, count in Counter(claim.id for claim in claims).items() if count > 1]:
        raise BadInput(f"two claims have the id {values.shown(twice[0])}")
    return claims


def _with_needed_grid(document: documents.Document, used: set[str]) -> documents.Document:
    """Of the file's grid, a claim leaves out other claims' symbols, and those that it lets vary itself."""
    options = document.options
    unneeded = used - _names(document)
    if isinstance(options.get("at"), dict):
        unneeded |= {*map(plain_name, options["at"]), *(() if options.get("exact") else ["D"])}
    return replace(document, grid={name: axis for name, axis in document.grid.items() if name not in unneeded})


def read(path: Path) -> ClaimFile:
    def build(data: dict[str, Any]) -> ClaimFile:
        if "claims" not in data:
            claim = _claim(documents.document(data, documents.CLAIM_KEYS), path.stem)
            return ClaimFile(Paper(claim.id, [claim]), is_list=False)
        documents.checked_table("a file with [[claims]]", data, [*_INHERITED, "paper", "claims"])
        about = documents.checked_table("[paper]", data.get("paper", {}), ["title", "authors", "version"])
        claims, labels = _listed(data), {key: _text(about, key) for key in ("authors", "version")}
        return ClaimFile(
            Paper(_text(about, "title", path.stem), claims, authors=labels["authors"], version=labels["version"]),
            is_list=True,
        )

    return documents.read_with(path, build)


def judge(path: Path, paper: Paper, seed: int | None) -> list[Checked]:
    """The claims that were read from `path`. A refusal names the file and the claim."""
    results = []
    with progress(len(paper.claims), "claims") as bar:
        for claim in paper.claims:
            try:
                results.append(Checked(claim, claim.judge(seed)))
            except BadInput as error:
                raise type(error)(f"{path}: in claim {values.shown(claim.id)}: {error}") from None
            bar.update()
    return results


def load(path: str | os.PathLike[str]) -> list[Claim]:
    """Read the claims of a TOML file. Nothing is judged yet, but all of the file is checked.

    Parameters
    ----------
    path : str or path
        A file of one claim, or of several under `[[claims]]`.

    Returns
    -------
    list of Claim
        Each has `.id`, `.expected` and `.judge()`, which gives an `Outcome`.

    Examples
    --------
    >>> [(claim.id, claim.judge().verdict == claim.expected) for claim in load("examples/paper.toml")]
    [('loss', True), ('best-step', True), ('floor', True), ('proportional', True)]
    """
    return list(read(values.path("path", path)).paper.claims)
