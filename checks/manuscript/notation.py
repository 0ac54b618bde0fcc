"""What a manuscript has said of its names so far: shapes, laws, definitions and hypotheses."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import sympy as sp

from theory.inputs.formulas import Reading, Text, bounded
from theory.inputs.reader import parser
from theory.inputs.reader.latex import Token, closing, outermost
from theory.inputs.reader.scope import Notes, Scope
from theory.models import nodes
from theory.models.errors import BadInput

INDICES = ("i", "j", "k", "l", "t")
MAX_READINGS = 8  # of one side, and of one step
MAX_TOKENS = 2000
OTHER_LIMIT = "?"  # the text takes a limit in which something else than one size grows
_MAPS = ("values", "families", "functions", "spellings", "unread")
COUNTS = ("d", "D", "n", "N")


@dataclass(frozen=True)
class Hypothesis:
    """Something that the text may assume: a condition, a value for a name, a property in words, or what is unread."""

    text: str
    names: frozenset[str]  # that it speaks of
    condition: Any = None
    value: tuple[str, sp.Expr] | None = None
    word: str = ""
    is_certain: bool = False  # an `iclverify:` comment says it
    is_near: bool = True  # it stands in this paragraph, or in the result that is being proved
    lasts: bool = False  # it is part of a declaration, and so stays near

    @staticmethod
    def of(text: str, sides: sp.Tuple, sign: str, is_certain: bool) -> "Hypothesis":
        """Return what a relation supposes, in a form that can be put to use if there is one."""
        left, right = sides
        found = Hypothesis(text, frozenset(x.name for x in sides.free_symbols), is_certain=is_certain)
        is_symbol = isinstance(left, (sp.Symbol, sp.MatrixSymbol, *nodes.RANDOM))
        if is_symbol and left.is_Matrix and (right == left.T or (sign in ("⪰", "≻") and right == 0)):
            return replace(found, word="symmetric" if sign == "==" else "positive definite")
        if is_symbol and sign == "==" and not right.has(left) and (left.is_Matrix == right.is_Matrix or right == 0):
            value = sp.ZeroMatrix(*left.shape) if left.is_Matrix and right == 0 else right
            return replace(found, names=frozenset([left.name]), value=(left.name, value))
        if sign in ("<", "<=", ">", ">=") and not (left.is_Matrix or right.is_Matrix or sides.has(*nodes.RANDOM)):
            return replace(found, condition=sp.Rel(left, right, sign))
        return found


@dataclass(frozen=True)
class Notation:
    values: Mapping[str, sp.Expr] = field(default_factory=dict)
    families: Mapping[str, sp.Expr] = field(default_factory=dict)
    functions: Mapping[str, tuple[sp.Basic, ...]] = field(default_factory=dict)
    hypotheses: tuple[Hypothesis, ...] = ()
    count: sp.Expr | None = None
    spellings: Mapping[str, str] = field(default_factory=dict)
    unread: Mapping[str, str] = field(default_factory=dict)  # names whose meaning is not known, with the reason
    fresh: frozenset[str] = frozenset()  # the names that this section has defined
    declared: frozenset[str] = frozenset()  # those whose set the text has given
    growing: str | None = None
    memory: dict[Any, Any] = field(default_factory=dict, compare=False)  # of readings, until a name changes

    @property
    def scope(self) -> Scope:
        known = [name for name, x in self.values.items() if not x.is_Matrix]
        return Scope(known, self.values, self.families, self.functions, self.count, is_lenient=True)

    def value(self, name: str) -> sp.Expr | None:
        return self.scope.value(name)

    def is_free(self, name: str) -> bool:
        """Say whether a name is a symbol of its own, and not defined by others."""
        found = self.value(name)
        return getattr(found, "name", None) == name if found is not None else name in COUNTS

    def is_random(self, name: str) -> bool:
        return isinstance(self.value(name), nodes.RANDOM)

    @property
    def gaussians(self) -> list[sp.Expr]:
        return [x for x in (*self.values.values(), *self.families.values()) if isinstance(x, nodes.RANDOM)]

    def names_in(self, *sides: Text) -> frozenset[str]:
        """Return the names in some sides, whether or not these can be read as a whole."""
        parts = (
            side.part(side.tokens[at:])
            for side in sides
            for at in range(len(side.tokens))
            if not at or side.tokens[at - 1].sign not in ("_", "^")
        )
        return frozenset(x[0] for part in parts if (x := name_in(part, self, any_power=True)))

    def about(self, formula: sp.Basic) -> list[Hypothesis]:
        """List the hypotheses that speak of a name in a formula. One that cannot be used needs more than a size."""
        names = nodes.names_in(formula)
        names |= {f"{name.rpartition('_')[0]}_i" for name in names}
        return [
            x
            for x in dict.fromkeys(self.hypotheses)
            if (x.names if x.value or x.names <= set(COUNTS) else x.names - set(COUNTS)) & names
        ]

    def farther(self, *, is_new_section: bool) -> "Notation":
        """Return the notation after the end of a paragraph."""
        hypotheses = tuple(dict.fromkeys(replace(x, is_near=x.lasts) for x in self.hypotheses))
        return replace(self, hypotheses=hypotheses, growing=None, fresh=frozenset() if is_new_section else self.fresh)

    def with_all_of(self, other: "Notation") -> "Notation":
        """Return the notation of a result, with what the text has added since."""
        maps: dict[str, Any] = {key: {**getattr(self, key), **getattr(other, key)} for key in _MAPS}
        hypotheses = (*self.hypotheses, *other.hypotheses)
        return replace(other, **maps, hypotheses=hypotheses, count=other.count or self.count, memory={})

    def assuming(self, *hypotheses: Hypothesis) -> "Notation":
        return replace(self, hypotheses=(*self.hypotheses, *hypotheses))

    def forgetting(self, name: str, reason: str) -> "Notation":
        """Note that a name now means something that is not known, and so does whatever it defines."""
        stem = name.rpartition("_")[0] if name.endswith(tuple(f"_{x}" for x in INDICES)) else name

        def uses(x: sp.Expr) -> bool:
            return any(
                name == y.name or (y.name.startswith(f"{stem}_") and stem != name)
                for y in x.atoms(sp.Symbol, sp.MatrixSymbol, *nodes.RANDOM)
            )

        lost = {name, stem} | {key for key, x in (*self.values.items(), *self.families.items()) if uses(x)}
        values, families = (
            {key: x for key, x in each.items() if key not in lost} for each in (self.values, self.families)
        )
        functions = {key: x for key, x in self.functions.items() if key not in lost}
        return replace(
            self,
            values=values,
            families=families,
            functions=functions,
            memory={},
            unread={**self.unread, **dict.fromkeys(lost, reason)},
        )

    def with_name(
        self, name: str, value: sp.Expr, parameters: tuple[sp.Basic, ...] = (), *, is_family: bool = False
    ) -> "Notation":
        """Give a name a meaning. A symbol that gets a new law or shape gets it in the definitions that use it, too."""
        stem, _, index = name.rpartition("_")
        is_family = is_family or (index in INDICES and bool(nodes.members_in(value, index)) and not parameters)
        old, now = self.families.get(stem) if is_family else self.values.get(name), self
        value = nodes.reindexed(value, index, "i") if is_family else value
        if old is not None and old != value and getattr(old, "name", "") == (f"{stem}_i" if is_family else name):
            if getattr(old, "shape", None) != getattr(value, "shape", None):
                now = self.forgetting(old.name, f"{name} was declared anew")
            else:

                def renewed(x: sp.Expr) -> sp.Expr:
                    members = (
                        y
                        for y in x.atoms(type(old))
                        if is_family and y.name.rpartition("_")[0] == stem and y.name not in self.values
                    )
                    return x.xreplace(
                        {old: value} | {y: nodes.reindexed(value, "i", y.name.rpartition("_")[2]) for y in members}
                    )

                now = replace(
                    self,
                    values={k: renewed(x) for k, x in self.values.items()},
                    families={k: renewed(x) for k, x in self.families.items()},
                )
        key = stem if is_family else name
        functions = {k: x for k, x in now.functions.items() if k != key} | ({key: parameters} if parameters else {})
        now = replace(
            now,
            functions=functions,
            unread={k: x for k, x in now.unread.items() if k not in (name, key)},
            fresh=now.fresh | {name},
            memory={},
        )
        inside = {
            x.name: x
            for x in value.atoms(sp.Symbol)
            if isinstance(value, (*nodes.RANDOM, sp.MatrixSymbol)) and x.name not in now.values
        }
        if is_family:
            return replace(now, values={**inside, **now.values}, families={**now.families, stem: value})
        return replace(now, values={**inside, **now.values, name: value})


def split(text: Text, sign: str = ",") -> list[Text]:
    places = [at for at in outermost(text.tokens) if text.tokens[at].sign == sign]
    return [text.part(text.tokens[a + 1 : b]) for a, b in zip([-1, *places], [*places, len(text.tokens)], strict=True)]


def name_in(text: Text, notation: Notation, *, any_power: bool = False) -> tuple[str, list[Token]] | None:
    """Return the name with which a side starts, and the tokens after it."""
    with contextlib.suppress(BadInput):
        name, exponent, rest = parser.name_of(text.source, text.tokens, notation.scope)
        return (name, rest) if any_power or exponent is None else None
    return None


def only_name(text: Text, notation: Notation) -> str | None:
    found = name_in(text, notation)
    return found[0] if found and not found[1] else None


def read(text: Text, notation: Notation) -> Reading:
    """Return the likeliest reading of a side."""
    return bounded(lambda: text.read(notation.scope))


class Undeclared(BadInput):
    """A side uses names that the text has not declared. `lines` guess at their declarations."""

    def __init__(self, spellings: Sequence[str], *, is_number: bool = False) -> None:
        super().__init__(f"{', '.join(spellings)} {'is' if len(spellings) == 1 else 'are'} not declared")
        letters = {x: re.sub(r"\\(math\w+|boldsymbol|bm|(wide)?(hat|tilde)|bar)|[\\{} ]", "", x) for x in spellings}
        sizes = {
            x: "" if is_number else r"^{d \times d}" if letter[:1].isupper() else "^d" for x, letter in letters.items()
        }
        self.lines = tuple(rf"% iclverify: {x} \in \mathbb{{R}}{size}" for x, size in sizes.items())


@dataclass(frozen=True)
class Readings:
    found: list[Reading]
    spellings: dict[str, str]
    is_complete: bool


def _all_readings(side: Text, scope: Scope) -> tuple[Readings, BadInput | None]:
    """Read a side with each choice at its ambiguous forms, those with the fewest second choices first."""
    choices, found, spellings, problem = [frozenset[str]()], list[Reading](), dict[str, str](), None
    for chosen in islice(choices, MAX_READINGS):
        notes = Notes(chosen, spellings=spellings)
        try:
            found.append(bounded(partial(side.read, replace(scope, notes=notes))))
        except BadInput as error:
            problem = problem or error
        choices += [x for form in notes.ambiguous if (x := chosen | {form}) not in choices]
    return Readings(list(dict.fromkeys(found)), spellings, len(choices) <= MAX_READINGS), problem


def readings(side: Text, notation: Notation) -> Readings:
    """Return the ways to read a side. Only a small Latin or Greek letter may be new, and is then a number."""
    scope, key = notation.scope, (side.source, *(x.start for x in side.tokens), notation.count)
    if len(side.tokens) > MAX_TOKENS:
        raise BadInput(f"a side may have up to {MAX_TOKENS:,} symbols")
    if key not in notation.memory:
        notation.memory[key] = _all_readings(side, scope)
    result, problem = notation.memory[key]
    spellings, unread = result.spellings, notation.unread
    for name, spelling in spellings.items():
        if not scope.holds(name) and (reason := unread.get(name, unread.get(name.rpartition("_")[0]))):
            raise BadInput(f"{spelling} is not known, as {reason}")
    new = [name for name in spellings if not scope.holds(name) and name not in (*COUNTS, "pi")]
    doubtful = [name for name in new if name[0].isupper() or re.search("bold|_[ijkl]$|hat|bar|tilde", name)]
    if doubtful or (new and not result.found and re.search("matri|vector", str(problem))):
        raise Undeclared([spellings[x] for x in doubtful or new])
    if called := not result.found and re.search(r"may mean a function ([^fgh\s]\S*) or a product", str(problem)):
        raise Undeclared([called[1]], is_number=True)
    if problem and not result.found:
        raise problem
    if not all(x.body.has(*nodes.RANDOM) for x in result.found[0].expr.atoms(*nodes.MEANS)):
        raise BadInput(r"nothing in an expectation has a law; add one, as in % iclverify: x \sim N(0, I_d)")
    return result


def likeliest(sides: Iterable[Text], notation: Notation) -> Iterator[Reading]:
    """Yield the likeliest reading of each side that has one."""
    for side in sides:
        with contextlib.suppress(BadInput):
            yield readings(side, notation).found[0]


def head_of(text: Text, notation: Notation) -> tuple[str, tuple[str, ...]] | None:
    """Return the name and the parameters that a side such as h or R(η) would define."""
    if (found := name_in(text, notation)) is None:
        return None
    name, rest = found
    if not rest:
        return name, ()
    is_call = rest[0].sign == "(" and closing(rest, 0) == len(rest) - 1
    parameters = [only_name(x, notation) for x in split(text.part(rest[1:-1]))] if is_call else [None]
    return None if None in parameters else (name, tuple(map(str, parameters)))


def substituted(formula: Any, name: str, value: sp.Expr) -> Any:
    """Put a value in for a symbol, in the laws of Gaussians too."""
    return formula.xreplace(
        {x: value for x in formula.atoms(sp.Symbol, sp.MatrixSymbol, *nodes.RANDOM) if x.name == name}
    )
