"""This module describes tasks made of other tasks, or of a user's own code."""

from __future__ import annotations  # so that help() shows the fields' types by their names

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from theory.models import values
from theory.models.description import among, built_in_kind
from theory.models.errors import BadInput
from theory.models.task import AnyTask
from theory.models.values import Scalar

MAX_TASKS = 2**16
_SHARED = {  # what a mixture takes from those of its tasks that know it
    "d": "have one d",
    "includes_noise": "not be both a Task and a SparseTask: only the first one's loss includes the label noise",
}


@dataclass(frozen=True, repr=False)
class CustomTask(AnyTask):
    """Your own code draws these prompts, so only simulation can use them. The loss is E(prediction − target)².

    Parameters
    ----------
    draw : function
        `draw(rng, count)` takes a NumPy generator, and gives x (count, D, d), y (count, D), query (count, d) and
        target (count,). It has to take all its randomness from `rng`.

    Examples
    --------
    >>> from montecarlo import simulate
    >>> def squares(rng, count):
    ...     x = rng.normal(size=(count, 11, 1))
    ...     return x[:, 1:], x[:, 1:, 0] ** 2, x[:, 0], x[:, 0, 0] ** 2
    >>> round(simulate(lambda x, y, query: y.mean(axis=1), CustomTask(squares)).mean, 1)
    2.2
    """

    draw: Callable[[np.random.Generator, int], Sequence[ArrayLike]]
    d = None

    def __post_init__(self) -> None:
        if not callable(self.draw):
            raise values.wrong("draw", "a function of (rng, count)", self.draw)

    def __repr__(self) -> str:
        return f"CustomTask({values.name_of(self.draw)})"


def _weights(name: str, value: Any) -> tuple[sp.Expr, ...]:
    if not values.is_array(value):
        raise values.wrong(name, "a list, with one for each task", value)
    return tuple(values.nonnegative("each weight", x) for x in value)


@dataclass(frozen=True, repr=False)
class Mixture(AnyTask):
    """Each prompt comes from one of several tasks, so the loss is the weighted sum of theirs.

    Parameters
    ----------
    tasks : list of tasks
        They share d, and whether the loss includes the label noise. They may differ in anything else.
    weights : list of scalars, optional
        Equal by default. They are divided by their sum.

    Examples
    --------
    >>> from theory import OLS, Task, exact_loss
    >>> exact_loss(OLS(), Mixture([Task(3, 10), Task(3, 10, noise_std=1)], [3, 1]))
    0.375 (closed form)
    """

    tasks: Annotated[Sequence[AnyTask], values.several, AnyTask, MAX_TASKS, "tasks"]
    weights: Annotated[Sequence[Scalar] | None, _weights] = None
    d = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None and len(self.weights) != len(self.tasks):
            raise values.wrong("weights", f"a list of {len(self.tasks)}, one for each task", self.weights)
        if self.weights and sp.Add(*self.weights) == 0:
            raise BadInput("weights must not all be 0")
        for name, needed in _SHARED.items():
            shared, *others = {getattr(task, name) for task in self.tasks} - {None} or {None}
            if others:
                raise BadInput(f"the tasks of a Mixture must {needed}")
            vars(self)[name] = shared

    def _settable(self) -> set[str]:
        return super()._settable().union(*(task._settable() for task in self.tasks))

    def _replace(self, given: Mapping[str, sp.Expr], **fields: object) -> Self:
        """A field of its tasks, such as noise_std, is set in each task that has it."""
        own = among(fields, self._fields())
        if inner := among(fields, fields.keys() - own):
            own.setdefault("tasks", [task._replace(given, **among(inner, task._settable())) for task in self.tasks])
        return super()._replace(given, **own)


def components(task: AnyTask) -> list[tuple[sp.Expr, AnyTask]]:
    """Return the tasks that prompts can come from, with their chances.

    A task that is no mixture is its own component.
    """
    if not isinstance(task, Mixture):
        return [(sp.S.One, task)]
    if built_in_kind(task) is None:
        raise values.Unsupported(f"no route knows your own class {type(task).__name__}; write it as a CustomTask")
    weights = task.weights or [sp.S.One] * len(task.tasks)
    total, pairs = sp.Add(*weights), zip(weights, task.tasks, strict=True)
    return [(weight / total * share, part) for weight, each in pairs if weight != 0 for share, part in components(each)]
