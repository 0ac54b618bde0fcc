"""For a random predictor on a random task, every route that answers agrees with the others."""

import contextlib
import math
import random
from dataclasses import dataclass

import numpy as np
import pytest

from montecarlo import simulate
from theory import (
    OLS,
    Attention,
    Bayes,
    GradientDescent,
    Head,
    Lasso,
    Layer,
    LinearStack,
    Mixture,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
    exact_loss,
    expand,
)
from theory.models.mixture import components

STANDARD_ERRORS = 5.0  # a false alarm for one comparison in two million
LARGE = 10**8


class Draw:
    def __init__(self, seed):
        self.pick, self.rng = random.Random(seed).choice, np.random.default_rng(seed)
        self.d = self.pick([1, 2, 2, 3])

    def array(self, *shape, scale=1.0):
        return np.round(self.rng.uniform(-scale, scale, shape), 2)

    def covariance(self):
        root = self.array(self.d, self.pick([self.d, self.d, max(self.d - 1, 1)])) + 0.05
        return self.pick([0.5, 1.5, np.diag(np.abs(self.array(self.d)) + 0.25), root @ root.T + 0.0])

    def some(self, **options):
        """Each option is set in one draw of three, so that routes which know few of them get their turn."""
        return {name: make() for name, make in options.items() if self.pick([True, False, False])}

    def dense_task(self):
        options = self.some(
            noise_std=lambda: self.pick([0.3, 1]),
            prior_mean=lambda: self.pick([0.8, self.array(self.d)]),
            prior_scale=lambda: self.pick([0, 0.5, 1.5]),
            prior_covariance=self.covariance,
            covariance=self.covariance,
            query_covariance=self.covariance,
            local_std=lambda: self.pick([None, 0.7]),
            features=lambda: self.pick(["uniform", "rademacher"]),
        )
        return Task(self.d, self.pick([1, 4, 12, 16]), **options)

    def sparse_task(self):
        options = self.some(
            noise_std=lambda: 0.5,
            weights=lambda: "sign",
            covariance=lambda: self.pick([0.5, np.abs(self.array(self.d)) + 0.25]),
        )
        return SparseTask(self.d, self.pick(range(1, self.d + 1)), self.pick([1, 4, 12, 16]), **options)

    def task(self):
        make = self.pick([self.dense_task, self.dense_task, self.sparse_task])
        return Mixture([make(), make()], self.pick([None, [1, 3]])) if self.pick(range(5)) == 0 else make()

    def operator(self, scale):
        return self.pick([0.6 * scale, -0.4 * scale, self.array(self.d, self.d, scale=scale)])

    def attention(self, activation):
        def head():
            vectors = self.pick([{}, self.some(b=lambda: self.array(self.d, scale=0.2), u=lambda: self.array(self.d))])
            return Head(self.operator(0.3), self.pick([1, 2, -1.5]), **vectors)

        heads = [head() for _ in range(self.pick([1, 1, 2]))]
        return Attention(heads, activation=activation, attend_to_self=self.pick([True, False]))

    def predictor(self, task):
        def bayes():
            try:
                return Bayes(self.pick([task, self.dense_task()]))
            except Unsupported:
                return Bayes(self.dense_task())

        makers = [
            *[lambda: self.attention("softmax")] * 3,
            *[lambda: self.attention("linear")] * 2,
            OLS,
            lambda: Ridge(self.pick([0, 0.2])),
            lambda: Lasso(0.1),
            lambda: GradientDescent(0.2, self.pick([0, 1, 2]), preprocess=False),
            lambda: GradientDescent(0.05, 1, preprocess=True),
            lambda: LinearStack([Layer(self.operator(0.4), self.pick([0, 0, self.operator(0.1)])) for _ in range(2)]),
            bayes,
        ]
        return self.pick(makers)()


def answers(model, task, seed):
    """By route: the loss and its standard error."""
    found = {}
    with contextlib.suppress(Unsupported):
        found["exact"] = float(exact_loss(model, task)), 0.0
    for k, method in enumerate(("plain", "direct", "reduced")):
        with contextlib.suppress(Unsupported):
            estimate = simulate(model, task, 60_000, 3 * seed + k, method)
            if estimate.reliable:
                found[estimate.method] = estimate.mean, estimate.stderr
    return found


def disagreements(seed):
    draw = Draw(seed)
    task = draw.task()
    model = draw.predictor(task)
    found = answers(model, task, seed)
    faults = [
        f"{first} against {second}"
        for first, (x, x_error) in found.items()
        for second, (y, y_error) in found.items()
        if first < second and not abs(x - y) <= STANDARD_ERRORS * math.hypot(x_error, y_error) + 1e-6 * (abs(x) + 1e-3)
    ]
    # The expansion answers for large D, and so is held against the exact loss there.
    for _, part in components(task):
        part = part.subs({"D" if isinstance(part, Task) else "n": LARGE})
        with contextlib.suppress(Unsupported):
            loss, exact = expand(model, part), exact_loss(model, part)
            limit, coefficient = float(loss.limit), float(loss.coefficient)
            found["expansion"] = limit, coefficient
            if abs(LARGE * (float(exact) - limit) - coefficient) > 0.01 * abs(coefficient) + LARGE * (
                exact.error + 1e-14
            ):
                faults.append("expansion against exact")
    return [f"{fault}: {model} on {task} gives {found}" for fault in faults], set(found)


def test_every_route_that_answers_agrees_with_the_others():
    results = [disagreements(seed) for seed in range(60)]
    assert not [fault for faults, _ in results for fault in faults]
    for route in ("exact", "direct", "reduced", "expansion"):
        assert sum({route, "plain"} <= routes for _, routes in results) >= 3, f"{route} was hardly compared"


@pytest.mark.parametrize("model", [Attention([Head(0.25, 4)]), Attention([Head(1, 1)], activation="linear"), OLS()])
@pytest.mark.parametrize("route", [expand, exact_loss, simulate])
def test_a_field_that_no_rule_knows_is_declined(route, model):
    @dataclass(frozen=True)
    class WithOutliers(Task):
        share: float = 0.1

    for task in (WithOutliers(2, 10), Mixture([Task(2, 10), WithOutliers(2, 10)])):
        with pytest.raises(Unsupported):
            route(model, task)


def test_a_users_estimator_gets_its_own_loss_or_none():
    class Nothing(Ridge):
        def fit(self, x, y):
            return 0 * x[..., 0, :]

    for task in (Task(3, 10), SparseTask(3, 2, 10, weights="sign")):
        assert simulate(Nothing(0), task, 50_000).mean == pytest.approx(1, abs=0.05)
        with pytest.raises(Unsupported):
            exact_loss(Nothing(0), task)
