"""This module reads the sides of a statement in a manuscript's notation, in each way that they may be meant."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from checks.manuscript.notation import COUNTS, Meaning, Notation, family_of
from checks.manuscript.parts import is_enclosed, split
from theory.inputs.formulas import Reading, Text, bounded
from theory.inputs.reader import parser
from theory.inputs.reader.scope import Notes, Scope
from theory.models import nodes
from theory.models.errors import BadInput

MAX_READINGS = 8  # of one side
MAX_TOKENS = 2000


def names_in(notation: Notation, *sides: Text) -> frozenset[str]:
    """Return the names in some sides, whether or not these can be read as a whole."""
    found = set()
    for side in sides:
        for at in range(len(side.tokens)):
            if not at or side.tokens[at - 1].sign not in ("_", "^"):
                with contextlib.suppress(BadInput):
                    found.add(parser.name_of(side.source, side.tokens[at:], notation.scope)[0])
    return frozenset(found)


@dataclass(frozen=True)
class Head:
    """A side such as h or R(η) would define this name, with these parameters."""

    name: str
    parameters: Sequence[str] = ()


def head_of(text: Text, notation: Notation) -> Head | None:
    with contextlib.suppress(BadInput):
        name, exponent, rest = parser.name_of(text.source, text.tokens, notation.scope)
        parameters = [only_name(x, notation) for x in split(text.part(rest[1:-1]))] if is_enclosed(rest) else []
        if exponent is None and (parameters or not rest) and all(parameters):
            return Head(name, parameters)
    return None


def only_name(text: Text, notation: Notation) -> str:
    """Return the name that a side consists of, or nothing."""
    head = head_of(text, notation)
    return head.name if head and not head.parameters else ""


class Undeclared(BadInput):
    """A side uses names that the text has not declared. `lines` guess at their declarations."""

    def __init__(self, spellings: Collection[str], size: str | None = None) -> None:
        super().__init__(f"the text does not declare {', '.join(spellings)}")
        self.lines = tuple(rf"% iclverify: {x} \in \mathbb{{R}}{_size(x) if size is None else size}" for x in spellings)


def _size(spelling: str) -> str:
    is_capital = re.match(r"(\\(math\w+|boldsymbol|bm|(wide)?(hat|tilde)|bar)|[\\{} ])*+[A-ZΑ-Ω]", spelling)
    return r"^{d \times d}" if is_capital else "^d"


@dataclass(frozen=True)
class Readings:
    found: list[Reading]  # the likeliest first
    is_complete: bool
    spellings: dict[str, str]
    problem: str  # why none was found


def _all_readings(side: Text, scope: Scope) -> Readings:
    """Read a side with each choice at its ambiguous forms, those with the fewest second choices first."""
    choices, found, spellings, problem = [frozenset[str]()], list[Reading](), dict[str, str](), ""
    for chosen in islice(choices, MAX_READINGS):
        notes = Notes(chosen, spellings=spellings)
        try:
            found.append(bounded(partial(side.read, replace(scope, notes=notes))))
        except BadInput as error:
            problem = problem or str(error)
        choices += [x for form in notes.ambiguous if (x := chosen | {form}) not in choices]
    scope.notes.spellings.update(spellings)  # findings are written in the author's own notation
    return Readings(list(dict.fromkeys(found)), len(choices) <= MAX_READINGS, spellings, "" if found else problem)


def readings(side: Text, notation: Notation) -> Readings:
    """Return the ways to read a side. Only a small Latin or Greek letter may be new, and is then a number."""
    scope, key = notation.scope, (side.source, *side.tokens)
    if len(side.tokens) > MAX_TOKENS:
        raise BadInput(f"a side may have up to {MAX_TOKENS:,} symbols")
    result = notation.memory[key] = notation.memory.get(key) or _all_readings(side, scope)
    new = {name: x for name, x in result.spellings.items() if not scope.holds(name)}
    for name, spelling in new.items():
        if problem := notation.meanings.get(name, notation.meanings.get(family_of(name), Meaning())).problem:
            raise BadInput(f"{spelling} is not known, as {problem}")
    new = {name: x for name, x in new.items() if name not in (*COUNTS, "pi")}
    doubtful = [x for name, x in new.items() if re.search("^[A-Z]|bold|_[ijkl]$|hat|bar|tilde", name)]
    if doubtful or (new and re.search("matri|vector", result.problem)):
        raise Undeclared(doubtful or new.values())
    if called := re.search(r"may mean a function ([^fgh\s]\S*) or a product", result.problem):
        raise Undeclared([called[1]], size="")
    if result.problem:
        raise BadInput(result.problem)
    if not all(x.body.has(*nodes.RANDOM) for x in result.found[0].expr.atoms(*nodes.MEANS)):
        raise BadInput(r"nothing in an expectation has a law; add one, as in % iclverify: x \sim N(0, I_d)")
    return result


def likeliest(sides: Iterable[Text], notation: Notation) -> Iterator[Reading]:
    """Yield the likeliest reading of each side that has one."""
    for side in sides:
        with contextlib.suppress(BadInput):
            yield readings(side, notation).found[0]
