"""Claims with matrix symbols: tested exactly on random rational matrices of several sizes, then proved if possible."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Protocol, Self, TypeVar

import numpy as np
import sympy as sp
from sympy.matrices.exceptions import NonInvertibleMatrixError

from checks.algebra.identities import attempted
from checks.budget import Trial
from checks.cases import MAX_POINTS, Family, Grid, NothingToTest, check_assumptions
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, worst
from theory import traces
from theory.algebra.derivation import covariance_symbols, covariances_of
from theory.models import Unsupported, values
from theory.models import grid as grids
from theory.models.description import Description, bind, entries_of, named
from theory.models.errors import BadInput

Described = TypeVar("Described", bound=Description)

_SIZES = (2, 3, 1, 4)  # a counterexample at d = 2 is the easiest to follow
_LARGEST = 8
_SCALES = (1, 4, 16, 256)  # by which random entries are divided, until the expansion exists
_DRAWS = 12  # for one size, until `where` holds


@dataclass(frozen=True)
class Instance:
    """Explicit matrices of one size in place of the symbols."""

    matrices: dict[sp.MatrixSymbol, sp.ImmutableMatrix]
    d: sp.Expr
    size: int
    scalars: dict[str, sp.Expr] = field(default_factory=dict)  # see `_inside_inverses`

    def in_description(self, description: Described) -> Described:
        sizes = {self.d.name: self.size} if self.d.is_Symbol else {}
        description = bind(description, self.scalars)
        return bind(description, {x.name: matrix for x, matrix in self.matrices.items()} | sizes)

    def in_formula(self, expression: sp.Basic) -> sp.Basic:
        expression = expression.xreplace({x: self.scalars.get(x.name, x) for x in expression.atoms(sp.Symbol)})
        return traces.evaluated(
            expression, self.matrices | ({self.d: sp.Integer(self.size)} if self.d.is_Symbol else {})
        )

    def in_grid(self, grid: Grid) -> Grid:
        spent = {"d", str(self.d), *self.scalars, *(x.name for x in self.matrices)}
        return {name: axis for name, axis in named({} if grid is None else grid, "grid").items() if name not in spent}

    def __str__(self) -> str:
        shown = [
            f"{x}={list(m) if m.cols == 1 else m.tolist()}" for x, m in self.matrices.items() if not m.free_symbols
        ]
        return ", ".join([f"d={self.size}", *(f"{name}={x}" for name, x in self.scalars.items()), *shown])


class WithMatrices(Protocol):
    """What an assertion has to offer for that."""

    @property
    def grid(self) -> Grid: ...

    @property
    def family(self) -> Family: ...

    def for_instance(self, instance: Instance) -> Self: ...

    def is_derived(self) -> bool:
        """Whether the loss is known as far as the claim goes, at every point of the grid."""

    def on_grid(self, trial: Trial) -> Evidence: ...

    def matrix_proof(self) -> Evidence | None: ...


def open_inverses(family: Family, claimed: Iterable[sp.Basic], derived: Iterable[sp.Basic]) -> list[sp.MatrixExpr]:
    """The claim's inverses and roots, but for those of a covariance and those that the derived side has too."""

    def powers_in(expressions: Iterable[sp.Basic]) -> set[sp.MatPow]:
        return {x for x in sp.Tuple(*expressions).atoms(sp.MatPow) if not (x.exp.is_Integer and x.exp >= 0)}

    definite = covariance_symbols(family.task)
    return sorted((x for x in powers_in(claimed) - powers_in(derived) if x.base not in definite), key=str)


def _random(symbol: sp.MatrixSymbol, size: int, scale: int, rng: np.random.Generator, *, definite: bool) -> sp.Matrix:
    shape = (size, 1 if symbol.cols == 1 else size)
    entries = sp.ImmutableMatrix(rng.integers(1, 8, shape) * rng.choice([-1, 1], shape))
    if not definite:
        return entries / (8 * scale)
    root = sp.ImmutableMatrix.eye(size) + (entries + entries.T) / (16 * size)  # so that Σ^½ is rational too
    return root * root


def _given(symbol: sp.MatrixSymbol, axis: object) -> list[sp.ImmutableMatrix]:
    """One matrix of the grid, or a list of them."""
    read, depth = (values.vector, 1) if symbol.cols == 1 != symbol.rows else (values.square, 2)

    def depth_of(value: object) -> int:
        if isinstance(value, sp.MatrixBase):
            return depth
        return 1 + depth_of(value[0]) if values.is_array(value) and len(value) else 0  # type: ignore[index,arg-type]

    if depth_of(axis) < depth:
        raise BadInput(f"the grid's {symbol} must be a {'matrix' if depth == 2 else 'vector'} or a list of them")
    return [read(symbol.name, x) for x in (axis if depth_of(axis) > depth else [axis])]  # type: ignore[attr-defined]


def _starts(assertion: WithMatrices) -> Iterator[tuple[int, dict[sp.MatrixSymbol, sp.ImmutableMatrix]]]:
    """Each size, with the matrices that the grid gives for it."""
    family, grid = assertion.family, named({} if assertion.grid is None else assertion.grid, "grid")
    d, given = family.task.d, {x: _given(x, grid[x.name]) for x in family.matrices if x.name in grid}
    sizes = (
        [d] if d.is_number else [x[d.name] for x in grids.points({d.name: grid[d.name]}, 100)] if d.name in grid else []
    )
    if not given:
        yield from ((values.whole("d, in a claim with matrix symbols,", x, 1, _LARGEST), {}) for x in sizes or _SIZES)
        return
    combinations = [dict(zip(given, row, strict=True)) for row in product(*given.values())]
    fitting = [x for x in combinations if len({m.rows for m in x.values()}) == 1]
    fitting = [x for x in fitting if not sizes or next(iter(x.values())).rows in sizes]
    if not fitting:
        raise BadInput("the grid's matrices must have one size, which is d")
    yield from ((next(iter(x.values())).rows, x) for x in fitting)


def _inside_inverses(assertion: WithMatrices) -> dict[str, sp.Expr]:
    """The scalars in a model's inverses that have one value. An explicit inverse is slow while they stay symbols."""
    family, grid = assertion.family, named({} if assertion.grid is None else assertion.grid, "grid")
    inverses = (x for model in family.models for entry in entries_of(model) for x in entry.atoms(sp.MatPow))
    symbols = {x for inverse in inverses for x in inverse.atoms(sp.Symbol)} - {family.task.d, family.growing}
    axes = {x: grids.points({x.name: grid[x.name]}, MAX_POINTS) for x in sorted(symbols, key=str) if x.name in grid}
    single = {x: axis[0][x.name] for x, axis in axes.items() if len(axis) == 1}
    for symbol, value in single.items():
        check_assumptions(symbol, value)
    return {x.name: value for x, value in single.items()}


def _makes_a_task(instance: Instance, family: Family) -> bool:
    """A covariance such as I − H is none for most draws."""
    if all(isinstance(x, sp.MatrixSymbol) for x in covariances_of(family.task)):
        return True
    try:
        instance.in_description(family.task)
    except BadInput:
        return False
    return True


def _instance(assertion: WithMatrices, size: int, given: Mapping[sp.MatrixSymbol, sp.Matrix]) -> Instance | None:
    """Random matrices for which `where` holds and, if any do, the expansion exists."""
    family, rng, found = assertion.family, np.random.default_rng(size), None
    definite = covariance_symbols(family.task)
    for scale in (scale for scale in _SCALES for _ in range(_DRAWS)):
        if found is not None and found[0] == scale:
            continue
        drawn = {x: _random(x, size, scale, rng, definite=x in definite) for x in family.matrices}
        instance = Instance(drawn | dict(given), family.task.d, size, _inside_inverses(assertion))
        if not _makes_a_task(instance, family) and drawn.keys() - given.keys():
            continue
        try:
            if assertion.for_instance(instance).is_derived():
                return instance
        except (NothingToTest, ZeroDivisionError, NonInvertibleMatrixError):
            continue
        found = scale, instance
    return None if found is None else found[1]


def judge(assertion: WithMatrices, trial: Trial) -> Iterator[Evidence]:
    found, starts = [], list(_starts(assertion))
    instances = [x for size, given in starts if (x := _instance(assertion, size, given))]
    if not instances:
        raise NothingToTest(
            "no random matrices suit the task and where, so nothing could be tested; give some in the grid"
        )
    for instance in instances:
        evidence = assertion.for_instance(instance).on_grid(trial)
        has_point = evidence.verdict != CONFIRMED and evidence.point
        place = ", ".join([str(instance), *[evidence.scope] * bool(has_point)])
        found.append(replace(evidence, scope=place, point=evidence.point | {"d": instance.size}))
        if evidence.verdict == REFUTED:
            break
    decisive = replace(worst(found), tests=sum(x.tests for x in found))
    if decisive.verdict != CONFIRMED:
        yield decisive
        return
    sizes = ", ".join(map(str, sorted({x.size for x in instances})))
    which = (
        "the grid's matrices"
        if all(len(given) == len(assertion.family.matrices) for _, given in starts)
        else "random rational matrices"
    )
    yield replace(
        decisive,
        summary=f"at d = {instances[0].size}, {decisive.summary}",
        scope=f"the grid alone, on {which} at d = {sizes}",
    )
    with contextlib.suppress(Unsupported):
        if proof := attempted(assertion.matrix_proof):
            yield proof
            return
    if starts[0][1] or (len(starts) < len(_SIZES) and assertion.family.task.d.is_Symbol):
        yield from _off_grid(assertion, trial, starts)


def _off_grid(assertion: WithMatrices, trial: Trial, starts: list[tuple[int, dict]]) -> Iterator[Evidence]:
    """A warning if it fails at another size, or for matrices that the grid does not have."""
    d, tried = assertion.family.task.d, [size for size, given in starts if not given]
    for size in (x for x in ([int(d)] if d.is_number else _SIZES) if x not in tried and x <= _LARGEST):
        instance = _instance(assertion, size, {})
        evidence = instance and (explicit := assertion.for_instance(instance)).is_derived() and explicit.on_grid(trial)
        if evidence and evidence.verdict == REFUTED:
            summary = f"it fails off the grid, at {instance}: {evidence.summary}"
            yield replace(evidence, kind="warning", verdict=INCONCLUSIVE, summary=summary, scope="", supporting=True)
            return


def in_normal_form(family: Family, *expressions: sp.Expr) -> list[sp.Expr] | None:
    """With each trace and determinant as a symbol. None if one of those changes with the growing symbol."""
    covariances = covariance_symbols(family.task)
    scalars, meanings = traces.as_scalars(list(expressions), covariances)
    traced = {sp.Trace(x) for x in covariances}  # the normal form may divide by these, which are positive
    positive = {x: sp.Dummy(x.name, positive=True) for x, meaning in meanings.items() if meaning in traced}
    scalars = [x.xreplace(positive) for x in scalars]
    return (
        None if family.growing is not None and any(x.has(family.growing) for x in meanings.values()) else list(scalars)
    )
