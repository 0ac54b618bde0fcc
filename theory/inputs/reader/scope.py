"""What the names in a formula stand for, and what is noted while it is read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from theory import symbols
from theory.models import nodes

ANY_SIZE = sp.Dummy("size", positive=True, integer=True)  # of an I without a subscript, until it meets a matrix
_FIXED = {"pi": sp.pi, "d": symbols.d, "D": symbols.D}


@dataclass
class Notes:
    """What one reading has met."""

    choices: Collection[str] = ()  # the ambiguous forms that get their second reading
    ambiguous: dict[str, None] = field(default_factory=dict)  # all such forms so far
    partial: set[sp.Expr] = field(default_factory=set)  # quotients, roots and logarithms, which are not always defined
    spellings: dict[str, str] = field(default_factory=dict)  # every name that it used, with its source


@dataclass(frozen=True)
class Scope:
    """The names of one formula. Any other name is a real number."""

    known: Collection[str] = ()  # the numbers that are certainly symbols
    values: Mapping[str, sp.Expr] = field(default_factory=dict)  # matrices, Gaussians and defined names
    families: Mapping[str, sp.Expr] = field(default_factory=dict)  # by their letter, the member with the index i
    functions: Mapping[str, Sequence[sp.Basic]] = field(default_factory=dict)  # the arguments of some of the values
    count: sp.Expr | None = None  # of the examples, for a sum without limits
    is_lenient: bool = False  # whether an ambiguous form is read in each way in turn, and not refused
    default_size: sp.Expr | None = None  # of an identity that meets no matrix
    notes: Notes = field(default_factory=Notes)

    @property
    def names(self) -> set[str]:
        """These names are certainly in use."""
        return {*self.known, *self.values}

    @property
    def _formulas(self) -> list[sp.Expr]:
        return [*self.values.values(), *self.families.values()]

    @property
    def has_matrices(self) -> bool:
        return self.is_lenient or any(x.is_Matrix for x in self._formulas)

    @property
    def has_gaussians(self) -> bool:
        return self.is_lenient or any(x.has(*nodes.RANDOM) for x in self._formulas)

    @property
    def size(self) -> sp.Expr:
        """The size of an identity that meets no matrix."""
        matrices = [x for x in self._formulas if x.is_Matrix]
        return self.default_size or next((x.rows for x in matrices if x.is_square or x.cols == 1), symbols.d)

    def value(self, name: str) -> sp.Expr | None:
        """Return what a name stands for, if it is no plain number."""
        stem, _, index = name.rpartition("_")
        if name in self.values:
            return self.values[name]
        if stem in self.families and (index.isdigit() or len(index) == 1 or index in ("query", "test", "new")):
            member = nodes.reindexed(self.families[stem], "i", index)
            return member.xreplace(
                {x: self.values[x.name] for x in nodes.members_in(member, index) if x.name in self.values}
            )
        stem, _, size = name.replace("bold", "").partition("_")
        if stem != "I" or not self.has_matrices or name in self.known:
            return None
        if size.isdigit() or size in ("", "d"):
            return sp.Identity(
                int(size) if size.isdigit() else self.number(size) if self.is_lenient and size else ANY_SIZE
            )
        sizes = {str(x): x for matrix in self.values.values() if matrix.is_Matrix for x in matrix.shape}
        return sp.Identity(sizes.get(size) or self.number(size)) if size in sizes or self.is_lenient else None

    def number(self, name: str) -> sp.Expr:
        return self.values[name] if name in self.values else _FIXED.get(name, sp.Symbol(name, real=True))

    def holds(self, name: str) -> bool:
        return name in self.known or self.value(name) is not None
