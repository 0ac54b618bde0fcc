"""This module reads claims from a TOML file: one claim, or a paper's list of them."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from checks.budget import chosen_seed
from checks.claim import Claim, Paper
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.formula import KINDS, Formula
from checks.kinds.holds import steps_of
from checks.kinds.optimal import Optimal
from checks.results import Checked, Judged
from checks.verdicts import CONFIRMED, VERDICTS
from checks.words import sentence
from theory.inputs import documents
from theory.inputs.matrix_tables import declared_symbols
from theory.inputs.tokens import plain_name
from theory.models import values
from theory.models.description import among, symbols_of
from theory.models.errors import BadInput, inside
from theory.plumbing.progress import each

MAX_CLAIMS = 1000
_INHERITED = ("format", "model", "task", "grid", "seed", "matrices", "vectors", "preamble", "symbols")
_IMPLIED = {"rival": "beats", "at": "optimal", "formula": KINDS[0], "symbols": "holds"}  # where no kind is given
_SETTING = ("model", "task")
_KEYS_OF = {
    "beats": ("rival", *_SETTING),
    "optimal": ("at", "exact", "growing", "stationary", *_SETTING),
    "holds": ("statement", "symbols", "growing", "preamble"),
    **dict.fromkeys(KINDS, ("formula", "rtol", "growing", "order", "excess", "preamble", *_SETTING)),
}  # the first is needed


@dataclass(frozen=True)
class ClaimFile:
    path: Path
    paper: Paper
    is_list: bool  # whether it has [[claims]]

    def judged(self, seed: int | None) -> Judged:
        """Judge each claim. A refusal names the file and the claim."""
        results = []
        for claim in each(self.paper.claims, "claims", ""):
            with inside(self.path), _in_claim(claim.id):
                results.append(Checked(claim, claim.judge(seed)))
        return [(self.paper, results)]


def _text(table: dict[str, Any], key: str, default: str = "") -> str:
    if not isinstance(text := table.get(key, default), str):
        raise values.wrong(key, "text in quotes", text)
    return text


def _kind(table: dict[str, Any]) -> str:
    usual = next((kind for key, kind in _IMPLIED.items() if key in table), KINDS[0])
    return values.choice("kind", str(table.get("kind", usual)).lower(), _KEYS_OF)


def _foreign(kind: str) -> set[str]:
    """Return the keys that only other kinds take. Any claim may have a statement in its author's words."""
    return set().union(*_KEYS_OF.values()) - {*_KEYS_OF[kind], "statement"}


def _document(table: dict[str, Any], taken: Collection[str] = ()) -> documents.Tables:
    kind, keys = _kind(table), documents.CLAIM_KEYS
    if foreign := _foreign(kind) & table.keys():
        raise BadInput(f"a claim of kind {kind!r} takes no {min(foreign)}; leave it out, or give another kind")
    document = documents.tables(table, keys) if kind == "holds" else documents.document(table, keys, {}, taken)
    if (needed := _KEYS_OF[kind][0]) not in table:
        raise BadInput(f"a claim of kind {kind!r} needs the key {needed}")
    return document


def _assertions(document: documents.Tables) -> Sequence[Kind]:
    options, kind = document.options, _kind(document.options)
    given = {key: options[key] for key in (*_KEYS_OF[kind][1:], "where") if key in options}
    if "growing" in given:
        given["growing"] = plain_name(_text(options, "growing"))
    if not isinstance(document, documents.Document):
        symbols, where = declared_symbols(given.pop("symbols", {}), document.matrices), [given.pop("where", None)]
        return steps_of(_text(options, "statement"), symbols, where=where, grid=document.grid, **given)
    setting = document.model, document.task, document.grid
    if kind == "beats":
        return [Beats(document.model, options["rival"], document.task, document.grid, **given)]
    if kind == "optimal":
        at = {plain_name(name): x for name, x in documents.checked_table("at", options["at"]).items()}
        return [Optimal(at, *setting, **given)]
    return [Formula(options["formula"], *setting, kind=options.get("kind") and kind, **given)]


def _claim(document: documents.Tables, name: str) -> Claim:
    options, assertions = document.options, _assertions(document)
    read = "; ".join(sentence(x.reading()) for x in assertions)  # which checks the whole claim, before any is judged
    said = "" if _kind(options) == "holds" else _text(options, "statement")
    return Claim(
        name,
        _text(options, "source"),
        f"{said} ({read})" if said else read,
        assertions,
        expected=values.choice("expected", options.get("expected", CONFIRMED), VERDICTS),
        note=_text(options, "note"),
        wording=said,
        seed=chosen_seed(options["seed"]) if "seed" in options else None,
    )


def _names(document: documents.Tables) -> set[str]:
    if not isinstance(document, documents.Document):
        return {name for step in _assertions(replace(document, grid={})) for name in step.family.symbols}
    rivals = [document.options["rival"]] if "rival" in document.options else []
    return set(symbols_of(document.model, document.task, *rivals))


def _id(table: dict[str, Any], default: str) -> str:
    return _text(table, "id", _text(table, "name", default))


def _in_claim(name: str) -> AbstractContextManager[None]:
    return inside(f"in claim {values.shown(name)}")


def _listed(data: dict[str, Any]) -> Iterator[Claim]:
    tables, shared, taken = data["claims"], among(data, _INHERITED), documents.symbols_in(data)
    if not isinstance(tables, list) or not 1 <= len(tables) <= MAX_CLAIMS:
        raise BadInput(f"claims must be a list of 1 to {MAX_CLAIMS:,} tables, each headed [[claims]]")
    used = _names(documents.document(shared, _INHERITED, {}, taken)) if "model" in shared else set()
    found = {}
    for k, table in enumerate(tables, 1):
        own = documents.checked_table(f"claim {k}", table)
        if (name := _id(own, f"claim-{k}")) in found:
            raise BadInput(f"two claims have the id {values.shown(name)}")
        with _in_claim(name):
            document = _document(among(shared, shared.keys() - _foreign(_kind(own))) | own, taken)
            found[name] = document, "grid" in shared and "grid" not in own
            used |= _names(document) if "grid" in shared else set()
    for name, (document, inherits_grid) in found.items():
        with _in_claim(name):
            yield _claim(_with_needed_grid(document, used) if inherits_grid else document, name)


def _with_needed_grid(document: documents.Tables, used: set[str]) -> documents.Tables:
    """Drop from the file's grid the symbols of other claims, and those that this claim lets vary."""
    options = document.options
    unneeded = used - _names(document)
    if isinstance(options.get("at"), dict):
        unneeded |= {*map(plain_name, options["at"]), *(() if options.get("exact") else ["D"])}
    return replace(document, grid=among(document.grid, document.grid.keys() - unneeded))


def read(path: Path) -> ClaimFile:
    def build(data: dict[str, Any]) -> ClaimFile:
        if "claims" not in data:
            claim = _claim(_document(data), _id(data, path.stem))
            return ClaimFile(path, Paper(claim.id, [claim]), is_list=False)
        documents.checked_table("a file with [[claims]]", data, [*_INHERITED, "paper", "claims"])
        about = documents.checked_table("[paper]", data.get("paper", {}), ["title", "authors", "version"])
        texts = {"title": path.stem} | {key: _text(about, key) for key in about}
        return ClaimFile(path, Paper(claims=list(_listed(data)), **texts), is_list=True)  # type: ignore[arg-type]

    return documents.read_with(path, build)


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
