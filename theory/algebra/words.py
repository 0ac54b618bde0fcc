"""This module gives matrices as sums of words in letters that do not commute.

SymPy's own matrix expressions are only read and written: its `doit` and `expand` mistreat traces, and scalars that hold
them. Here a trace or a determinant is an `Invariant`, which SymPy takes for a plain symbol.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from operator import mul
from typing import TypeAlias, TypeVar

import sympy as sp

from theory.algebra.fractions import factor
from theory.models import Unsupported, values
from theory.models.nodes import Selector

MAX_WORDS = 1000

Key = TypeVar("Key")
Word: TypeAlias = tuple["Letter", ...]

_multiplied_out = lru_cache(maxsize=2**14)(sp.expand_mul)


class Symmetric(sp.MatrixSymbol):
    """This is a matrix symbol that is its own transpose."""

    def _eval_transpose(self) -> "Symmetric":
        return self


class Definite(Symmetric):
    """This is a covariance's symbol, which is positive definite."""


class Invariant(sp.Symbol):
    """This is a number that a matrix gives, such as its trace."""

    __slots__ = ("kind", "matrix", "meaning")

    def __new__(cls, kind: type[sp.Expr], matrix: "Sum") -> "Invariant":
        self = sp.Symbol.__xnew__(cls, f"{kind.__name__}({matrix.name})", real=True)
        self.kind, self.matrix, self.meaning = kind, matrix, kind(matrix.written)
        return self

    def _hashable_content(self) -> tuple[object, ...]:
        return self.name, self.meaning

    @property
    def word(self) -> Word:
        """Return the word within a trace."""
        return self.matrix.terms[0][0]

    @property
    def letters(self) -> frozenset[sp.MatrixSymbol]:
        return self.matrix.symbols


def spelt_out(expression: sp.Basic) -> sp.Basic:
    """Put SymPy's traces and determinants in place of the invariants."""
    return expression.xreplace({x: x.meaning for x in expression.atoms(Invariant)})


@dataclass(frozen=True)
class Letter:
    """A letter is a power of a symbol, of its transpose, or of a sum. An explicit matrix is a letter too."""

    base: "sp.MatrixExpr | Sum"
    power: sp.Rational = sp.S.One
    is_transposed: bool = False

    @cached_property
    def is_explicit(self) -> bool:
        return isinstance(self.base, sp.MatrixBase)

    @property
    def explicit(self) -> sp.MatrixBase:
        assert isinstance(self.base, sp.MatrixBase)
        return self.base

    @cached_property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        rows, cols = sp.Tuple(*self.base.shape)
        return (cols, rows) if self.is_transposed else (rows, cols)

    @cached_property
    def symbols(self) -> frozenset[sp.MatrixSymbol]:
        if isinstance(self.base, Sum):
            return self.base.symbols
        if self.is_explicit:
            return frozenset().union(*(x.letters for x in self.base.atoms(Invariant)))
        return frozenset([self.base] if isinstance(self.base, sp.MatrixSymbol) else [])

    @cached_property
    def size(self) -> int | Fraction:
        return abs(self.power.p if self.power.q == 1 else Fraction(self.power.p, self.power.q))

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def T(self) -> "Letter":
        if isinstance(self.base, Sum | sp.MatrixBase | Symmetric):
            return Letter(self.base.T, self.power)
        return Letter(self.base, self.power, not self.is_transposed)

    @cached_property
    def name(self) -> str:
        """Return a name that also sorts the letters: a transpose before its matrix, and sums last."""
        base = (
            f"~({self.base.name})" if isinstance(self.base, Sum) else getattr(self.base, "name", None) or str(self.base)
        )
        return f"{base}{'!' if self.is_transposed else '^'}{self.power}"

    @cached_property
    def variable(self) -> "Letter | None":
        """Return the symbol that it is a power or a rational function of. Letters with the same one commute."""
        if isinstance(self.base, Sum):
            return self.base.variable if self.power.is_Integer else None
        return None if self.is_explicit or self.shape[0] != self.shape[1] else self.to_the(1)

    def to_the(self, power: sp.Rational | int) -> "Letter":
        """Return another power of the same base."""
        return Letter(self.base, sp.Rational(power), self.is_transposed)

    def has_base_of(self, other: "Letter") -> bool:
        return self.is_transposed == other.is_transposed and self.base == other.base and self.shape[0] == self.shape[1]

    @cached_property
    def written(self) -> sp.MatrixExpr:
        base = self.base.written if isinstance(self.base, Sum) else self.base
        base = sp.Transpose(base) if self.is_transposed else base
        return base if self.power == 1 else sp.Inverse(base) if self.power == -1 else sp.MatPow(base, self.power)


def added(pairs: Iterable[tuple[Key, sp.Expr]]) -> dict[Key, sp.Expr]:
    """Add up the terms that have the same key, in the order in which the keys first come."""
    like: dict[Key, list[sp.Expr]] = {}
    for key, term in pairs:
        like.setdefault(key, []).append(term)
    return {key: sp.Add(*terms) for key, terms in like.items()}


def rank_of(word: Word) -> tuple[int | Fraction, int, tuple[str, ...]]:
    """Return a key that sorts the simplest words first."""
    return sum(x.size for x in word), sum(x.name.count("!") for x in word), tuple(x.name for x in word)


def transposed(word: Word) -> Word:
    return tuple(x.T for x in reversed(word))


def is_square_form(word: Word) -> bool:
    """Say whether a word is UUᵀ, or UΣUᵀ for a covariance Σ, and so has no negative eigenvalue."""
    middle = word[len(word) // 2] if len(word) % 2 else None
    return word == transposed(word) and (middle is None or isinstance(middle.base, Definite) or middle.power % 2 == 0)


def rotations(word: Word) -> Iterator[Word]:
    return (word[k:] + word[:k] for k in range(len(word)))


@dataclass(frozen=True)
class Sum:
    """A matrix is a sum of words with their scalar coefficients. The empty word is I."""

    terms: tuple[tuple[Word, sp.Expr], ...]
    shape: tuple[sp.Expr, sp.Expr]
    is_Matrix = True

    @staticmethod
    def of(terms: Iterable[tuple[Word, sp.Expr]], shape: tuple[sp.Expr, sp.Expr]) -> "Sum":
        like = added(terms)
        collected = ((word, _multiplied_out(like[word])) for word in sorted(like, key=rank_of))
        return Sum(tuple((word, x) for word, x in collected if x != 0), shape)

    @staticmethod
    def identity(size: sp.Expr) -> "Sum":
        return Sum((((), sp.S.One),), (sp.S(size), sp.S(size)))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.terms, self.shape))

    @cached_property
    def symbols(self) -> frozenset[sp.MatrixSymbol]:
        """Return the matrix symbols in its words, and in the traces in its coefficients."""
        inside = (y.letters for _, x in self.terms for y in x.atoms(Invariant))
        return frozenset().union(*inside, *(x.symbols for word, _ in self.terms for x in word))

    @property
    def rows(self) -> sp.Expr:
        return self.shape[0]

    @property
    def is_zero_matrix(self) -> bool:
        return not self.terms

    @property
    def multiple(self) -> sp.Expr | None:
        """Return c, if the matrix is c·I."""
        return None if any(word for word, _ in self.terms) else sp.Add(*(x for _, x in self.terms))

    @cached_property
    def name(self) -> str:
        return " + ".join(" ".join([*[f"({x})"] * (x != 1), *(y.name for y in word)]) for word, x in self.terms)

    @cached_property
    def variable(self) -> Letter | None:
        """Return the one symbol, or transposed symbol, whose whole powers it adds up."""
        words = [word for word, _ in self.terms if word]
        if any(len(word) > 1 or not word[0].power.is_Integer or isinstance(word[0].base, Sum) for word in words):
            return None
        found = {word[0].variable for word in words}
        return found.pop() if len(found) == 1 else None

    @cached_property
    def T(self) -> "Sum":
        shape = self.shape[::-1]
        return total((spell(transposed(word), shape) * x for word, x in self.terms), shape)

    def __add__(self, other: "Sum") -> "Sum":
        return Sum.of(self.terms + other.terms, self.shape)

    def __neg__(self) -> "Sum":
        return self * -1

    def __sub__(self, other: "Sum") -> "Sum":
        return self + -other

    def __mul__(self, other: "Sum | sp.Expr | int") -> "Sum":
        if not isinstance(other, Sum):
            return Sum.of(((word, x * other) for word, x in self.terms), self.shape)
        if len(self.terms) * len(other.terms) > MAX_WORDS:
            raise Unsupported(f"multiplied out, a matrix in this formula has more than {MAX_WORDS:,} terms, the limit")
        shape = self.shape[0], other.shape[1]
        pairs = ((spell(u + w, shape), x * y) for u, x in self.terms for w, y in other.terms)
        return Sum.of(((word, x * y) for part, x in pairs for word, y in part.terms), shape)

    __rmul__ = __mul__  # of a scalar

    def trace(self) -> sp.Expr:
        return sp.Add(*(x * _trace(word, self.rows) for word, x in self.terms))

    @cached_property
    def written(self) -> sp.MatrixExpr:
        terms = []
        for word, x in self.terms:
            factors = [letter.written for letter in word] or [sp.Identity(self.rows)]
            factors = factors if x == 1 else [spelt_out(factor(x) if x.is_Add else x), *factors]
            terms.append(sp.MatMul(*factors) if factors[1:] else factors[0])
        return sp.MatAdd(*terms) if terms[1:] else terms[0] if terms else sp.ZeroMatrix(*self.shape)


def times(*factors: Sum) -> Sum:
    return reduce(mul, factors)


def total(parts: Iterable[Sum], shape: tuple[sp.Expr, sp.Expr]) -> Sum:
    return Sum.of((term for part in parts for term in part.terms), shape)


def alone(word: Word) -> Sum:
    """Return a word that is not empty, just as it stands."""
    return Sum(((word, sp.S.One),), (word[0].shape[0], word[-1].shape[1]))


def as_sum(*word: Letter) -> Sum:
    return spell(word, alone(word).shape)


def are_blocks_of_one(first: object, second: object) -> bool:
    return isinstance(first, Selector) and isinstance(second, Selector) and first.args[1:] == second.args[1:]


def _place(letter: Letter) -> str:
    """Return a key that puts the symbol first among letters that commute."""
    return letter.base.name if isinstance(letter.base, Sum) else ""


@lru_cache(maxsize=2**14)
def spell(word: Word, shape: tuple[sp.Expr, sp.Expr]) -> Sum:
    """Return the product of letters: powers of one base are joined, and an inner product within it becomes a scalar."""
    row = None
    for k, x in enumerate(word):
        before, after = word[:k], word[k + 1 :]
        if x.power == 0:
            return spell(before + after, shape)
        if isinstance(x.base, Sum) and x.power.is_Integer and x.power > 0:
            rest = (x.to_the(x.power - 1), *after)
            return total((spell(before + inner + rest, shape) * y for inner, y in x.base.terms), shape)
        if x.is_explicit and x.base.is_zero_matrix:
            return Sum((), shape)
        if x.is_explicit and x.shape[0] == x.shape[1] and not (scale := values.plainest(x.base)).is_Matrix:
            return spell(before + after, shape) * scale
        if after and x.is_explicit and after[0].is_explicit:
            return spell((*before, Letter(x.base * after[0].base), *after[1:]), shape)
        if after and x.is_transposed and not after[0].is_transposed and are_blocks_of_one(x.base, after[0].base):
            return spell(before + after[1:], shape) if x.base == after[0].base else Sum((), shape)
        if after and x.has_base_of(after[0]):
            return spell((*before, x.to_the(x.power + after[0].power), *after[1:]), shape)
        if after and x.variable and x.variable == after[0].variable and _place(x) > _place(after[0]):
            return spell((*before, after[0], x, *after[1:]), shape)
    for k, x in enumerate(word):
        if x.shape[0] == 1 != x.shape[1]:
            row = k
        elif x.shape[1] == 1 != x.shape[0] and row is not None:
            inner = min(word[row : k + 1], transposed(word[row : k + 1]), key=rank_of)
            is_count = all(isinstance(y.base, sp.OneMatrix) for y in inner)
            return spell(word[:row] + word[k + 1 :], shape) * (
                x.shape[0] if is_count else Invariant(sp.Trace, alone(inner))
            )
    return Sum(((word, sp.S.One),), shape)


@lru_cache(maxsize=2**12)
def _stay_apart(x: Letter, y: Letter) -> bool:
    """Say whether two matrices in a row neither join nor change places."""
    return 1 not in x.shape and as_sum(x, y) == alone((x, y))


@lru_cache(maxsize=2**14)
def _trace(word: Word, size: sp.Expr) -> sp.Expr:
    """Return a word's trace, which is the same for each rotation of the word, and of its transpose."""
    if not word:
        return size
    forms = []
    for way in (word, transposed(word)):
        if all(map(_stay_apart, way, (*way[1:], way[0]))):  # then no rotation has to be spelt
            forms.append(min(rotations(way), key=lambda turned: [x.name for x in turned]))
            continue
        for turned in rotations(way):
            joined = as_sum(*turned)
            if len(joined.terms) != 1 or len(joined.terms[0][0]) != len(word) or joined.terms[0][1] != 1:
                return joined.trace()
            forms.append(joined.terms[0][0])
    if len(word) == 1 and word[0].is_explicit:
        return word[0].base.trace()
    return Invariant(sp.Trace, alone(min(forms, key=rank_of)))
