"""Average a scalar formula over Gaussian letters. Whatever is no polynomial is first brought back to one.

An exponential is absorbed into the law. A function of one linear form shifts the mean along one direction. A power of a
vector's length splits off from its direction. The first two moments of (ZᵀZ)⁻¹ are those of a Gaussian matrix.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from theory.algebra import powers
from theory.algebra.normal import normal_scalar
from theory.algebra.one_normal import DEVIATION, VALUE, hermite_moment, is_tame
from theory.algebra.polynomials import by_degree, degree, in_letters, letters_of, opened, terms_of
from theory.algebra.reading import with_matrices
from theory.algebra.stein import Law, averaged
from theory.algebra.tilting import tilt
from theory.algebra.words import Invariant, Letter, Sum, added, as_sum
from theory.models import Unsupported

Laws = Mapping[sp.MatrixSymbol, Law]
_STEP = sp.Dummy("t", real=True)


def _split(product: sp.Expr, letters: list[sp.MatrixSymbol]) -> tuple[sp.Expr, sp.Expr]:
    """Return the factors of a product that are no polynomials in the letters, and the others."""
    hard, easy = sp.sift(sp.Mul.make_args(product), lambda x: degree(x, letters) is None, binary=True)
    return sp.Mul(*hard), sp.Mul(*easy)


def _hard_letters(expression: sp.Expr, letters: list[sp.MatrixSymbol]) -> set[sp.MatrixSymbol]:
    factors = {x for product in in_letters(expression, letters) for x in sp.Mul.make_args(product)}
    return {z for x in factors for z in letters_of(x) & set(letters) if degree(x, [z]) is None}


def _is_tilt(factor: sp.Expr, z: sp.MatrixSymbol) -> bool:
    return isinstance(factor, sp.exp) and set(by_degree(factor.exp, [z])) <= {0, 1, 2}


def _may_diverge(product: sp.Expr, laws: Laws) -> bool:
    """Say whether a product without exponentials holds a pole or an inverse, or one of its letters' laws may."""
    inner = (x for z in letters_of(product) & set(laws) for x in vars(laws[z]).values() if x.symbols & set(laws))
    if any(_hard_letters((x * x.T).trace(), list(laws)) for x in inner):
        return True
    hard = _split(product, list(laws))[0]
    calls = (x for x in hard.atoms(sp.Function, sp.Pow) if letters_of(x) & set(laws))
    traces = (x for x in hard.atoms(Invariant) if x.letters & set(laws))
    return not all(map(is_tame, calls)) or any(degree(x, list(laws)) is None for x in traces)


@dataclass
class Averaging:
    """This averages formulas, and collects what has to be positive for the results to hold."""

    margins: list[sp.Expr] = field(default_factory=list)
    variances: list[sp.Expr] = field(default_factory=list)  # that must not be 0

    def of(self, expression: sp.Expr, laws: Laws) -> sp.Expr:
        """Average over these letters, and find where that mean exists.

        One letter can average a term to 0 and so hide that it diverges in another, as in z/w. So each exponential is
        also averaged alone, and where the rest of a term may diverge and has left no trace, its square is.
        """
        terms, tags, exponentials = in_letters(expression, laws), {}, set()
        for product in terms:
            growing, rest = sp.sift(sp.Mul.make_args(product), lambda x: isinstance(x, sp.exp), binary=True)
            exponentials.add(sp.Mul(*growing))
            if _may_diverge(sp.Mul(*rest), laws):
                tags[product] = sp.Dummy(positive=True), sp.Mul(*rest)
        if tags:
            expression = sp.Add(*(x * product * tags.get(product, [1])[0] for product, x in terms.items()))
        result = self._in_turn(expression, laws)
        for witness in (*exponentials, *(rest**2 for tag, rest in tags.values() if not result.has(tag))):
            self._in_turn(witness, laws)
        while self.variances:  # a random one is 0 with the chance 0, unless its mean is
            self.margins.append(self._in_turn(self.variances.pop(), laws))
        return result.xreplace({tag: sp.S.One for tag, _ in tags.values()}) if tags else result

    def _in_turn(self, expression: sp.Expr, laws: Laws) -> sp.Expr:
        """Average over each letter before those that its law mentions."""
        while present := list(filter(letters_of(expression).__contains__, laws)):
            parts = (part for z in present for part in vars(laws[z]).values())
            waiting = sp.Tuple(*(x for part in parts for x in part.symbols)).atoms(sp.MatrixSymbol)  # in their laws too
            inner = {z: laws[z] for z in present if z not in waiting}
            hard = _hard_letters(expression, list(inner))
            if easy := {z: law for z, law in inner.items() if z not in hard}:
                expression = averaged(expression, easy)
            else:
                expression = self._over_one(expression, inner)
        if any(letters_of(x) & set(laws) for x in self.margins):
            raise Unsupported("the mean may be infinite for some values of the other Gaussians")
        return expression

    def _over_one(self, expression: sp.Expr, laws: Laws) -> sp.Expr:
        """Average over the first letter for which a rule applies."""
        refusal = None
        for z in laws:
            parts = ((*_split(product, [z]), x) for product, x in in_letters(expression, [z]).items())
            groups = added((hard, easy * x) for hard, easy, x in parts)
            attempt = Averaging()
            try:
                result = sp.Add(*(attempt._times(hard, rest, z, laws) for hard, rest in groups.items()))
            except Unsupported as error:
                refusal = refusal or error
                continue
            self.margins += attempt.margins
            self.variances += attempt.variances
            return result
        raise refusal or Unsupported("the laws of these Gaussians mention each other")

    def _times(self, hard: sp.Expr, polynomial: sp.Expr, z: sp.MatrixSymbol, laws: Laws) -> sp.Expr:
        """Average a polynomial times factors that are none."""
        exponentials, others = sp.sift(sp.Mul.make_args(hard), lambda x: _is_tilt(x, z), binary=True)
        if exponentials:
            mass, law, margin = tilt(sp.Add(*(x.exp for x in exponentials)), z, laws[z])
            self.margins.append(margin)
            return mass * self._times(sp.Mul(*others), polynomial, z, {z: law})
        degrees = {degree(x, [z]) for x in hard.atoms(Invariant)} - {0}
        if not degrees:
            return averaged(polynomial, {z: laws[z]})
        if None in degrees:
            return self._with_inverse(hard * polynomial, z, laws[z])
        if degrees != {1}:
            return self._with_length(hard, polynomial, z, laws[z])
        return self._with_function(hard, polynomial, z, laws)

    def _with_function(self, hard: sp.Expr, polynomial: sp.Expr, z: sp.MatrixSymbol, laws: Laws) -> sp.Expr:
        """E f(u)·P(z) = Σ E f⁽ᵏ⁾(u)·[tᵏ] E P(z + t·Cov(z, u)), for a linear form u in one letter or several."""

        def is_linear(form: sp.Expr, letters: list[sp.MatrixSymbol]) -> bool:
            return set(by_degree(form, letters)) <= {0, 1}

        calls = sorted(hard.atoms(sp.Function, sp.Max, sp.Min, sp.Rel, sp.Pow), key=sp.count_ops)
        arguments = (
            y for x in calls for y in ([x.lhs - x.rhs] if x.is_Relational else x.args) if isinstance(y, sp.Expr)
        )
        form = next((x for x in arguments if z in letters_of(x) and is_linear(x, [z])), None)
        if form is None:
            raise Unsupported(f"it holds a function of {z} that is not one of a linear form")
        block = [z]
        for other in (x for x in laws if x != z and x in letters_of(form)):
            if is_linear(form, [*block, other]) and not _hard_letters(polynomial, [other]):
                block.append(other)
        trace, scale = next(pair for pair in in_letters(form, [z]).items() if pair[0] != 1)
        function = hard.xreplace({trace: trace + (VALUE - form) / scale})
        function = sp.bottom_up(function, lambda x: sp.expand(x) if x.is_Add and x.has(VALUE) else x)
        if letters_of(function) & set(block):
            raise Unsupported(f"it holds functions of more than one linear form in {z}")
        slopes = {x: opened(form, x) for x in block}
        shifts = {x: laws[x].rows * slopes[x] * laws[x].columns for x in block}
        mean = sp.expand(averaged(form, {x: laws[x] for x in block}))
        variance = sp.Add(*((slopes[x].T * shifts[x]).trace() for x in block))
        if variance == 0:
            return function.xreplace({VALUE: mean}) * averaged(polynomial, {x: laws[x] for x in block})
        shifted = averaged(polynomial, {x: replace(laws[x], mean=laws[x].mean + shifts[x] * _STEP) for x in block})
        result = sp.S.Zero
        for power, coefficient in terms_of(shifted, lambda x: x == _STEP).items():
            result += hermite_moment(function, int(sp.degree(power, _STEP)), mean) * coefficient
        if function.has(sp.sign, sp.Heaviside, sp.Piecewise) or result.xreplace({DEVIATION: 0}).has(sp.zoo, sp.nan):
            self.variances.append(variance)
        return result.xreplace({DEVIATION: sp.sqrt(sp.factor_terms(variance))})

    def _with_length(self, hard: sp.Expr, polynomial: sp.Expr, z: sp.MatrixSymbol, law: Law) -> sp.Expr:
        """The length of an isotropic vector is independent of its direction, and has the moments of a χ."""
        square, size = (as_sum(Letter(z).T) * as_sum(Letter(z))).trace(), sp.Dummy(positive=True)
        scale, power = sp.powdenest(sp.factor_terms(hard.xreplace({square: size}))).as_coeff_exponent(size)
        if scale.has(size) or z in letters_of(scale) or z.cols != 1 or law.mean.terms or law.rows.multiple is None:
            raise Unsupported(
                f"it holds a function of a quadratic form in {z} other than a power of an isotropic length"
            )
        result, variance = sp.S.Zero, law.rows.multiple * law.columns.trace()
        for order, part in by_degree(polynomial, [z]).items():
            half = (z.rows + order) / 2
            self.margins.append(half + power if power.is_nonnegative is not True else sp.S.One)
            result += sp.rf(half, power).rewrite(sp.gamma, piecewise=False) * averaged(part, {z: law})
        return scale * (2 * variance) ** power * result

    def _with_inverse(self, expression: sp.Expr, Z: sp.MatrixSymbol, law: Law) -> sp.Expr:
        """With K = (ZᵀZ)⁻¹ and P = C⁻¹, E K⊗K is a multiple of P⊗P, plus one of the second moment of G + Gᵀ."""
        gram, spare = as_sum(Letter(Z).T, Letter(Z)), Z.rows - Z.cols
        K = sp.MatrixSymbol("#inverse", Z.cols, Z.cols)
        inverses = {Letter(gram, -k).written: K**k for k in sp.Range(1, 3)}
        expression = with_matrices(normal_scalar(expression), inverses)
        parts = by_degree(expression, [K])
        is_plain = not law.mean.terms and law.rows.multiple is not None
        if not (is_plain and set(parts) <= {0, 1, 2}) or None in by_degree(expression, [Z]):
            raise Unsupported(f"of inverses, only the first two moments of ({Z}ᵀ{Z})⁻¹ are closed, for the mean 0")
        without, first, second = (parts.get(k, sp.S.Zero) for k in range(3))
        if Z in letters_of(first + second):
            raise Unsupported(f"it holds {Z} both inside ({Z}ᵀ{Z})⁻¹ and beside it")
        self.margins += [spare + 1 - 2 * order for order in range(3) if order in parts]  # even where a mean cancels
        P = powers.inverse(law.columns * law.rows.multiple)
        paired = averaged(with_matrices(second, {K: K + K.T}), {K: Law(Sum((), P.shape), P, P)})
        moments = (with_matrices(x, {K: P.written}) for x in (first, (spare - 2) * second + paired / 2))
        divisors = spare - 1, spare * (spare - 1) * (spare - 3)
        return averaged(without, {Z: law}) + sum(x / y for x, y in zip(moments, divisors, strict=True) if x != 0)
