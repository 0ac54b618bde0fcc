"""This module writes a formula with its repeated parts named: "… where ρ = v²/(v² − 2)"."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import sympy as sp

from theory.inputs.tokens import plain_name
from theory.plumbing.progress import each
from theory.printing import printers
from theory.printing.ratios import collected, find_ratios, subscripts

Definition = tuple[sp.Expr, sp.Expr]  # a name, and what it stands for

_LETTERS = {
    "ratio": ("rho", "varrho", "r"),
    "determinant": ("Delta", "delta"),
    "trace": ("tau", "t"),
    "matrix": ("M", "N", "R"),
    "other": ("kappa", "xi", "zeta"),
}
_WORTH_A_NAME = 8  # symbols and numbers saved
_MOST_NAMES = 16
_LONGEST = 3000  # symbols and numbers: a longer formula is pages either way, and rewriting it takes long
_SHORT = 6  # a sum of so few symbols and numbers stays in one piece


@dataclass(frozen=True)
class Group:
    """A group stands for its factor times the sum of its terms."""

    factor: sp.Expr
    terms: tuple[sp.Expr, ...]


@dataclass(frozen=True, repr=False)
class Formula:
    """A formula is a sum of groups. A definition may use the names that come after it."""

    groups: tuple[Group, ...]
    definitions: tuple[Definition, ...] = ()

    def restored(self) -> sp.Expr:
        """Return the expression, with the definitions put back."""
        total = sp.Add(*(group.factor * sp.Add(*group.terms) for group in self.groups))
        for name, value in self.definitions:
            total = total.xreplace({name: value})
        return total

    def __repr__(self) -> str:
        return self.text() + (f", {where_text(self.definitions)}" if self.definitions else "")

    def text(self) -> str:
        """Write it in Python's notation, without the definitions."""
        parts = []
        for group in self.groups:
            if group.factor == 1 or len(group.terms) == 1:
                parts += [printers.text(group.factor * term) for term in each(group.terms, "terms", "printing")]
                continue
            top, bottom = sp.fraction(group.factor)
            before = "" if top == 1 else f"{printers.text(top)}*"
            under = printers.text(bottom) if bottom.is_Atom or bottom.is_Pow else f"({printers.text(bottom)})"
            parts.append(f"{before}({_joined(map(printers.text, group.terms))})" + ("" if bottom == 1 else f"/{under}"))
        return _joined(parts) or "0"


def _joined(terms: Iterable[str]) -> str:
    first, *rest = [*terms] or [""]
    return first + "".join(f" - {x[1:]}" if x.startswith("-") else f" + {x}" for x in rest)


def where_text(definitions: Sequence[Definition]) -> str:
    return "where " + ", ".join(f"{name} = {printers.text(value)}" for name, value in definitions)


def _free_letter(kind: str, taken: Collection[str]) -> str:
    """Return a letter that none of the user's names has, whatever its subscript."""
    stems = {plain_name(name).lstrip("\\").partition("_")[0].rstrip("0123456789") for name in taken}
    letters = _LETTERS[kind]
    return next(x for x in (*letters, letters[0] + "x" * max(map(len, stems), default=1)) if x not in stems)


def _size(x: sp.Basic) -> int:
    if isinstance(x, sp.MatrixSymbol | sp.Identity) or not x.args:
        return 1
    return sum(map(_size, x.args)) + (not (x.is_Add or x.is_Mul or x.is_Pow))


def _kind(x: sp.Basic) -> str | None:
    if isinstance(x, sp.MatrixExpr):
        return "matrix" if isinstance(x, sp.MatPow | sp.MatAdd) else None
    if isinstance(x, sp.Determinant | sp.Trace):
        return "trace" if isinstance(x, sp.Trace) else "determinant"
    return "other" if isinstance(x, sp.Expr) and (x.is_Add or (x.is_Pow and not x.exp.is_Integer)) else None


def _name_repeats(
    expressions: list[sp.Expr], taken: Collection[str], *, sums: bool
) -> tuple[list[sp.Expr], list[Definition]]:
    """Name the part that saves most, for as long as that is worth it. Sums of scalars count only with `sums`."""
    count, found = len(expressions), list[tuple[str, sp.Expr]]()
    for k in range(_MOST_NAMES):
        counts = Counter(x for whole in expressions for x in sp.preorder_traversal(whole) if _kind(x))
        savings = {x: (times - 1) * (_size(x) - 1) - 2 for x, times in counts.items() if times > 1 and _size(x) > 4}
        savings = {x: saved for x, saved in savings.items() if sums or not x.is_Add or x.is_Matrix}
        part = max(savings, key=savings.__getitem__, default=None)
        if part is None or savings[part] < _WORTH_A_NAME:
            break
        kind = str(_kind(part))
        name = sp.MatrixSymbol(f"#{k}", *part.shape) if kind == "matrix" else sp.Dummy()
        expressions = [*(x.xreplace({part: name}) for x in expressions), part]
        found.append((kind, name))
    waiting = [(kind, name, value) for (kind, name), value in zip(found, expressions[count:], strict=True)]
    ordered = []
    while waiting:  # each before those that it uses
        ordered.append(next(x for x in waiting if not any(value.has(x[1]) for *_, value in waiting)))
        waiting.remove(ordered[-1])
    names = {}
    for kind in _LETTERS:
        members, letter = [name for own, name, _ in ordered if own == kind], _free_letter(kind, taken)
        for k, old in enumerate(members, 1):
            new = f"{letter}_{k}" if len(members) > 1 else letter
            names[old] = sp.MatrixSymbol(new, *old.shape) if kind == "matrix" else sp.Symbol(new)
    definitions = [(names[old], value.xreplace(names)) for _, old, value in ordered]
    return [x.xreplace(names) for x in expressions[:count]], definitions


def _common_factor(terms: Sequence[sp.Expr], names: Collection[sp.Expr]) -> sp.Expr:
    """Return the powers of the user's symbols that every term has."""
    powers = [term.as_powers_dict() for term in terms]
    letters = [x for x in powers[0] if x.is_Symbol and x not in names]
    exponents = {x: [sp.S(own.get(x, 0)) for own in powers] for x in letters}
    shared = {x: ks for x, ks in exponents.items() if all(k.is_Integer and k * ks[0] > 0 for k in ks)}
    return sp.Mul(*(x ** min(ks, key=abs) for x, ks in shared.items()))


def _grouped(pairs: Iterable[tuple[sp.Expr, sp.Expr]], names: Sequence[sp.Expr]) -> list[Group]:
    by_power: dict[sp.Expr, list[sp.Expr]] = {}
    groups = []
    for power, term in pairs:
        if power != 1 and term == 1:  # the label noise leads
            groups.append(Group(sp.S.One, (power,)))
        elif term != 0:
            by_power.setdefault(power, []).append(term)
    for power in sorted(by_power, key=lambda power: (power != 1, power.sort_key())):
        terms = sorted(by_power[power], key=lambda term: [k for k, name in enumerate(names) if term.has(name)])
        if sum(map(_size, terms)) <= _SHORT and not any(term.has(*names) for term in terms):
            terms = [sp.Add(*terms)]
        common = _common_factor(terms, names) if len(terms) > 1 else sp.S.One
        terms = printers.positive_first(terms) if printers.is_negative(terms[0]) else terms
        groups.append(Group(power * common, tuple(term / common for term in terms)))
    return groups


def write(
    expressions: Sequence[sp.Expr], noise: Collection[sp.Symbol] = (), taken: Collection[str] = ()
) -> list[Formula]:
    """Make a formula of each expression, all with the same definitions. No new name is one of `taken`."""
    if sum(map(_size, expressions)) > _LONGEST:
        return [Formula((Group(sp.S.One, sp.Add.make_args(x)),)) for x in expressions]
    taken = {*taken, *(str(x) for expression in expressions for x in expression.free_symbols)}
    # To the algebra, a trace or a determinant is one more letter.
    hidden = {x: sp.Dummy(str(x)) for whole in expressions for x in whole.atoms(sp.Trace, sp.Determinant)}
    scalars = [expression.xreplace(hidden) for expression in expressions]
    ratios, letter = find_ratios(scalars), _free_letter("ratio", taken)
    names = {old: sp.Symbol(f"{letter}_{k}" if k else letter) for old, k in subscripts(ratios).items()}
    shown = {letter: x for x, letter in hidden.items()} | names
    values = {ratio.symbol: ratio.value.xreplace(shown) for ratio in ratios}
    sums = []
    for scalar in scalars:
        terms = scalar.as_ordered_terms() if scalar.is_Add else [scalar]
        is_worth_it = ratios or _size(scalar) <= _LONGEST / 10
        pairs = [x for term in terms for x in (collected(term, ratios, noise) if is_worth_it else [(sp.S.One, term)])]
        if not ratios and sum(_size(term) + (power != 1) for power, term in pairs) > 1.25 * _size(scalar) + 2:
            pairs = [(sp.S.One, term) for term in terms]  # it was better as it came
        sums.append(_grouped(((power, term.xreplace(shown)) for power, term in pairs), list(names.values())))
    terms = [term for groups in sums for group in groups for term in group.terms]
    shortened, others = _name_repeats([*terms, *(values[old] for old in names)], taken, sums=not ratios)
    definitions = (*zip(names.values(), shortened[len(terms) :], strict=True), *others)
    rest = iter(shortened)
    return [
        Formula(tuple(Group(x.factor, tuple(next(rest) for _ in x.terms)) for x in groups), definitions)
        for groups in sums
    ]
