"""This module says how a route chooses its method. What no rule claims whole is `Unsupported`: nothing is assumed."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from theory.models.description import Description, built_in_kind, fields_of, holds_abstract, parts_of
from theory.models.values import Unsupported

Answer = TypeVar("Answer")
_OWN_CLASS = "your own class"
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
        yield f"{_OWN_CLASS} {type(description).__name__}"
        return
    for field in fields_of(description):
        is_set = field.default is not dataclasses.MISSING and getattr(description, field.name) != field.default
        if is_set and field.name not in options:
            yield field.name
    for part in parts_of(description):
        if not hasattr(part, "includes_noise"):
            yield from unknown_parts(part, options)


def first_answer(
    route: str,
    remedy: str,
    rules: Sequence[Rule[Answer]],
    models: Sequence[Description],
    task: Description,
    *more: object,
) -> Answer:
    """Return the answer of the first rule that claims the models and the task. It gets `(*models, task, *more)`."""
    pair = f"{' and '.join(dict.fromkeys(type(x).__name__ for x in models))} on a {type(task).__name__}"
    unclaimed, declined = Unsupported(f"{route} has no rule for {pair}; {remedy}"), None
    for rule in (rule for rule in rules if rule.is_for(models, task)):
        if unknown := rule.unknown(*models, task):
            what = unknown if unknown.startswith(_OWN_CLASS) else f"{pair} with {unknown}"
            advice = remedy if built_in_kind(task) else "write it as a CustomTask, and use simulate"
            unclaimed = Unsupported(f"{route} has no rule for {what}; {advice}")
            continue
        try:
            return rule.compute(*models, task, *more)
        except Unsupported as error:
            is_weaker = isinstance(error, NotForThisRule) and declined and not isinstance(declined, NotForThisRule)
            declined = declined if is_weaker else error
    raise declined or unclaimed
