"""This module says how a route chooses its method. What no rule claims whole is `Unsupported`: nothing is assumed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, dataclass
from typing import Generic, TypeVar

from theory.models.description import Description, built_in_kind, fields_of, holds_abstract, parts_of
from theory.models.task import AnyTask
from theory.models.values import Unsupported

Answer = TypeVar("Answer")
# The optional fields of a task with linear labels.
LAW = "noise_std prior_mean prior_scale prior_covariance weights covariance query_covariance local_std features"
GAUSSIAN_LAW = LAW.removesuffix(" features")


class NotForThisRule(Unsupported):
    """A rule leaves a pair to the others, whose reasons say more."""


@dataclass(frozen=True)
class Rule(Generic[Answer]):
    """A rule says when a method applies, and how to compute with it.

    It applies to these kinds of predictor and task, if every optional field that they set is among `options`. So a
    new option is declined by each rule until that rule names it. `compute` may decline too, by raising `Unsupported`.
    """

    predictors: tuple[type, ...]
    tasks: tuple[type, ...]
    options: str  # the names of optional fields, with spaces between; "abstract" stands for matrix symbols
    compute: Callable[..., Answer]

    def is_for(self, models: Sequence[Description], task: Description) -> bool:
        return all(isinstance(model, self.predictors) for model in models) and isinstance(task, self.tasks)

    def unknown(self, *descriptions: Description) -> str:
        """Return the first thing in them that this rule would ignore, if there is one."""
        if "abstract" not in self.options.split() and holds_abstract(*descriptions):
            return "matrix symbols"
        return next((x for each in descriptions for x in unknown_parts(each, self.options.split())), "")


def unknown_parts(description: Description, options: Sequence[str]) -> Iterator[str]:
    """Yield what a description and its heads or layers set beyond these options. Tasks within it do not count."""
    if built_in_kind(description) is None:
        yield f"your own class {type(description).__name__}"
        return
    for field in fields_of(description):
        if field.name not in options and field.default not in (MISSING, getattr(description, field.name)):
            yield field.name
    for part in parts_of(description):
        if not isinstance(part, AnyTask):
            yield from unknown_parts(part, options)


def first_answer(route: str, rules: Sequence[Rule[Answer]], model: Description, task: AnyTask, *more: object) -> Answer:
    """Return the answer of the first rule that claims the model and the task. It gets `(model, task, *more)`."""
    unknown, declined = "", list[Unsupported]()
    for rule in rules:
        if rule.is_for([model], task) and not (unknown := rule.unknown(model, task)):
            try:
                return rule.compute(model, task, *more)
            except Unsupported as error:
                declined.insert(0, error)
    if declined:  # the last reason, unless an earlier one says more
        raise min(declined, key=lambda error: isinstance(error, NotForThisRule))
    what = f"{type(model).__name__} on a {type(task).__name__}{unknown and f' with {unknown}'}"
    remedy = "use simulate" if built_in_kind(task) else "write it as a CustomTask, and use simulate"
    raise Unsupported(f"{route} has no rule for {what}; {remedy}")
