"""The reduced methods against simulators that draw whole prompts, and against exact losses."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from montecarlo import compare, sample, simulate, sweep, tune, wishart
from montecarlo.laws import Batch
from montecarlo.reliability.summary import summarise
from montecarlo.samplers import batched, choice, proposals
from tests.support import GENERAL_HEADS, GENERAL_TASK, TWISTED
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
    single_head,
    two_head,
)
from theory.symbols import v

Z = 4.7
# None of these commutes with another, or with COVARIANCE.
SHEAR, TURN = [[0.3, 0.5, 0], [0, 0.1, 0], [0, -0.3, 0.2]], [[0, 0.4, 0], [-0.4, 0, 0.2], [0.1, 0, -0.3]]
RANK_2, OTHER = [[1, 1, 0], [1, 1, 0], [0, 0, 0.5]], [[0.5, -0.3, 0.2], [-0.3, 1, 0], [0.2, 0, 2]]
WITHOUT_B = [Head(SHEAR, 2, u=[0.3, -0.1, 0.2]), Head(TURN, -1)]
WITH_B = [Head(SHEAR, 2, b=[0.4, 0, -0.3], u=[0.3, -0.1, 0.2]), Head(TURN, -1, b=[0, 0.3, 0.1])]
TASK = replace(GENERAL_TASK, prior_covariance=OTHER, prior_scale=0.5, noise_std=0.5)
SHIFTED, LOCAL = replace(TASK, query_covariance=OTHER), replace(TASK, local_std=0.7)
SPARSE = SparseTask(3, 2, 9, noise_std=0.5, covariance=[1, 2, 0.5], weights="sign")
POOL = Mixture([Task(3, 12, prior_mean=x, prior_scale=0.3, noise_std=1) for x in (-1, 0.5)])
STACK = LinearStack([Layer(SHEAR, 0.1), Layer(0.2)])


def agree(first, second):
    return abs(first.mean - second.mean) < Z * np.hypot(first.stderr, second.stderr)


def assert_agrees_with_whole_prompts(model, task, method, prompts):
    reduced, whole = simulate(model, task, prompts // 4), simulate(model, task, prompts, method=method)
    assert (reduced.method, whole.method, type(reduced)) == ("reduced", method, type(whole))
    assert agree(reduced, whole)
    if model.activation == "linear":  # whole prompts have heavy tails, and the closed form is the sharper test
        whole = replace(whole, mean=float(exact_loss(model, task)), stderr=1e-15)
        assert agree(reduced, whole)
    assert np.hypot(reduced.stderr, whole.stderr) < 0.025 * whole.mean


@pytest.mark.parametrize("with_mean", [False, True])
@pytest.mark.parametrize("D", [1, 3, 9])
def test_bartletts_rows_have_the_moments_of_a_wishart_matrix(D, with_mean):
    rows = wishart.rows(np.random.default_rng(0), 40_000, D, 4, with_mean=with_mean)
    grams = np.einsum("pij,pik->jkp", rows, rows) / D
    assert grams.mean(axis=2) == pytest.approx(np.eye(4), abs=Z * np.sqrt(2 / D / 40_000))
    assert D * grams.var(axis=2) == pytest.approx(1 + np.eye(4), rel=0.1)


@pytest.mark.parametrize(("group", "dimensions"), [(1, 3), (2, 3), (16, 21), (256, 6)])
def test_lattice_points_are_uniform_and_their_groups_even_and_independent(group, dimensions):
    groups = 2000
    points = proposals._even_points(np.random.default_rng(0), groups * group, group, dimensions)
    points = points.reshape(dimensions, groups, group)
    assert (np.sort(np.ceil(points * group)) == np.arange(1, group + 1)).all()
    last = np.vstack([points[:, 1:, -1], points[:, :-1, -1]])
    assert stats.kstest(points[:, :, -1].ravel(), "uniform").pvalue > 1e-5
    assert np.abs(np.corrcoef(last) - np.eye(2 * dimensions)).max() < Z / np.sqrt(groups)


@pytest.mark.parametrize("options", [{}, {"attend_to_self": False}, {"activation": "linear"}])
@pytest.mark.parametrize("heads", [WITHOUT_B, WITH_B, WITH_B[:1]])
@pytest.mark.parametrize(("task", "method"), [(TASK, "direct"), (LOCAL, "direct"), (SHIFTED, "plain")])
def test_heads_that_do_not_commute(options, heads, task, method):
    assert_agrees_with_whole_prompts(Attention(heads, **options), task, method, 160_000)


@pytest.mark.parametrize("activation", ["softmax", "linear"])
@pytest.mark.parametrize(
    ("heads", "task"),
    [
        ([*WITH_B, *WITHOUT_B, Head(TWISTED, 1), Head(0, 1)], TASK),  # more heads than dimensions
        ([Head(SHEAR, 2), Head(-2 * np.array(SHEAR), -1)], TASK),  # keys along one line
        ([Head(0, 1, u=[1, 0, 0])], TASK),  # no key at all
        ([Head(30 * np.array(SHEAR), 1), Head(TURN, 1)], TASK),
        (WITH_B, replace(TASK, covariance=RANK_2, prior_covariance=RANK_2, D=1)),
        (WITHOUT_B, replace(LOCAL, query_covariance=RANK_2, D=2)),
        (WITHOUT_B, replace(LOCAL, local_std=0)),
        ([Head(0.4, 2, b=[0.3], u=[0.5])], Task(1, 5, noise_std=0.3)),
        ([Head(0.1, 4, b=[0.05] * 13)], Task(13, 6, query_covariance=2)),
        ([Head(0.1, 4)], Task(12, 6, query_covariance=2)),
        ([Head(np.diag([0.6, 0, 0.1]), 2)], Task(3, 6, covariance=np.diag([2, 1, 0.5]), prior_mean=1)),
        (WITHOUT_B, SPARSE),
        (WITH_B, Mixture([TASK, replace(LOCAL, D=3)], [3, 1])),
    ],
)
def test_edges_against_the_plain_simulator(activation, heads, task):
    prompts = 200_000 if activation == "linear" else 100_000  # with a b, its loss is of degree 4 in θ and the examples
    assert_agrees_with_whole_prompts(Attention(heads, activation=activation), task, "plain", prompts)


@pytest.mark.parametrize("D", [12, 2500])
def test_many_heads_in_few_dimensions(D):
    model = Attention([Head(np.array(SHEAR) * k / 9 + np.array(TURN) / k, (-1) ** k) for k in range(1, 11)])
    reduced, direct = (simulate(model, replace(TASK, D=D), 10_000, method=x) for x in ("reduced", "direct"))
    assert agree(reduced, direct)


def test_matrix_heads_over_several_blocks():
    model, task = Attention([Head(TWISTED, 3), Head(TURN, -1, b=[0, 0.1, 0])]), replace(TASK, D=2500)
    assert_agrees_with_whole_prompts(model, task, "direct", 30_000)


@pytest.mark.parametrize("model", [single_head(2), two_head(0.3, 2.5), Attention([Head(1e-4, 1e3), Head(0, -1e3)])])
def test_the_kernel_for_any_heads_gives_the_exact_loss_of_isotropic_ones(model):
    """A shifted query is all that keeps them from the isotropic kernel. The last two cancel in float32."""
    task = Task(3, 3000, query_covariance=0.8, noise_std=0.1)
    estimate = simulate(model, task, 20_000)
    assert abs(estimate.mean - float(exact_loss(model, task))) < Z * estimate.stderr < 0.03 * estimate.mean


@pytest.mark.parametrize("task", [SHIFTED, replace(LOCAL, D=9), SPARSE, POOL])
@pytest.mark.parametrize(
    "model", [STACK, Ridge(0.2), Lasso(0.1), GradientDescent(0.02, 1, preprocess=True), Bayes(TASK), Bayes(POOL)]
)
def test_estimators_against_the_plain_simulator(model, task):
    reduced, plain = (simulate(model, task, 20_000, k, method) for k, method in enumerate(["reduced", "plain"]))
    assert agree(reduced, plain)
    assert dict(reduced.quantiles)[0.9] == pytest.approx(dict(plain.quantiles)[0.9], rel=0.15)
    assert reduced.median == pytest.approx(plain.median, rel=0.15)


@pytest.mark.parametrize("model", [STACK, OLS(), Ridge(0.2), Lasso(0.1), Bayes(TASK), Bayes(POOL)])
def test_a_short_prompt_with_the_same_gram_matrix_gives_the_same_fit(model):
    x, y, query, target = sample(replace(TASK, D=12), 20, method="plain")
    rows = np.linalg.qr(np.concatenate([x, y[:, :, None]], 2), mode="r") * np.sqrt(4 / 12)
    short = Batch(rows[:, :, :3], rows[:, :, 3], query, target)
    assert batched.result(model, short, 12) == pytest.approx(model.fit(x, y))


@pytest.mark.parametrize("D", [2, 12, 10**10])
@pytest.mark.parametrize("model", [Attention(WITHOUT_B, activation="linear"), LinearStack([Layer(SHEAR), Layer(0.2)])])
def test_any_number_of_examples_gives_the_exact_loss(model, D):
    estimate = simulate(model, replace(SHIFTED, D=D), 30_000)
    assert abs(estimate.mean - float(exact_loss(model, replace(SHIFTED, D=D)))) < Z * estimate.stderr


def test_least_squares_is_exact_without_noise_and_resolves_a_tiny_excess():
    assert simulate(OLS(), Task(3, 10**6), 2000).mean == 0
    estimate = simulate(OLS(), Task(3, 10**9, noise_std=1), 5000)
    assert abs(estimate.mean - 1 - 3e-9) < Z * estimate.stderr < 3e-10


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (Attention(WITHOUT_B), Attention(WITH_B[:1])),
        (Attention(WITHOUT_B), single_head(3)),
        (Attention(WITHOUT_B, activation="linear"), Attention(WITH_B, activation="linear")),
        (Attention(WITH_B, activation="linear"), Bayes(TASK)),
        (STACK, Ridge(0.3)),
    ],
)
def test_differences(first, second):
    reduced = compare(first, second, TASK, 30_000)
    assert reduced.method == "reduced"
    assert agree(reduced, compare(first, second, TASK, 60_000, method="plain"))


@pytest.mark.parametrize("activation", ["softmax", "linear"])
def test_shared_prompts_resolve_a_small_change_of_a_matrix(activation):
    first, second = (Attention([Head(x * np.array(SHEAR), 2), WITH_B[1]], activation=activation) for x in (1, 1.001))
    assert compare(first, second, TASK, 20_000).stderr < simulate(first, TASK, 20_000).stderr / 100


@pytest.mark.parametrize("model", [Attention(WITH_B), Attention(WITH_B, activation="linear"), STACK])
def test_the_bits_do_not_depend_on_the_threads(model):
    task = Mixture([TASK, LOCAL])
    assert len({simulate(model, task, 70_000, threads=k) for k in (1, 3)}) == 1


@pytest.mark.parametrize("model", [Attention(WITH_B[:1]), Attention(WITH_B, activation="linear"), STACK])
@pytest.mark.slow
def test_memory_grows_with_neither_prompts_nor_examples(model):
    def peak(prompts, D):
        tracemalloc.start()
        simulate(model, replace(TASK, D=D), prompts, threads=1)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(70_000, 4) > max(peak(500_000, 4), peak(4, 10**6)) / 2


def test_the_test_of_the_tails_is_independent_of_a_short_run():
    sampler = choice.sampler([Attention(WITH_B[:1])], replace(TASK, D=1), "direct", 1000)
    runs = [summarise(sampler, seed, 0, 40) for seed in range(600)]
    tested, whole = ([getattr(x, name)[2, 0] for x in runs] for name in ("quarter", "moments"))
    assert abs(stats.spearmanr(tested, whole).statistic) < Z / np.sqrt(len(runs))


def test_sweeps_and_tuning_take_the_reduced_methods():
    for activation in ("softmax", "linear"):
        model = Attention([Head(TWISTED, v)], activation=activation)
        assert set(sweep(model, TASK, {v: [1, 2]}, prompts=2000)["method"]) == {"reduced"}
        assert tune(model, TASK, {v: [1, 30]}, prompts=2000).at == {"v": 1}


def test_auto_passes_over_a_reduced_method_that_would_be_far_slower():
    linear = Attention([Head(0.1, 1)], activation="linear")
    many = Attention([Head(np.array(TWISTED) / k, 1, u=[0, 0.1, 0]) for k in range(1, 300)])
    for D in (100, 10**5):
        assert choice.sampler([many], Task(3, D), "auto", 1000).method == "direct"
    assert choice.sampler([many], Task(3, 100), "reduced", 1000).method == "reduced"
    wide = choice.sampler([linear], Task(5000, 10), "auto", 1000)
    assert wide.work < choice.sampler([linear], Task(5000, 10), "direct", 1000).work


@pytest.mark.parametrize(
    ("models", "task"),
    [
        ([Ridge(1)], Mixture([TASK, replace(TASK, features="uniform")])),
        ([single_head(3)], Mixture([TASK, replace(TASK, features="uniform")])),
        ([Attention(GENERAL_HEADS)], SPARSE),
        ([single_head(3), Ridge(1)], TASK),
        ([single_head(3), Attention(WITH_B, activation="linear")], TASK),
        ([Ridge(1).predict], TASK),
    ],
)
def test_what_cannot_be_reduced_is_refused(models, task):
    with pytest.raises(Unsupported, match="method='direct'"):
        choice.sampler(models, task, "reduced", 1000)


def test_a_linear_layer_with_b_on_sparse_weights():
    model = Attention(WITH_B, activation="linear")
    assert agree(*(simulate(model, SPARSE, 200_000, method=method) for method in ("reduced", "plain")))
