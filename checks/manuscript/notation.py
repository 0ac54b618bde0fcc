"""This module holds what a manuscript has said of its names so far: shapes, laws, definitions and hypotheses."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from theory.inputs.reader.scope import Scope
from theory.models import nodes

_NAMED = (sp.Symbol, sp.MatrixSymbol, nodes.GaussianNumber)
COUNTS = frozenset(("d", "D", "n", "N"))
MEMBER = re.compile(r"(.+_)([ijklt])")  # of a family, whose own name is the first group: x_j is one of x_
EXAMPLES = "the number of examples"  # has a meaning as a name does, for sums without limits
OTHER_LIMIT = "?"  # the text takes a limit in which something else than one size grows


@dataclass(frozen=True)
class Hypothesis:
    """The text may assume this: a condition, a value for a name, a property in words, or something that is unread."""

    text: str
    names: frozenset[str]  # that it speaks of
    condition: Any = None
    value: tuple[str, sp.Expr] | None = None
    word: str = ""
    is_certain: bool = False  # an `iclverify:` comment says it
    is_near: bool = True  # it is certain or lasts, or stands in this paragraph or in the result being proved
    lasts: bool = False  # it is part of a declaration, and so stays near

    @staticmethod
    def of(text: str, sides: sp.Tuple, sign: str, is_certain: bool) -> "Hypothesis":
        """Return what a relation supposes, in a form that can be put to use if there is one."""
        left, right = sides
        found = Hypothesis(text, frozenset(x.name for x in sides.free_symbols), is_certain=is_certain)
        is_symbol = isinstance(left, _NAMED)
        if is_symbol and left.is_Matrix and (right == left.T or (sign in ("⪰", "≻") and right == 0)):
            return replace(found, word="symmetric" if sign == "==" else "positive definite")
        if is_symbol and sign == "==" and not right.has(left) and (left.is_Matrix == right.is_Matrix or right == 0):
            return replace(found, names=frozenset([left.name]), value=(left.name, 0 * left if right == 0 else right))
        if sign in ("<", "<=", ">", ">=") and not (left.is_Matrix or right.is_Matrix or sides.has(*nodes.RANDOM)):
            return replace(found, condition=sp.Rel(left, right, sign))
        return found


@dataclass(frozen=True)
class Meaning:
    """A name has a value, which for a function is in terms of its parameters, or else a reason why it is not known."""

    value: Any = None
    parameters: tuple[sp.Basic, ...] = ()
    problem: str = ""


def family_of(name: str) -> str:
    return name.rpartition("_")[0] + "_"


def shape_of(value: object) -> Any:
    return getattr(value, "shape", None)


def symbols_called(name: str, formula: sp.Basic) -> set[Any]:
    """Return the symbols and Gaussians in a formula that have a name, or are members of a family with that name."""
    return {x for x in formula.atoms(*_NAMED) if name in (x.name, family_of(x.name))}


@dataclass
class Notation:
    """Learning replaces its fields and never edits them, so a shallow copy keeps the notation of one place."""

    meanings: Mapping[str, Meaning] = field(default_factory=dict)
    scope: Scope = field(default_factory=lambda: Scope(is_lenient=True))  # the meanings, as the reader takes them
    hypotheses: tuple[Hypothesis, ...] = ()
    fresh: frozenset[str] = frozenset()  # the names that this section has defined
    declared: frozenset[str] = frozenset()  # those whose set the text has given
    growing: str | None = None
    memory: dict[Any, Any] = field(default_factory=dict)  # of readings, until a meaning changes

    def _change(self, changes: Mapping[str, Meaning]) -> None:
        self.meanings, self.memory = {**self.meanings, **changes}, {}
        values = {name: x.value for name, x in self.meanings.items() if not x.problem}
        self.scope = replace(
            self.scope,
            known=[name for name, x in values.items() if not x.is_Matrix],
            values=values,
            count=values.get(EXAMPLES),
            families={name[:-1]: x for name, x in values.items() if name.endswith("_")},
            functions={name: x.parameters for name, x in self.meanings.items() if x.parameters},
        )

    def value(self, name: str) -> Any:
        return self.scope.value(name)

    def is_defined(self, name: str) -> bool:
        """Tell whether a name stands for a formula, and is no symbol of its own."""
        return (found := self.value(name)) is not None and getattr(found, "name", None) != name

    def is_random(self, name: str) -> bool:
        return isinstance(self.value(name), nodes.RANDOM)

    def about(self, formula: sp.Basic) -> list[Hypothesis]:
        """List the hypotheses that speak of a name in a formula. One that cannot be used needs more than a size."""
        names = nodes.names_in(formula)
        names |= {f"{family_of(name)}i" for name in names}
        return [x for x in self.hypotheses if (x.names if x.value else x.names - COUNTS or x.names) & names]

    def assume(self, *hypotheses: Hypothesis) -> None:
        self.hypotheses = tuple(dict.fromkeys([*self.hypotheses, *hypotheses]))

    def leave_behind(self, but: Collection[Hypothesis] = ()) -> None:
        """Note that the hypotheses so far are no longer near, as at the end of a paragraph."""
        self.hypotheses = tuple(
            x if x in but or x.lasts or x.is_certain else replace(x, is_near=False) for x in self.hypotheses
        )

    def take_up(self, result: "Notation") -> None:
        """Go on with what a result has said, as its proof does."""
        self.fresh, self.declared, self.growing = result.fresh, result.declared, result.growing
        self._change(result.meanings)
        self.assume(*result.hypotheses)

    def forget(self, name: str, reason: str) -> None:
        """Note that a name now means something that is not known, and so does whatever it defines."""
        key = member[1] if (member := MEMBER.fullmatch(name)) else name
        users = (other for other, x in self.scope.values.items() if symbols_called(key, x))
        stem = key.rstrip("_")  # x and x_i are often the same thing
        self._change(dict.fromkeys([name, stem, f"{stem}_", *users], Meaning(problem=reason)))

    def define(self, name: str, value: sp.Expr, parameters: tuple[sp.Basic, ...] = ()) -> None:
        """Give a name a meaning. A symbol that gets a new law or shape gets it in the definitions that use it, too."""
        self.fresh |= {name}
        key, member = name, MEMBER.fullmatch(name)
        if member and nodes.members_in(value, member[2]) and not parameters:
            key, value = member[1], nodes.reindexed(value, member[2], "i")

        def renewed(formula: sp.Expr) -> sp.Expr:
            if key == name:
                return formula.xreplace({old: value})
            members = (x for x in symbols_called(key, formula) if x.name not in self.scope.values)
            return formula.xreplace({x: nodes.reindexed(value, "i", x.name.removeprefix(key)) for x in members})

        if (old := self.scope.values.get(key)) is not None and old in symbols_called(key, old):
            if shape_of(old) != shape_of(value):
                self.forget(name, f"{name} was declared anew")
            self._change({k: replace(self.meanings[k], value=renewed(x)) for k, x in self.scope.values.items()})
        if isinstance(value, (*nodes.RANDOM, sp.MatrixSymbol)):  # for the sizes in its shape and its law
            self.know(value.atoms(sp.Symbol))
        self._change({key: Meaning(value, parameters)})

    def know(self, symbols: Collection[sp.Symbol]) -> None:
        """Let new names stand for these symbols, with their assumptions."""
        self._change({x.name: Meaning(x) for x in symbols if x.name not in self.scope.values})
