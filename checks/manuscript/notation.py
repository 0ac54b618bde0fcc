"""What a manuscript has said of its names so far: shapes, laws, definitions and hypotheses."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from theory import symbols
from theory.inputs.formulas import Reading, Text
from theory.inputs.reader import parser, scripts
from theory.inputs.reader.latex import Token, closing, outermost
from theory.inputs.reader.scope import Scope
from theory.models import Gaussian, nodes
from theory.models.errors import BadInput

_INDICES = ("i", "j", "k", "l", "t")
SIZES = ("d", "D", "n", "N")


@dataclass(frozen=True)
class Hypothesis:
    """Something that the text may assume: a condition, a value for a name, a property in words, or what is unread."""

    text: str
    names: frozenset[str]  # that it speaks of; none means all
    condition: Any = None
    value: tuple[str, sp.Expr] | None = None
    word: str = ""
    is_certain: bool = False  # an `iclverify:` comment says it
    is_near: bool = True  # it stands in this paragraph, or in the result that is being proved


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

    @property
    def scope(self) -> Scope:
        known = [name for name, x in self.values.items() if not x.is_Matrix]
        return Scope(known, self.values, self.families, self.functions, self.count, is_lenient=True)

    def value(self, name: str) -> sp.Expr | None:
        return self.scope.value(name)

    def is_free(self, name: str) -> bool:
        """Say whether a name is a symbol of its own, and not defined by others."""
        found = self.value(name)
        return getattr(found, "name", None) == name if found is not None else name in SIZES

    def assuming(self, *hypotheses: Hypothesis) -> "Notation":
        return replace(self, hypotheses=(*self.hypotheses, *hypotheses))

    def forgetting(self, name: str, reason: str) -> "Notation":
        """Note that a name now means something that is not known, and so does whatever it defines."""
        stem = name.rpartition("_")[0] if name.endswith(tuple(f"_{x}" for x in _INDICES)) else name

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
            unread={**self.unread, **dict.fromkeys(lost, reason)},
        )

    def with_name(
        self, name: str, value: sp.Expr, parameters: tuple[sp.Basic, ...] = (), *, is_family: bool = False
    ) -> "Notation":
        """Give a name a meaning. A symbol that gets a new law or shape gets it in the definitions that use it, too."""
        stem, _, index = name.rpartition("_")
        is_family = is_family or (index in _INDICES and bool(nodes.members_in(value, index)) and not parameters)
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


def name_in(text: Text, notation: Notation) -> tuple[str, list[Token]] | None:
    """Return the name with which a side starts, and the tokens after it."""
    with contextlib.suppress(BadInput):
        return parser.name_of(text.source, text.tokens, notation.scope)
    return None


def only_name(text: Text, notation: Notation) -> str | None:
    found = name_in(text, notation)
    return found[0] if found and not found[1] else None


def read(text: Text, notation: Notation) -> Reading:
    """Read a side of a declaration, which has to have one meaning."""
    first, *others = (reading for reading, _ in text.readings(notation.scope))
    if any(x != first for x in others) and not first.expr.has(*nodes.MEANS):
        raise BadInput("it can be read in several ways")
    return first


def _declared(text: Text, notation: Notation) -> tuple[list[tuple[str, bool]], Notation]:
    """List the names in x_1, …, x_n, x_q, and whether each is a family. The index after the dots is the count."""
    items, found = split(text), []
    dots = next((k for k, x in enumerate(items) if re.fullmatch(r"\\\w*dots\w?|\.\.\.|…", str(x))), None)
    for k, item in list(enumerate(items))[0 if dots is None else dots + 1 :]:
        if item.tokens and item.tokens[0].sign == "\\{":  # {x_i}_{i=1}^n
            item = item.part(item.tokens[1 : closing(item.tokens, 0)])
        if (name := only_name(item, notation)) is None:
            raise BadInput(f"{item} is no name")
        stem, _, index = name.rpartition("_")
        if k - 1 == dots and stem and index.isalpha():
            notation = replace(notation, count=notation.scope.number(index))
        is_family = bool(stem) and (k - 1 == dots or index in _INDICES)
        found.append((f"{stem}_i" if is_family else name, is_family))
        notation = replace(notation, spellings={**notation.spellings, name: str(item)})
    return found, notation


def _size(text: Text, notation: Notation) -> sp.Expr:
    size = read(text, notation).expr
    return size.xreplace({x: sp.Symbol(x.name, positive=True, integer=True) for x in size.free_symbols})


def with_set(left: Text, right: Text, notation: Notation) -> Notation:
    """Learn from `A ∈ ℝ^{d×d}` and its like."""
    tokens = right.tokens
    if not tokens or not re.fullmatch("[RS](bb|bold|cal)?|Re|Nbb", tokens[0].text):
        raise BadInput(f"the set {right} is not read")
    start = next((at + 1 for at in outermost(tokens)[:-1] if tokens[at].sign == "^"), None)
    exponent = (
        []
        if start is None
        else tokens[start + 1 : closing(tokens, start)]
        if tokens[start].sign == "{"
        else [tokens[start]]
    )
    is_signed, is_symmetric = (
        "+" in scripts.spelt([x for x in tokens if x not in exponent or len(exponent) == 1]),
        tokens[0].text[0] == "S",
    )
    sizes = (
        [_size(x, notation) for x in split(right.part(exponent), "*")]
        if exponent and scripts.spelt(exponent) != "+"
        else []
    )
    if len(sizes) > 2 or (is_symmetric and not (sizes and sizes[0].is_Symbol)):
        raise BadInput(f"the set {right} is not read")
    shape = (sizes * 2)[:2] if is_symmetric else [*sizes, 1][:2]
    names, notation = _declared(left, notation)
    for name, is_family in names:
        old, whole = (
            notation.value(name),
            {"integer": True, "positive": True} if tokens[0].text == "Nbb" else {"real": True},
        )
        value = sp.MatrixSymbol(name, *shape) if sizes else sp.Symbol(name, **whole)
        if old is None or not (
            isinstance(old, nodes.RANDOM) and getattr(old, "shape", None) == getattr(value, "shape", None)
        ):
            notation = notation.with_name(name, value, is_family=is_family)
        notation = replace(
            notation,
            hypotheses=tuple(x for x in notation.hypotheses if name not in x.names or x.is_certain or x.is_near),
        )
        if is_symmetric or (is_signed and sizes):
            word = "positive definite" if is_signed and is_symmetric else "symmetric" if is_symmetric else "nonnegative"
            notation = notation.assuming(
                Hypothesis(f"{name} is {word}", frozenset([name]), word=word, is_certain=is_symmetric)
            )
    return notation


def with_law(left: Text, right: Text, notation: Notation) -> Notation:
    """Learn from `x_i ∼ N(0, Σ)`. A name with any other law is no longer known."""
    tokens = right.tokens
    is_normal = (
        len(tokens) > 2 and re.fullmatch("N(cal|bb|sf)?|Normal", tokens[0].text) and tokens[1].sign in ("(", "[")
    )
    parts = (
        split(right.part(tokens[2 : closing(tokens, 1)])) if is_normal and closing(tokens, 1) == len(tokens) - 1 else []
    )
    names, notation = _declared(left, notation)
    for name, is_family in names:
        stem, _, index = name.rpartition("_")
        is_entry = index.replace(",", "") in ("ij", "jk") and getattr(notation.value(stem), "is_Matrix", False)
        name, old = (stem, notation.value(stem)) if is_entry else (name, notation.value(name))
        try:
            if len(parts) != 2:
                raise BadInput(f"the law {right} is not Gaussian")
            size = old.shape[old.cols != 1] if old is not None and old.is_Matrix else symbols.d
            if (letter := only_name(parts[1], notation)) and notation.value(letter) is None and letter[0].isupper():
                notation = notation.with_name(letter, sp.MatrixSymbol(letter, size, size))
                notation = replace(notation, spellings={**notation.spellings, letter: str(parts[1])})
            covariance = parts[1].parsed(replace(notation.scope, default_size=size))
            if (letter := only_name(parts[0], notation)) and notation.value(letter) is None and covariance.is_Matrix:
                notation = notation.with_name(letter, sp.MatrixSymbol(letter, covariance.rows, 1))
            shape = (
                old.shape
                if old is not None and old.is_Matrix and old.cols != 1
                else covariance.rows
                if covariance.is_Matrix
                else size
                if getattr(old, "is_Matrix", False)
                else None
            )
            mean = (
                sp.S.Zero
                if re.fullmatch(r"(\\\w+|\W)*0\W*(_\W*\w\W*)?", str(parts[0]))
                else read(parts[0], notation).expr
            )
            notation = notation.with_name(
                name, Gaussian(name, shape, covariance=covariance, mean=mean), is_family=is_family
            )
        except BadInput as error:
            notation = notation.forgetting(name, str(error))
    return notation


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


def with_definition(head: Text, value: sp.Expr, notation: Notation) -> Notation:
    name, parameters = head_of(head, notation) or ("", ())
    arguments = tuple(notation.scope.number(x) for x in parameters)
    if not all(hasattr(x, "name") for x in arguments):
        return notation.forgetting(name, f"a parameter of {name} has a definition of its own")
    notation = notation.with_name(name, value, arguments)
    return replace(notation, spellings={**notation.spellings, name: str(head).partition("(")[0]})


def substituted(formula: Any, name: str, value: sp.Expr) -> Any:
    """Put a value in for a symbol, in the laws of Gaussians too."""
    return formula.xreplace(
        {x: value for x in formula.atoms(sp.Symbol, sp.MatrixSymbol, *nodes.RANDOM) if x.name == name}
    )
