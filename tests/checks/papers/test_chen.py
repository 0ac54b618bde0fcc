import numpy as np

from checks.papers.chen import proof_terms
from checks.papers.chen.draws import moments, risks
from checks.papers.chen.settings import Setting
from theory import (
    GradientDescent,
)


def test_the_bias_terms_add_up_to_the_risk_without_noise():
    setting = Setting(d=6, s=2, n=200, sigma=0, t=5, eta=0.3)
    first, second = proof_terms.bias_terms(setting, 0)
    risk = risks(GradientDescent(0.3, 5, preprocess=True), setting.task, 0, setting.prompts)
    np.testing.assert_allclose(np.abs(risk - second), first, atol=1e-9)


def test_the_variance_terms_match_a_matrix_power():
    setting = Setting(d=6, s=2, n=200, sigma=0.5, t=5, eta=0.3)
    gram, r, weights = (x[0] for x in moments(setting.task, 0, setting.prompts))
    reweighted, noise = np.diag(r) @ gram @ np.diag(r), r * (r - gram @ weights)
    error = 0.3 * sum(np.linalg.matrix_power(np.eye(6) - 0.3 * reweighted, i) for i in range(5)) @ noise
    wanted = [abs(error @ (np.diag(r**2) - reweighted) @ error), error @ reweighted @ error]
    found = [term[0] * proof_terms.noise_size(setting, 0)[0] for term in proof_terms.variance_terms(setting, 0)]
    np.testing.assert_allclose(found, wanted, rtol=1e-9)
