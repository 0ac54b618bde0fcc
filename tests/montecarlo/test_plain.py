import dataclasses
import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from montecarlo import compare, risk_curve, sample, simulate, sweep, tune
from tests.support import COVARIANCE, GENERAL_HEADS, GENERAL_TASK
from theory.models import (
    OLS,
    Attention,
    Bayes,
    CustomTask,
    GradientDescent,
    Lasso,
    Layer,
    LinearStack,
    Mixture,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
    single_head,
    two_head,
)
from theory.models.predictor import Estimator
from theory.symbols import v

Z = 4.7
TASK, SPARSE = Task(2, 4, noise_std=0.5), SparseTask(4, 2, 12, noise_std=0.3, covariance=[1, 2, 0.5, 1])
RANK_2 = [[1, 1, 0], [1, 1, 0], [0, 0, 0.5]]


def zero(x, y, query):
    return np.zeros(len(y))


def average(x, y, query, scale=1):
    return scale * y.mean(axis=1)


def normals(rng, count, D=3, d=2):
    return [rng.normal(size=(count, *shape)) for shape in [(D, d), (D,), (d,), ()]]


def is_near(estimate, loss):
    return estimate.reliable and abs(estimate.mean - loss) < Z * estimate.stderr


@pytest.mark.parametrize(
    ("model", "task", "method"),
    [
        (two_head(0.5, 3), Task(3, 8, noise_std=0.3, local_std=0.8), "reduced"),
        (single_head(3), Task(3, 8, prior_covariance=COVARIANCE), "reduced"),
        (Attention(GENERAL_HEADS), GENERAL_TASK.subs(D=8, prior_covariance=RANK_2), "direct"),
        (Attention(GENERAL_HEADS, activation="linear"), GENERAL_TASK.subs(D=8, covariance=RANK_2), "direct"),
        (Attention(GENERAL_HEADS), Task(3, 8, covariance=COVARIANCE, features="uniform"), "direct"),
        (Attention(GENERAL_HEADS), Task(3, 8, covariance=RANK_2, local_std=1, features="rademacher"), "direct"),
        *[
            (model, SPARSE, method)
            for model in (OLS(), Ridge(0.2), Lasso(0.1), GradientDescent(0.2, 3))
            for method in ("reduced", "direct")
        ],
        (GradientDescent(0.3, 1, preprocess=True), SPARSE.subs(weights="sign"), "reduced"),
    ],
)
def test_every_kernel_against_the_plain_simulator(model, task, method):
    kernel, plain = (simulate(model, task, 40_000, seed, x) for seed, x in enumerate([method, "plain"]))
    assert (kernel.method, plain.method, type(kernel)) == (method, "plain", type(plain))
    assert abs(kernel.mean - plain.mean) < Z * np.hypot(kernel.stderr, plain.stderr)
    if task.includes_noise is False:
        assert plain.median == pytest.approx(kernel.median, rel=0.05)


@pytest.mark.parametrize(("features", "kurtosis"), [("gaussian", 3), ("uniform", 1.8), ("rademacher", 1)])
def test_prompts_follow_every_option(features, kurtosis):
    options = {"covariance": RANK_2, "query_covariance": COVARIANCE, "prior_covariance": np.diag([0, 1, 2])}
    x, _, query, target = sample(Task(3, 2, local_std=0.5, prior_scale=2, features=features, **options), 100_000)
    own = (x - query[:, None]).reshape(-1, 3) / 0.5
    assert np.cov(own.T) == pytest.approx(np.array(RANK_2), abs=0.02)
    assert np.cov(query.T) == pytest.approx(np.array(COVARIANCE), abs=0.04)
    assert np.mean(own[:, 2] ** 4) / 0.25 == pytest.approx(kurtosis, rel=0.04)
    assert target.var() == pytest.approx(4 * np.diag(COVARIANCE) @ [0, 1, 2], rel=0.04)


def test_a_loss_keeps_its_tasks_convention():
    assert is_near(simulate(zero, TASK, 50_000), 1.25)
    assert is_near(simulate(zero, SparseTask(4, 2, 3, noise_std=5), 50_000), 2)
    assert is_near(simulate(OLS(), SparseTask(4, 2, 12, noise_std=1, covariance=[1, 0, 2, 0]), 30_000), 2 / 9)


def test_mixtures_nest_differ_in_length_and_hold_pools_and_custom_tasks():
    pool = Mixture([Task(2, 2, prior_mean=x, prior_scale=0) for x in (1, 2)], [1, 3])
    task = Mixture([pool, Mixture([TASK, CustomTask(normals)])], [1, 4])
    assert is_near(simulate(zero, task, 50_000), 0.2 * 3.25 + 0.4 * 1.25 + 0.4)
    with pytest.raises(Unsupported, match="sample each"):
        sample(task)
    with pytest.raises(ValueError, match="one d"):
        simulate(zero, Mixture([Task(3, 3), CustomTask(normals)]))


def test_a_rare_component_is_not_missed():
    estimate = simulate(zero, Mixture([TASK, TASK.subs(prior_mean=10**4)], [1, 1e-7]), 50_000)
    assert not estimate.reliable
    assert "200,000,020" in estimate.note


def test_the_bits_depend_on_the_seed_alone():
    task = Mixture([TASK, Task(2, 9)])
    assert len({simulate(Ridge(0.3), task, method="plain", rtol=0.007, threads=k) for k in (1, 3)}) == 1
    assert simulate(zero, task, 99, 1).mean != simulate(zero, task, 99, 2).mean


def test_memory_does_not_grow_with_prompts():
    def peak(prompts):
        tracemalloc.start()
        simulate(average, TASK, prompts, threads=1)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(20_000) > peak(400_000) / 1.5


def test_a_function_runs_on_the_calling_thread_and_may_change_its_arrays():
    def vandal(x, y, query):
        assert threading.current_thread() is threading.main_thread()
        result = y.mean(axis=1)
        x[:], y[:], query[:] = 0, 0, 0
        return result

    for pair in [(vandal, average), (average, vandal)]:
        assert compare(*pair, TASK, 30_000, threads=4).mean == 0


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, y, query: y[:, :1], r"shape \(10,\).*\(10, 1\)"),
        (lambda x, y, query: np.where(y[:, 0] > 0, np.nan, 0), "NaN for"),
        (lambda x, y, query: None, "real numbers"),
        (lambda x, y: 0, "raised TypeError"),
    ],
)
def test_a_faulty_function_gets_the_cause(function, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(function, TASK, 10)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda rng, count: normals(rng, count)[:3], "four arrays"),
        (lambda rng, count: normals(rng, 7), "count=3"),
        (lambda rng, count: [*normals(rng, count)[:3], np.full(count, np.nan)], "NaN or infinity in target"),
        (lambda rng, count: normals(rng, count, d=rng.integers(1, 9)), "one d"),
        (lambda rng, count: normals(rng, count, D=rng.integers(1, 9)), "one D"),
        (lambda rng, count: normals(np.random.default_rng(), count), "for one seed"),
        (lambda rng, count: normals(np.random.default_rng(0), count), "for two seeds"),
    ],
)
def test_a_faulty_draw_gets_the_cause(draw, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(zero, CustomTask(draw))


def test_the_generator_of_a_custom_task_keeps_numpys_meaning():
    def draw(rng, count):
        assert isinstance(rng, np.random.Generator)
        assert rng.standard_normal((count, 9), dtype=np.float32).dtype == np.float32
        with pytest.raises(ValueError, match="scale"):
            rng.normal(0, -1, (count, 9))
        x, query = rng.normal(1, 2, size=(count, 200, 2)), rng.normal([0, 5], 1, (count, 2))
        return x, rng.standard_normal([count, 200]), query, np.full(count, rng.normal())

    x, y, query, _ = sample(CustomTask(draw), 2000)
    for numbers in ((x - 1) / 2, y, query - [0, 5]):
        assert stats.kstest(numbers.ravel(), "norm").pvalue > 1e-5
        assert len(np.unique(numbers)) == numbers.size
    assert abs(np.corrcoef(y[:, 1:].ravel(), y[:, :-1].ravel())[0, 1]) < Z / np.sqrt(y.size)


def test_the_users_exception_is_the_cause():
    for model, task in [(lambda *_: 1 / 0, TASK), (zero, CustomTask(lambda *_: 1 / 0))]:
        with pytest.raises(ValueError, match="ZeroDivisionError") as caught:
            sweep(model, task, {})
        assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_draw_that_shares_a_number_within_a_batch_is_unreliable():
    def shared(rng, count):
        *prompt, target = normals(rng, count)
        return *prompt, target * rng.uniform(1, 2)

    assert "not independent" in simulate(zero, CustomTask(shared), 50_000).note


def test_a_subclass_gets_its_own_result_or_is_refused():
    class Fits(OLS):
        def fit(self, x, y):
            return 0 * x[:, 0]

    class Predicts(Estimator):
        predict = staticmethod(zero)

    for model in (Fits(), Predicts()):
        assert is_near(simulate(model, SparseTask(4, 2, 12), 30_000), 2)
    fitted, same = (simulate(x, SPARSE, 2000, method="plain") for x in (Fits(), GradientDescent(0, 1)))
    assert fitted.quantiles == same.quantiles  # those of the fit's risk
    wider = dataclasses.make_dataclass("Wider", [("drift", float, 1.0)], bases=(Task,), frozen=True)
    for task in (wider(2, 4), Mixture([TASK, wider(2, 4)])):
        with pytest.raises(Unsupported, match="Wider"):
            simulate(single_head(3), task)
        with pytest.raises(Unsupported, match="Wider"):
            sample(task)


@pytest.mark.parametrize(
    ("model", "task", "cause"),
    [
        (OLS(), Task(3, 6, noise_std=0.1, features="uniform"), "very heavy tails"),
        (OLS(), Task(3, 9, local_std=1e-12), "float64"),
        (OLS(), Task(9, 2, noise_std=0.1, covariance=np.diag([1, 1] + [0] * 7)), "infinite mean"),
        (Bayes(Task(2, 4)), TASK, "heavy tails"),
        (GradientDescent(0.1, 128), Task(16, 12), "too rare"),
        (LinearStack([Layer(0.3, 0.1)] * 8), Task(3, 20), "too rare"),
        (GradientDescent(9, 400), TASK, "diverged"),
        (LinearStack([Layer(9, 9)] * 9), TASK, "diverged"),
        (single_head(3), Task(5, 300, features="uniform"), "too few prompts"),
        (single_head(1.5), Task(8, 200, covariance=np.diag([1] + [0] * 7)), "too few prompts"),
        (OLS().predict, Task(2, 2, noise_std=1), "infinite mean"),
    ],
)
def test_known_caveats_hold_on_every_task(model, task, cause):
    for method in ("plain",) if isinstance(model, Attention) else ("plain", "auto"):
        estimate = simulate(model, task, 2000, method=method)
        assert not estimate.reliable
        assert cause in estimate.note


def test_a_sparse_sample_unpacks_as_three_and_has_a_query():
    x, _, weights = prompts = pickle.loads(pickle.dumps(sample(SPARSE, 20_000)))
    assert prompts.query.var(axis=0) == pytest.approx(x.var(axis=(0, 1)), rel=0.05)
    assert prompts.target == pytest.approx((prompts.query * weights).sum(axis=1))


@pytest.mark.parametrize(("model", "name", "method"), [(average, "scale", "plain"), (None, "v", "direct")])
def test_tuning_by_the_median_on_a_task(model, name, method):
    best = tune(model or single_head(v), TASK, {name: [1000, 1]}, by="median", prompts=5000)
    x, y, query, target = sample(TASK, 5000, method=method)
    assert best.at == {name: 1}
    assert best.estimate.median == pytest.approx(np.median((best.model.predict(x, y, query) - target) ** 2), rel=0.02)


def test_a_curve_on_a_task_is_the_loss_after_each_step():
    curve = risk_curve(GradientDescent(0.2, 3), TASK, prompts=2000)
    assert curve["mean"].tolist() == [simulate(GradientDescent(0.2, k), TASK, 2000).mean for k in range(4)]


def test_a_store_refuses_own_code_before_any_work(tmp_path):
    for model, task in [(zero, TASK), (OLS(), Mixture([CustomTask(normals)]))]:
        with pytest.raises(ValueError, match="without a store"):
            sweep(model, task, {}, store=tmp_path / "store")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_closures_give_the_same_bits_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    shift, rng = 0.1, np.random.default_rng(0)
    task = Mixture([TASK, CustomTask(lambda rng, count: [rng.random((count, *x)) for x in [(3, 2), (3,), (2,), ()]])])
    arguments = (lambda x, y, query, scale: scale * y.mean(axis=1) + shift), task, {"scale": [0, 1]}
    with distributed.Client(processes=False, threads_per_worker=2, n_workers=1, dashboard_address=None) as client:
        table = sweep(*arguments, prompts=70_000, scheduler=client)
        with pytest.raises(ValueError, match="without a scheduler"):
            sweep(lambda x, y, query: rng.random(len(y)), TASK, {}, scheduler=client)
    pd.testing.assert_frame_equal(table, sweep(*arguments, prompts=70_000), check_exact=True)


@pytest.mark.parametrize("task", [Task(2049, 3), Mixture([Task(2049, 3), Task(2049, 4)])])
@pytest.mark.parametrize(
    ("method", "named"), [("auto", "reduced method"), ("reduced", "reduced method"), ("plain", "plain simulator")]
)
def test_too_large_a_dimension_is_refused_in_the_name_of_the_method(task, method, named):
    with pytest.raises(ValueError, match=f"d must be at most 2,048 for the {named}, got 2,049"):
        simulate(Ridge(1), task, method=method)
