import numpy as np
import pytest
import sympy as sp
from sklearn import linear_model

from montecarlo import compare, risk_curve, sample, simulate, tune
from montecarlo.kernels.lasso import lasso
from montecarlo.samplers import choice
from montecarlo.source import blocks, generator
from theory import exact_loss
from theory.models.estimators import second_moments
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask

VARIANCES = np.linspace(0.5, 2, 7)


def descend(x, y, step, steps, preprocess):
    scale, w = x.T @ y / len(y) if preprocess else 1, np.zeros(x.shape[1])
    for _ in range(steps):
        w -= step * (x * scale).T @ (x * scale @ w - y) / len(y)
    return scale * w


def learnt(kind, **options):
    return lambda x, y: kind(fit_intercept=False, **options).fit(x, y).coef_


@pytest.mark.parametrize("n", [4, 7, 20])
def test_every_fit_against_scikit_learn_or_a_loop_on_the_same_data(n):
    fits = {
        OLS(): learnt(linear_model.LinearRegression),
        Ridge(0.1): learnt(linear_model.Ridge, alpha=0.1 * n),
        Lasso(0.01): learnt(linear_model.Lasso, alpha=0.01, tol=1e-13, max_iter=10**6),
        Lasso(0.3): learnt(linear_model.Lasso, alpha=0.3, tol=1e-13, max_iter=10**6),
        GradientDescent(0.1, 9): lambda x, y: descend(x, y, 0.1, 9, False),
        GradientDescent(0.03, 120): lambda x, y: descend(x, y, 0.03, 120, False),
        GradientDescent(0.02, 5, preprocess=True): lambda x, y: descend(x, y, 0.02, 5, True),
    }
    task = SparseTask(7, 3, n, noise_std=0.3, covariance=VARIANCES)
    found = choice.sampler(list(fits), task, "direct", 70).losses(generator(2, 0), 70)
    for risks, fit in zip(found, fits.values(), strict=True):
        wanted = [(fit(x, y) - w) ** 2 @ VARIANCES for x, y, w in zip(*sample(task, 70, 2), strict=True)]
        assert risks == pytest.approx(wanted, rel=1e-6)


@pytest.mark.parametrize(("n", "noise"), [(6, 0), (6, 0.5), (12, 0.5), (40, 0), (40, 0.5)])
def test_the_lassos_path_meets_the_conditions_of_an_optimum_though_features_leave_it(n, noise):
    x, y, _ = sample(SparseTask(12, 5, n, noise_std=noise, covariance=np.geomspace(0.05, 5, 12)), 300)
    (gram, correlations), penalties = second_moments(x, y), np.array([0.01, 1, 1e-5, 0.1, 0.01])
    for penalty, weights in zip(penalties, lasso(gram, correlations, min(n, 12), penalties), strict=True):
        pulls = (correlations - np.einsum("pij,pj->pi", gram, weights)) / penalty
        assert np.abs(pulls).max() < 1 + 1e-5
        assert pulls[weights != 0] == pytest.approx(np.sign(weights[weights != 0]), abs=1e-5)


def test_the_lassos_path_keeps_its_digits_on_nearly_collinear_prompts():
    x, y, _ = sample(SparseTask(8, 4, 8, noise_std=0.1), 20_000)
    gram, correlations = second_moments(x, y)
    (weights,) = lasso(gram, correlations, 8, np.array([1e-7]))
    assert np.abs(correlations - np.einsum("pij,pj->pi", gram, weights)).max() < 1.001e-7


def test_weights_features_and_noise_follow_the_task():
    x, y, w = sample(SparseTask(7, 3, 2, noise_std=0.5, covariance=VARIANCES), 400_000)
    assert ((w != 0).sum(1) == 3).all()
    assert (w != 0).mean(0) == pytest.approx(3 / 7, abs=0.004)
    assert w[w != 0].var() == pytest.approx(1, abs=0.006)
    assert x.var((0, 1)) == pytest.approx(VARIANCES, rel=0.008)
    assert (y - np.einsum("pij,pj->pi", x, w)).std() == pytest.approx(0.5, rel=0.004)
    assert set(sample(SparseTask(7, 4, 2, weights="sign"), 50).weights.flat) == {-0.5, 0, 0.5}


@pytest.mark.parametrize("n", [9, 30])
def test_drawing_the_gram_matrix_gives_the_same_law_as_drawing_examples(n):
    task = SparseTask(7, 3, n, noise_std=0.5, covariance=VARIANCES)
    direct, reduced = (simulate(Lasso(0.1), task, 60_000, k, method) for k, method in enumerate(["direct", "reduced"]))
    assert abs(direct.mean - reduced.mean) < 4.7 * np.hypot(direct.stderr, reduced.stderr)


def test_the_curve_over_steps_is_the_exact_risk_at_each():
    task = SparseTask(8, 2, 12, noise_std=0.5, covariance=2)
    for row in risk_curve(GradientDescent(0.05, 4), task, prompts=50_000).itertuples():
        assert abs(row.mean - float(exact_loss(GradientDescent(0.05, row.steps), task))) < 4.7 * row.stderr


def test_diverging_prompts_are_counted_and_kept():
    model, task = GradientDescent(0.3, 30, preprocess=True), SparseTask(8, 2, 12)
    sampler = choice.sampler([model], task, "auto", 5000)
    with np.errstate(over="ignore", invalid="ignore"):
        risks, estimate = (
            np.concatenate([sampler.losses(*block)[0] for block in blocks(0, 5000, sampler.block)]),
            simulate(model, task, 5000),
        )
    assert estimate.diverged == np.mean(risks > 200) > 0.01
    assert estimate.median == pytest.approx(np.median(risks), rel=0.02)
    assert estimate.mean > 1e10
    assert not estimate.reliable


def test_means_that_no_sample_can_show_are_unreliable():
    assert "infinite mean" in simulate(OLS(), SparseTask(8, 2, 8, noise_std=0.1), 5000).note
    model, task = GradientDescent(0.1, 128), SparseTask(16, 4, 12)
    estimate = simulate(model, task, 5000)
    assert float(exact_loss(model, task)) > 1e40 * estimate.mean
    assert "too rare" in estimate.note
    assert not compare(model, Ridge(0.1), task, 5000).reliable
    assert simulate(GradientDescent(0.02, 128), task, 5000).reliable


def test_tuning_picks_the_best_penalty_and_reports_on_other_prompts():
    task, penalty = SparseTask(8, 2, 8, noise_std=1), sp.Symbol("penalty")
    best = tune(Ridge(penalty), task, {penalty: [0.1, 0.5, 2.5]}, prompts=5000)
    assert best.at == {"penalty": 0.5}
    assert best.estimate == simulate(Ridge(0.5), task, 5000)


@pytest.mark.parametrize(
    ("model", "noise", "reliable"),
    [(OLS(), 1e-6, False), (OLS(), 1e-12, False), (Ridge(1e-12), 0, False), (OLS(), 1e-3, True), (OLS(), 0, True)],
)
def test_a_risk_at_the_level_of_rounding_is_not_reliable(model, noise, reliable):
    task = SparseTask(1, 1, 10**6, noise_std=noise)
    assert simulate(model, task, 10000, seed=121).reliable == reliable
    assert compare(model, model, task, 10000).reliable


def test_rounding_ends_a_run_to_a_tolerance_and_spares_a_constant_risk():
    assert simulate(OLS(), SparseTask(1, 1, 10**6, noise_std=1e-6), rtol=1e-3).prompts < 10**5
    assert simulate(Lasso(1000), SparseTask(4, 4, 8, weights="sign"), 2000).reliable
