"""A task from its table in a TOML file. The keys are the fields of its class, so a new option needs no edit here."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import sympy as sp

from theory import symbols
from theory.inputs.keys import Table, build_from_keys, checked_table, field_names, pop_kind
from theory.models import AnyTask, Mixture, SparseTask, Task, values
from theory.models.errors import BadInput

TASKS: dict[str, type] = {"dense": Task, "sparse": SparseTask, "mixture": Mixture}
_PLAIN = [kind for kind in TASKS.values() if kind is not Mixture]
_KEYS = list(dict.fromkeys(name for kind in _PLAIN for name in field_names(kind)))
# The keys that only one kind has.
_TELLING = {
    name: kinds[0] for name in _KEYS if len(kinds := [kind for kind in _PLAIN if name in field_names(kind)]) == 1
}


@dataclass(frozen=True)
class TaskTable:
    """A table that is not yet a task, as its kind and its sizes may depend on the rest of the file."""

    where: str
    keys: Table  # with those that it has from the mixtures around it
    kind: type | None  # of task, if it or a mixture around it says so
    parts: tuple["TaskTable", ...] = ()  # of a mixture

    def leaves(self) -> Iterator["TaskTable"]:
        """The tables in it that are no mixtures."""
        if not self.parts:
            yield self
        for part in self.parts:
            yield from part.leaves()


def read_task_table(where: str, given: object, around: TaskTable | None = None) -> TaskTable:
    table = checked_table(where, given, [*_KEYS, "tasks", "kind", "type", *(["weight"] if around else [])])
    table.pop("weight", None)  # the mixture has read it
    named = pop_kind(where, table, ["kind", "type"], TASKS)
    kind = named if named in _PLAIN else (around.kind if around else None)
    shared = around.keys if around else {}
    if "tasks" not in table and named is not Mixture:
        return TaskTable(where, shared | table, kind)
    parts = table.pop("tasks", None)
    if not isinstance(parts, list) or not parts:
        raise BadInput(f"{where} is a mixture, so it needs a list such as tasks = [{{ D = 10 }}, {{ D = 20 }}]")
    # As a word, `weights` is the law of a sparse task's weights.
    own = {} if isinstance(table.get("weights", ""), str) else {"weights": table.pop("weights")}
    outer = TaskTable(where, shared | table, kind)
    read = tuple(read_task_table(f"task {k} of {where}", part, outer) for k, part in enumerate(parts, 1))
    if weights := [part["weight"] for part in parts if "weight" in part]:
        if own or len(weights) < len(parts):
            raise BadInput(f"{where} needs either one list of weights, or a weight in each of its tasks")
        own = {"weights": weights}
    return TaskTable(where, own, kind, read)


def kind_by_keys(table: TaskTable) -> type | None:
    """The kind of task that the table names, or that its keys belong to. A mixture holds one kind."""
    signs: dict[type, str] = {}
    for leaf in table.leaves():
        if leaf.kind is not None:
            signs.setdefault(leaf.kind, "the kind")
        for key in leaf.keys:
            if key in _TELLING:
                signs.setdefault(_TELLING[key], f"the key {key}")
    if len(signs) > 1:
        both = " and ".join(f"{sign} of a {kind.__name__}" for kind, sign in signs.items())
        raise BadInput(f"{table.where} has {both}, but it can be only one of them; remove those of the other")
    return next(iter(signs), None)


def kind_by_names(names: Collection[str]) -> type | None:
    """The one kind of task whose own fields are among the names that get values, if there is one."""
    kinds = {_TELLING[name] for name in names if name in _TELLING}
    return kinds.pop() if len(kinds) == 1 else None


def stated_dimensions(table: TaskTable) -> Iterator[object]:
    """Each d that it gives, and then the size of each of its vectors and matrices."""
    yield from (leaf.keys["d"] for leaf in table.leaves() if "d" in leaf.keys)
    for leaf in table.leaves():
        for rows in leaf.keys.values():
            if values.is_array(rows) and rows:
                yield max(len(rows), len(rows[0]) if values.is_array(rows[0]) else 1)


def build_task(table: TaskTable, kind: type, sizes: Mapping[str, object]) -> AnyTask:
    """A size that the table leaves out is that of `sizes`, or else a symbol."""
    if table.parts:
        tasks = [build_task(part, kind, sizes) for part in table.parts]
        return build_from_keys(Mixture, table.where, table.keys, tasks=tasks)
    needed = [field.name for field in dataclasses.fields(kind) if field.default is dataclasses.MISSING]
    usual = {"d": symbols.d, "D": symbols.D}
    left_out = {name: usual.get(name, sp.Symbol(name, real=True)) for name in needed}
    task: AnyTask = build_from_keys(
        kind, table.where, {x: sizes[x] for x in needed if x in sizes} | table.keys, **left_out
    )
    return task
