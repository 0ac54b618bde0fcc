"""This module writes a formula with its repeated parts named: "… where ρ = v²/(v² − 2)"."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.inputs.tokens import plain_name
from theory.printing import printers
from theory.printing.collecting import collected, is_mass, size

Definition = tuple[sp.Expr, sp.Expr]  # a name, and what it stands for

_RATIO_LETTERS = ("rho", "varrho", "r")
_LETTERS = {
    sp.Determinant: ("Delta", "delta"),
    sp.Trace: ("tau", "t"),
    sp.MatAdd: ("M", "N", "R"),
    sp.Add: ("kappa", "xi", "zeta"),
}
_SHORT = 3  # symbols and numbers: no part this short is named
_WORTH_A_NAME = 6  # symbols and numbers saved
_LONGEST = 3000  # symbols and numbers: a longer formula is pages either way, and rewriting it takes long


@dataclass(frozen=True, repr=False)
class Formula:
    """A formula is a sum of terms in the order of writing, with the names that they use."""

    terms: tuple[sp.Expr, ...]
    definitions: tuple[Definition, ...] = ()
    conditions: Boolean = sp.true
    before: str = ""  # such as "L = "
    after: str = ""  # such as a remainder

    def restored(self) -> sp.Expr:
        """Return the expression, with the definitions put back."""
        total = sp.Add(*self.terms)
        for _ in self.definitions:  # one may use another
            total = total.xreplace(dict(self.definitions))
        return total

    def __repr__(self) -> str:
        where = f", {where_text(self.definitions)}" if self.definitions else ""
        conditions = "" if self.conditions == sp.true else f"\nconditions: {printers.text(self.conditions)}"
        return self.text() + where + conditions

    def text(self, written: Callable[[sp.Expr], str] = printers.text) -> str:
        """Write it without the definitions, in Python's notation or in another."""
        return " + ".join(map(written, self.terms)).replace("+ -", "- ")


def weighted_sum(formulas: Sequence[Formula], weights: Sequence[sp.Expr]) -> Formula:
    """Add up formulas that were written together, each times its weight, such as a power of 1/D."""
    terms = (x * weight for formula, weight in zip(formulas, weights, strict=True) for x in formula.terms if x != 0)
    return Formula(tuple(terms) or (sp.S.Zero,), formulas[0].definitions)


def where_text(definitions: Sequence[Definition]) -> str:
    return "where " + ", ".join(f"{name} = {printers.text(value)}" for name, value in definitions)


def _free_letter(letters: Sequence[str], taken: Collection[str]) -> str:
    """Return a letter that none of the user's names has, whatever its subscript."""
    stems = {plain_name(name).lstrip("\\").partition("_")[0].rstrip("0123456789") for name in taken}
    return next(x for x in (*letters, letters[0] + "x" * max(map(len, stems), default=1)) if x not in stems)


def _worth_naming(whole: sp.Basic) -> list[sp.Expr]:
    """List the ratio under each mass, the simplest first, and then the long parts that repeat."""
    counts, walk = Counter[sp.Expr](), sp.preorder_traversal(whole)
    for x in (x for x in walk if type(x) in _LETTERS):
        counts[x] += 1
        if counts[x] > 1:  # what is inside it need not be written again
            walk.skip()
    ratios = sorted({x.base for x in whole.atoms(sp.Pow) if is_mass(x)}, key=lambda x: (size(x), str(x)))
    return ratios + [x for x, n in counts.items() if size(x) > _SHORT and (n - 1) * (size(x) - 1) >= _WORTH_A_NAME]


def _names(whole: sp.Basic, taken: Collection[str]) -> dict[sp.Expr, sp.Expr]:
    """Give each part its letter, with a number where several have the same."""
    by_letter, names = defaultdict(list), {}
    for part in _worth_naming(whole):
        by_letter[_free_letter(_LETTERS.get(type(part), _RATIO_LETTERS), taken)].append(part)
    for letter, parts in by_letter.items():
        for k, part in enumerate(parts, 1):
            name = f"{letter}_{k}" if len(parts) > 1 else letter
            names[part] = sp.MatrixSymbol(name, *part.shape) if part.is_Matrix else sp.Symbol(name)
    return names


def write(
    expressions: Sequence[sp.Expr], noise: Collection[sp.Symbol] = (), taken: Collection[str] = ()
) -> list[Formula]:
    """Make a formula of each expression, all with the same definitions. No new name is one of `taken`."""
    if sum(map(size, expressions)) > _LONGEST:
        return [Formula(sp.Add.make_args(x)) for x in expressions]
    sums = sp.Tuple(*(collected(x, noise) for x in expressions))
    names = _names(sums, {*taken, *map(str, sums.free_symbols)})
    definitions = tuple((name, x.func(*sp.Tuple(*x.args).xreplace(names))) for x, name in names.items())
    return [Formula(tuple(terms), definitions) for terms in sums.xreplace(names)]
