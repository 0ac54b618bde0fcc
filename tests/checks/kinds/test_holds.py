import pytest
import sympy as sp

from checks import holds
from theory import Gaussian
from theory.symbols import D, d

A, H, m = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d), sp.MatrixSymbol("m", d, 1)
x, w, Z = Gaussian("x", d, covariance=H), Gaussian("w", d), Gaussian("Z", (D, d))
u, z = Gaussian("u", d, covariance=H, mean=m), Gaussian("z")
SYMBOLS = [x, w, u, z, Z, A]


@pytest.fixture
def hints():
    """Hints are sought here."""


@pytest.mark.parametrize(
    ("true", "false"),
    [
        (r"\mathbb{E}[u^\top A u] = \mathrm{tr}(AH) + m^\top A m", r"\mathbb{E}[u^\top A u] = \mathrm{tr}(AH)"),
        (r"\mathbb{E}[(w^\top x)^2 \mid w] = w^\top H w", r"\mathbb{E}[(w^\top x)^2 \mid w] = \mathrm{tr} H"),
        (r"\mathbb{E}_x[x x^\top w] = H w", r"\mathbb{E}[x x^\top w] = H w"),
        (r"\mathbb{E}\|\frac1n \sum_i x_i\|^4 = O(1/n^2)", r"\mathbb{E}\|\frac1n \sum_i x_i\|^4 = o(1/n^2)"),
        ("E[tr((Z^T*Z)^-1)] = d/(D - d - 1)", "E[tr((Z^T*Z)^-1)] = d/(D - d)"),
        (r"\mathbb{E} e^{t z} = e^{t^2/2}", r"\mathbb{E} e^{t z} = e^{t^2}"),
        (r"a^2 + b^2 \ge 2ab", r"a^2 + b^2 \ge 3ab"),
        (r"\frac{n + 1}{n} \to 1", r"\frac{2n + 1}{n} \to 1"),
        (r"\mathrm{tr}(A^\top A) = \|A\|_F^2", r"\mathrm{tr}(A^2) = \|A\|_F^2"),
    ],
)
def test_a_true_statement_is_proved_and_its_false_twin_is_refuted(true, false):
    assert holds(true, SYMBOLS).proved
    assert holds(false, SYMBOLS).verdict == "refuted"


@pytest.mark.parametrize(
    "statement", ["tr(A*A) >= 0", "tr(A)^2 <= 4*tr(A^T*A)", "a^2 + b^2 > 2*a*b", "exp(a) > 1 + a", "det(A^T*A) > 0"]
)
def test_a_bound_that_fails_only_at_an_extreme_is_refuted(statement):
    assert holds(statement, [A]).verdict == "refuted"


def test_a_point_at_which_a_side_is_undefined_refutes_nothing():
    assert holds("tr((A^T*A)^-1) > 0", [A]).verdict == "confirmed"
    assert "defined" in holds("sqrt(a*b) = sqrt(a)*sqrt(b)").scope


def test_a_sum_without_a_closed_form_is_no_constant_in_a_limit():
    assert holds(r"\frac{1}{n} \sum_{i=1}^n \left|z_i\right| \to 0", [z]).verdict == "inconclusive"


def test_a_listed_symbol_keeps_its_assumptions():
    assert holds(r"n^2 \ge n").proved
    assert holds(r"n^2 \ge n", [sp.Symbol("n", real=True)]).verdict == "refuted"


def test_a_ratio_of_means_is_not_simulated_as_the_mean_of_a_ratio():
    assert holds(r"\frac{\mathbb{E}[\|Z\|_2]}{\mathbb{E}[\|Z\|_2^2]} \le 5", [Z]).verdict == "inconclusive"


def test_a_chain_names_its_first_false_step():
    outcome = holds(r"\mathbb{E} z^4 = 3 (\mathbb{E} z^2)^2 = 2 \le 4", [z])
    assert outcome.verdict == "refuted"
    assert outcome.headline.startswith("step 2")


def test_the_grid_and_the_hypothesis_may_speak_of_any_step():
    assert holds("a^2 + b^2 >= a^2 >= 0", grid={"a": [1, 2], "b": [3]}, where="b > 0").verdict == "confirmed"


def test_a_missing_hypothesis_is_named_and_can_be_given():
    statement = r"\mathrm{Var}(x^\top A x) = 2 \mathrm{tr}(AHAH)"
    assert "symmetric" in holds(statement, [x, A]).hint
    assert holds(statement, [x, A], where="A = A^T").proved


def test_a_covariance_stays_definite_in_a_step_without_its_gaussian():
    assert holds(r"\mathbb{E}\|x\|^2 = \mathrm{tr} H > 0", [x]).verdict == "confirmed"


def test_a_remainder_cannot_be_dropped_or_sharpened():
    assert holds(r"1 + o(1/n) = 1").verdict == "inconclusive"
    assert holds(r"1 + O(1/n) = 1 + o(1/n)").verdict == "inconclusive"
    assert holds(r"1 + o(1/n) = 1 + O(1/n)").proved


@pytest.mark.slow
def test_an_expectation_without_a_closed_form_is_simulated():
    grid = {"D": [6], "d": [3]}
    assert holds(r"\mathbb{E}\|Z\|_2 \le \sqrt{D} + \sqrt{d}", [Z], grid=grid, seed=0).verdict == "confirmed"
    assert holds(r"\mathbb{E}\|Z\|_2 \le \sqrt{D}", [Z], grid=grid, seed=0).verdict == "refuted"


def test_a_preamble_gives_the_macros():
    preamble = r"\newcommand{\ip}[2]{\langle #1, #2 \rangle} \DeclareMathOperator{\E}{\mathbb{E}}"
    assert holds(r"\E \ip{w}{w} = d", [w], preamble=preamble).proved


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("a + b", "needs a relation"), (r"a \approx b", "needs a relation"), ("A = m", "differ in shape"), (3, "text")],
)
def test_what_is_no_statement_is_refused(statement, cause):
    with pytest.raises(ValueError, match=cause):
        holds(statement, [A, m])


def test_an_extreme_point_that_is_too_large_is_left_out():
    B = sp.MatrixSymbol("B", d + 1, d + 1)
    assert holds("tr(B^T*B) >= tr(B)^2/(d + 1)", [B])


def test_only_an_equation_makes_a_matrix_symmetric():
    assert holds("A = A^T", [A], where=sp.Ne(A, A.T)).verdict == "refuted"


@pytest.mark.parametrize("right", ["n", "z_1^2 + n - 1"])
def test_a_member_that_is_held_fixed_is_not_averaged_within_a_sum(right):
    outcome = holds(rf"\mathbb{{E}}[\sum_{{i=1}}^n z_i^2 \mid z_1] = {right}", [Gaussian("z")])
    assert outcome.verdict == "inconclusive"


def test_a_limit_whose_leading_terms_cancel_in_a_denominator():
    verdicts = [holds(rf"\frac{{1}}{{n (1 + {k}/n) - n}} \to 1", SYMBOLS).verdict for k in (1, 2)]
    assert verdicts == ["confirmed", "refuted"]
