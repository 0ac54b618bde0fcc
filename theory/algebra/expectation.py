"""The expectation of a formula in Gaussians goes from SymPy to words, through the averaging rule, and back."""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra import explicit, sums
from theory.algebra.averaging import Averaging
from theory.algebra.conditions import all_positive
from theory.algebra.polynomials import letters_of, opened
from theory.algebra.reading import marked, read_matrix, read_scalar, tidied, tidied_matrix, written
from theory.algebra.stein import MAX_POWER, Law
from theory.algebra.tidy import readable
from theory.algebra.words import Letter, Sum, transposed
from theory.models import Unsupported, values
from theory.models.errors import BadInput
from theory.models.nodes import MEANS, RANDOM, TOTALS, Gaussian, GaussianNumber, SmallestEigenvalue, as_number

IsFixed = Callable[[Any], bool]  # of a Gaussian: whether it is held fixed


def _never(z: Gaussian) -> bool:
    return False


def _definite_symbols(covariance: Sum) -> Iterator[sp.MatrixSymbol]:
    """Yield the letters that have to be their own transposes, in each word that reads the same backwards."""
    for word, scale in covariance.terms:
        pairs = list(zip(word, reversed(word), strict=True))
        has_partner = any(other != word and other == transposed(word) for other, _ in covariance.terms)
        if has_partner or scale.could_extract_minus_sign() or any(x not in (y, y.T) for x, y in pairs):
            continue
        for letter in (x for x, y in pairs if x == y):
            if isinstance(letter.base, Sum):
                yield from _definite_symbols(letter.base)
            elif type(letter.base) is sp.MatrixSymbol:
                yield letter.base


def definite_symbols(covariances: Iterable[sp.Expr]) -> set[sp.MatrixSymbol]:
    """Return the H of covariances such as H, H⁻¹, H + I or AHAᵀ. They count as symmetric and positive definite."""
    return {symbol for x in covariances if values.is_abstract(x) for symbol in _definite_symbols(read_matrix(x))}


def as_words(operator: sp.Expr, size: sp.Expr) -> Sum:
    """Read a matrix, or a scalar that stands for that multiple of I."""
    return read_matrix(operator) if operator.is_Matrix else Sum.identity(size) * read_scalar(operator)


@lru_cache(maxsize=256)
def law_of(z: Gaussian) -> Law:
    rows, cols = shape = Letter(z).shape
    mean = Sum((), shape) if z.mean == 0 else as_words(z.mean, rows)
    if mean.shape != shape:  # that of each row
        mean = read_matrix(sp.OneMatrix(rows, 1)) * mean.T
    if cols == 1:
        return Law(mean, as_words(z.covariance, rows), Sum.identity(cols))
    return Law(mean, Sum.identity(rows), as_words(z.covariance, cols))


@dataclass
class Derivation:
    """Formulas go in through `prepared`, and results come out through `finished`.

    In between, explicit matrices are letters, covariances are known to be definite, and numbers are 1×1 matrices.
    """

    definite: Collection[sp.MatrixSymbol] = ()
    given: dict[str, sp.Expr] = field(default_factory=dict)
    averaging: Averaging = field(default_factory=Averaging)

    def prepared(self, expression: sp.Basic) -> Any:
        def as_matrix(z: GaussianNumber) -> sp.Expr:
            return sp.Trace(Gaussian.of(z.name, 1, 1, z.covariance, z.mean))

        powers = (x for x in expression.atoms(sp.Pow, sp.MatPow) if x.exp.is_Rational and abs(x.exp) > MAX_POWER)
        if any(x.has(*RANDOM) for x in powers):
            raise Unsupported(f"something random has an exponent above {MAX_POWER}, the limit")
        expression = marked(explicit.lettered(expression, self.given), self.definite)
        return expression.replace(lambda x: isinstance(x, GaussianNumber), as_matrix)

    def averaged(
        self, scalar: sp.Expr, is_fixed: IsFixed = _never, laws: Mapping[Gaussian, Law] | None = None
    ) -> sp.Expr:
        """Average over all Gaussians that are not held fixed, examples first. `laws` stand in for their own."""
        found = {z for x in letters_of(scalar) for z in x.atoms(Gaussian) if not is_fixed(z)}
        letters = sorted(found, key=lambda z: ("'" not in z.name, z.name))
        return self.averaging.of(scalar, {z: (laws or {}).get(z) or law_of(z) for z in letters})

    def mean(self, scalar: sp.Expr, is_fixed: IsFixed = _never) -> sp.Expr:
        """Average a prepared number, which may hold sums over examples. Those examples count as exchangeable."""
        marks: dict[sp.Symbol, sp.Expr] = {}
        words = read_scalar(single := sums.marked(scalar, marks))
        if marks:
            words = sums.by_coincidences(words, marks, sums.fixed_indices(single, set(marks.values())))
        return self.averaged(words, is_fixed)

    def put(self, expression: sp.Basic) -> Any:
        """Return a formula in SymPy's own traces, with the explicit matrices put back in."""
        if all(x.name not in self.given for x in letters_of(expression) | expression.atoms(sp.MatrixSymbol)):
            return written(expression)
        return written(explicit.put(expression, self.given))

    def finished(self, result: sp.Expr | Sum) -> Any:
        """Return a number or a matrix as users see it."""
        if isinstance(result, Sum):
            return self.put(tidied_matrix(result))
        if any(x.name not in self.given for x in letters_of(result)):
            return self.put(tidied(result))
        return readable(self.put(result))

    def positive(self, margins: Iterable[sp.Expr]) -> Boolean:
        """Return the condition that every margin is positive."""
        parts = [y for x in dict.fromkeys(margins) for y in sp.And.make_args(self.put(sp.Gt(x, 0, evaluate=False)))]
        plain, others = sp.sift(parts, lambda x: x.is_Relational and not x.has(SmallestEigenvalue), binary=True)
        return sp.And(*others, all_positive([x.gts - x.lts for x in plain]))


def _data_matrix(member: Any, size: sp.Expr) -> sp.MatrixExpr:
    """Return the matrix whose rows are the members of a family."""
    stem, _, index = member.name.rpartition("_")
    if (
        not isinstance(member, RANDOM)
        or (member.is_Matrix and member.cols != 1)
        or sums.members_in(sp.Tuple(*member.args[1:]), index)
    ):
        raise Unsupported(f"the {member} are not the independent rows of a Gaussian matrix")
    mean = member.mean if member.is_Matrix or member.mean == 0 else member.mean * sp.OneMatrix(size, 1)
    return Gaussian.of(f"{stem}_:", size, member.rows if member.is_Matrix else 1, member.covariance, mean)


def without_sums(expression: sp.Expr) -> sp.Expr:
    """Write a formula's sums as products of data matrices, if all can be, and no single member stands beside them."""
    with contextlib.suppress(Unsupported):
        contracted = sums.in_data_matrices(expression, _data_matrix) if expression.has(*TOTALS) else expression
        stems = Counter(z.name[:-1] for z in contracted.atoms(Gaussian) if z.name.endswith("_:"))
        single = sums.fixed_indices(contracted, {x.args[2] for x in expression.atoms(*TOTALS)})
        is_beside = any(z.name == stem + index for z in contracted.atoms(*RANDOM) for stem in stems for index in single)
        if not is_beside and set(stems.values()) <= {1}:  # two lengths of one family would count as independent
            return contracted
    return expression


def expectation(expression: sp.Expr, is_fixed: IsFixed = _never, given: Iterable[Any] = ()) -> tuple[Any, Boolean]:
    """Return the mean of a number or a matrix over all Gaussians that are not held fixed, and where it holds.

    Those in `given` are held fixed, and need not stand in the formula.
    """
    if expression.has(*MEANS):
        raise Unsupported("it holds an expectation that is not yet worked out")
    gaussians = expression.atoms(*RANDOM)
    for z in filter(is_fixed, (*gaussians, *given)):
        if not all(map(is_fixed, z.atoms(*RANDOM))):
            raise Unsupported(f"{z} is held fixed, though its law depends on what is averaged; that needs a posterior")
    for twice in (name for name, count in Counter(z.name for z in gaussians).items() if count > 1):
        raise BadInput(f"two different Gaussians are named {twice!r}; make it once and reuse it, or rename one")
    derivation, expression = (
        Derivation(definite_symbols(z.covariance for z in gaussians)),
        without_sums(as_number(expression)),
    )
    if any(is_fixed(z) for x in expression.atoms(*TOTALS) for z in sums.members_in(x.body, x.args[1])):
        raise Unsupported("a sum over examples that are held fixed has to be of degree two in them")
    prepared = derivation.prepared(expression)
    marker = sp.MatrixSymbol("#marker", *prepared.shape) if prepared.is_Matrix else None
    result = derivation.mean(prepared if marker is None else sp.Trace(marker.T * prepared), is_fixed)
    found = derivation.finished(result if marker is None else opened(result, marker))
    originals = {z.name: z if z.is_Matrix else z * sp.Identity(1) for z in expression.atoms(*RANDOM)}

    def restored(node: sp.Basic) -> sp.Basic:
        """Put back the Gaussians that were held fixed. A number comes out of the trace that it stood in."""
        node = node.xreplace({x: originals[x.name] for x in node.atoms(Gaussian) if x.name in originals})
        return node.xreplace({x: x.doit() for x in node.atoms(sp.Trace) if x.has(sp.Identity(1))})

    return restored(found), restored(derivation.positive(derivation.averaging.margins))
