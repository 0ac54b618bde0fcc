import pytest
import sympy as sp

from checks import verify
from checks.kinds.formula import Formula
from tests.checks.support import NOISY, A, H, a, linear
from theory import OLS, Attention, Head, Task, exact_loss, expand, single_head, two_head
from theory.symbols import D, c, d, v

alpha, sigma = sp.symbols("alpha sigma", positive=True)


@pytest.fixture
def hints():
    """Hints are sought here, as they are for users."""


def correction(*arguments, **options):
    claim = Formula("7", *arguments, **options)
    return claim.correction(claim.family.grid[0])


def corrected(*arguments, **options):
    """Return the derived formula with its names put back, and its remainder."""
    (_, _, formula, *rest), _ = correction(*arguments, **options)
    loss = formula.restored()
    for k in (k for k, x in enumerate(rest) if x == " = "):
        loss = loss.xreplace({rest[k - 1]: rest[k + 1]})
    return loss, str(rest[1]) if rest[:1] == [" + "] else None


def test_a_correction_is_the_derived_loss_as_far_as_the_claim_goes():
    setting, point = (two_head(c, v), Task(d, D, noise_std=sigma)), {c: 0.4, v: 3, d: 2, sigma: 1}
    loss, remainder = corrected(*setting, point)
    assert (loss.subs(point).subs(D, 9), remainder) == (pytest.approx(expand(*setting).evaluate(point, D=9)), "o(1/D)")
    loss, remainder = corrected(linear(a), Task(d, alpha * d), {a: 1, alpha: 1}, kind="limit", growing="d")
    assert (sp.expand(loss - (a - 1) ** 2 - a**2 / alpha), remainder) == (0, "o(1)")
    loss, remainder = corrected(linear(a), Task(d, D), {a: 1, d: 2, D: 5}, kind="exact")
    assert (sp.expand(loss - exact_loss(linear(a), Task(d, D)).expr), remainder) == (0, None)
    assert corrected(Attention([Head(A, v)]), Task(d, D), {v: 2}, kind="limit")[0].has(sp.Trace(A))


def test_a_correction_claims_no_more_than_is_derived():
    assert corrected(Attention([Head(0.5, 2, b=[0.5, 0])]), Task(2, D))[1] == "o(1)"  # it has no 1/D term
    assert correction(single_head(3), Task(2, 10), kind="exact") is None
    singular = correction(OLS(), Task(2, 10, noise_std=1, covariance=sp.diag(1, c)), {c: 0}, kind="exact")
    assert singular[1] == "all values with c ≠ 0, at d = 2, D = 10"


def test_a_correction_for_large_sizes_is_a_series_without_the_cases_of_small_ones():
    loss, remainder = corrected(OLS(), Task(d, D, noise_std=sigma), {d: 2, sigma: 1}, order=2)
    assert (sp.expand(loss / sigma**2 - 1 - d / D - d * (d + 1) / D**2), remainder) == (0, "o(D**(-2))")
    assert corrected(OLS(), Task(d, 2 * d, noise_std=1), kind="limit", growing="d") == (2, "o(1)")
    loss, _ = corrected(OLS(), Task(d, alpha * d, noise_std=1), {alpha: 2}, kind="limit", growing="d")
    assert [loss.subs({alpha: x, d: 100}) for x in (1, 2)] == [sp.oo, 1 + sp.Rational(100, 99)]  # no series serves both


def test_a_correction_starts_with_its_largest_term():
    (_, _, formula, *_), _ = correction(single_head(v), Task(2, D), {v: 4}, order=2)
    assert [sp.degree(sp.denom(x), D) for x in formula.terms] == [1, 2]


@pytest.mark.parametrize(
    ("formula", "hint"),
    [
        ("sigma^2*d/(D - d - 1)", "with the label noise added"),
        ("2*sigma^2 + sigma^2*d/(D - d - 1)", "with the label noise taken away"),
        ("sigma^2*(D - 1)/(2*(D - d - 1))", "with a further factor of 2"),
        ("sigma^2 + sigma^2/(D - d - 1)", "with a further factor of d in the term"),
        ("sigma^2 + sigma^2*d/(D - d)", "with D - 1 in place of D"),
    ],
)
def test_a_hint_names_the_slip(formula, hint):
    assert hint in verify(formula, OLS(), NOISY, {d: 3, D: 10, "sigma": 2}, kind="exact").hint


def test_a_hint_names_a_transpose_or_a_symmetry():
    assert verify("tr((A - I)^2)/d", linear(A), Task(d, D), kind="limit").hint == "it would hold if A were symmetric"
    task = Task(d, D, covariance=H, prior_covariance=1)
    assert "transpose of A" in verify("tr(H*(A*H - I)*(A*H - I)')", linear(A), task, kind="limit").hint


def test_a_slip_that_fits_only_by_chance_is_no_hint():
    assert not verify("(d + 4)/D", linear(1), Task(d, D), {d: 2, D: 10}, kind="exact").hint


def test_an_exact_correction_is_that_of_the_regime_in_which_the_claim_failed():
    many, square = (verify("7", OLS(), NOISY, {d: 3, D: x, "sigma": 1}, kind="exact", excess=True) for x in (9, 3))
    name, _, formula = many.correction.reading
    assert (name, many.correction.scope) == ("excess risk", "all values with D ≥ d + 2")
    assert formula.restored().subs({d: 3, D: 9}).as_coeff_Mul()[0] == sp.Rational(3, 5)
    assert square.correction.summary == "excess risk = oo"
