"""This module holds the one averaging rule: Stein's lemma on products of traces of words.

For a Gaussian letter Z with Cov(Z_ia, Z_jb) = R_ij·C_ab, its first occurrence is replaced by its mean, or paired with
each other one:

    tr(Z U Zᵀ V) → tr(U C)·tr(V R)        tr(Z U Z V) → tr(U R Vᵀ C)        tr(Z U)·tr(Z V) → tr(U R Vᵀ C)

Here a word is a string with one character for each letter, since strings are quick to cut, turn and compare.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import sympy as sp

from theory.algebra.polynomials import in_letters
from theory.algebra.words import Invariant, Letter, Sum, Word, added, alone
from theory.models import Unsupported

MAX_DEGREE = 24  # in one Gaussian matrix
MAX_POWER = 200  # in one Gaussian number or vector
MAX_TERMS = 1_500_000  # that one average may add up, which takes a few seconds

Product = tuple[str, ...]  # of traces, each as its first word in sort order, and of scalars, each as one character


@dataclass(frozen=True)
class Law:
    """A Gaussian matrix has a mean, and the covariances R of its rows and C of its columns. A vector has one column."""

    mean: Sum
    rows: Sum
    columns: Sum


class _Alphabet:
    """This spells letters and scalars as characters, and reads products back."""

    def __init__(self, random: Collection[sp.MatrixSymbol]) -> None:
        self.random = random
        self.characters: dict[Letter | sp.Expr, str] = {}
        self.meanings: dict[str, Letter | sp.Expr] = {}
        self.mirror: dict[int, int] = {}
        self.first, self.value = cache(self._first), cache(self._value)

    def character(self, item: Letter | sp.Expr) -> str:
        if item not in self.characters:
            self.characters[item] = new = chr(len(self.characters) + ord("A"))
            self.meanings[new] = item
            if isinstance(item, Letter):
                self.mirror[ord(new)] = ord(self.character(item.T))
        return self.characters[item]

    def spelt(self, word: Word) -> str:
        """A power of a random letter is written out, so that each occurrence can be paired."""
        parts = ((x.to_the(1), int(x.power)) if x.base in self.random else (x, 1) for x in word)
        return "".join(self.character(x) * times for x, times in parts)

    def terms(self, matrix: Sum) -> list[tuple[Product, str]]:
        return [(() if x == 1 else (self.character(x),), self.spelt(word)) for word, x in matrix.terms]

    def transposed(self, word: str) -> str:
        return word[::-1].translate(self.mirror)

    def _first(self, word: str) -> str:
        return min(x[k:] + x[:k] for x in (word, self.transposed(word)) for k in range(len(x)))

    def _value(self, word: str) -> sp.Expr:
        letters = tuple(self.meanings[x] for x in word)
        return alone(letters).trace() if isinstance(letters[0], Letter) else letters[0]


class _Moments:
    """This gives the means of products of traces, under independent laws. A letter comes before those in its law."""

    def __init__(self, laws: Mapping[sp.MatrixSymbol, Law]) -> None:
        self.alphabet = alphabet = _Alphabet(laws)
        self.laws = {
            alphabet.character(Letter(z)): (
                alphabet.character(Letter(z).T),
                alphabet.terms(law.mean),
                [(a + b, R, C) for a, R in alphabet.terms(law.rows) for b, C in alphabet.terms(law.columns)],
                [alphabet.character(size) for size in Letter(z).shape],
            )
            for z, law in laws.items()
        }
        self.random = {x for z, (mirrored, *_) in self.laws.items() for x in (z, mirrored)}
        self.known: dict[Product, Mapping[Product, int]] = {(): {(): 1}}
        self.work = 0

    def _after(self, z: str, word: str) -> Iterator[str]:
        """Yield the U of each way to write a trace as tr(Z U)."""
        return (x[k + 1 :] + x[:k] for x in (word, self.alphabet.transposed(word)) for k in range(len(x)) if x[k] == z)

    def _steps(self, product: Product) -> Iterator[Product]:
        """Yield the products that are left when one occurrence of the first random letter is averaged."""
        joined, transposed = "".join(product), self.alphabet.transposed
        z = next(z for z, (mirrored, *_) in self.laws.items() if z in joined or mirrored in joined)
        mirrored, means, covariances, (rows, columns) = self.laws[z]
        if not means and (joined.count(z) + joined.count(mirrored)) % 2:
            return
        place = next(k for k, word in enumerate(product) if z in word or mirrored in word)
        W, others = next(self._after(z, product[place])), product[:place] + product[place + 1 :]
        yield from ((*scalars, mean + W or rows, *others) for scalars, mean in means)
        for scalars, R, C in covariances:
            for k, letter in enumerate(W):
                if letter == mirrored:
                    yield *scalars, W[:k] + C or columns, W[k + 1 :] + R or rows, *others
                elif letter == z:
                    yield *scalars, W[:k] + R + transposed(W[k + 1 :]) + C or rows, *others
            for k, other in enumerate(others):
                for V in self._after(z, other):
                    yield *scalars, W + R + transposed(V) + C or rows, *others[:k], *others[k + 1 :]

    def of(self, product: Product) -> Mapping[Product, int]:
        """Return how often each product of fixed traces occurs in the mean of a product of random ones."""
        if product not in self.known:
            total: dict[Product, int] = {}
            for step, times in Counter(
                tuple(sorted(map(self.alphabet.first, x))) for x in self._steps(product)
            ).items():
                fixed = tuple(x for x in step if self.random.isdisjoint(x))
                rest = self.of(tuple(x for x in step if not self.random.isdisjoint(x)))
                self.work += len(rest) + len(step)
                if self.work > MAX_TERMS:
                    raise Unsupported(f"this average has more than {MAX_TERMS:,} terms, the limit")
                for words, count in rest.items():
                    key = tuple(sorted(fixed + words)) if fixed else words
                    total[key] = total.get(key, 0) + times * count
            self.known[product] = total
        return self.known[product]

    def spelt(self, monomial: sp.Expr) -> Product:
        words = []
        for invariant, times in (x.as_base_exp() for x in sp.Mul.make_args(monomial) if x != 1):
            words += [self.alphabet.first(self.alphabet.spelt(invariant.word))] * int(times)
        joined = "".join(words)
        for z, (mirrored, _, _, (_, columns)) in self.laws.items():
            degree, is_vector = joined.count(z) + joined.count(mirrored), self.alphabet.meanings[columns] == 1
            if degree > (limit := MAX_POWER if is_vector else MAX_DEGREE):
                raise Unsupported(f"this average has the degree {degree} in one Gaussian, and the limit is {limit}")
        return tuple(sorted(words))


def averaged(polynomial: sp.Expr, laws: Mapping[sp.MatrixSymbol, Law]) -> sp.Expr:
    """Average a polynomial in traces over some letters. The scalars in their laws must hold none of these letters."""
    moments = _Moments(dict(sorted(laws.items(), key=lambda pair: pair[0].cols != 1)))  # vectors leave fewer terms
    alphabet, pairs = moments.alphabet, []
    holds_trace = cache(lambda x: x.has(Invariant))
    products = [
        (moments.spelt(monomial), coefficient) for monomial, coefficient in in_letters(polynomial, laws).items()
    ]

    @cache
    def value(words: Product) -> tuple[sp.Expr, sp.Expr]:
        """Split a product into its scalars and its traces."""
        factors = [x for word in words for x in sp.Mul.make_args(alphabet.value(word))]
        traces, scalars = sp.sift(factors, holds_trace, binary=True)
        return sp.Mul(*scalars), sp.Mul(*traces)

    for product, coefficient in products:
        parts = ((count, *value(words)) for words, count in moments.of(product).items())
        sums = added((traces, count * scalar) for count, scalar, traces in parts)
        pairs += [(traces, coefficient * x) for traces, x in sums.items()]
    return sp.Add(*(x * traces for traces, x in added(pairs).items()))
