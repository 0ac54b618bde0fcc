"""LaTeX formulas. The printed ones are from "Superiority of Multi-Head Attention in In-Context Linear Regression"."""

import contextlib
import random
import re
from dataclasses import replace

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from theory import BadInput, Gaussian, published
from theory.inputs.formulas import Reading, Remainder, condition, formula, read_claim
from theory.models.numeric import Evaluation
from theory.symbols import D, c, d, v

EQUATION_5 = r"""
$$L(I_d/v, 0, v) = \frac{v^2}{D} \left(\frac{v^2}{v^2 - 2} \right)^{\frac{d}{2}} + \frac{1}{D} \left(\frac{v^2}{v^2
- 2} \right)^{\frac{d}{2} + 1} + o(1/D). \quad (5)$$
"""
THEOREM_4_2 = r"""
$$L(A_1, A_2, b_1, b_2, v)$$
$$\begin{aligned} &= \frac{4v^2}{D} \left(\left(\frac{v^2}{v^2 - 2c^2} \right)^{\frac{d}{2}} - \left(\frac{v^2}{v^2
- 2c(2c - 1)} \right)^{\frac{d}{2}} \right) \\ &\quad + \frac{v^2}{D} \left(\frac{v^2}{v^2 - 2(2c - 1)^2}
\right)^{\frac{d}{2}} \\ &\quad + \frac{(2c - 1)^2}{D} \left(\frac{v^2}{v^2 - 2(2c - 1)^2} \right)
\left(\frac{v^2}{v^2 - 2(2c - 1)^2} \right)^{\frac{d}{2}} \\ &\quad - \frac{(8c - 4)c}{D} \left(\frac{v^2}{v^2 -
2c(2c - 1)} \right) \left(\frac{v^2}{v^2 - 2c(2c - 1)} \right)^{\frac{d}{2}} \\ &\quad + \frac{4c^2}{D}
\left(\frac{v^2}{v^2 - 2c^2} \right) \left(\frac{v^2}{v^2 - 2c^2} \right)^{\frac{d}{2}} + o(1/D). \end{aligned}$$
"""
THEOREM_5_1 = r"""
$$\begin{aligned} & L(A_1, A_2, b_1, b_2, v) \\ &= (\|\theta_0\|^2 + \sigma^2) L_{noprior}(A_1, A_2, b_1, b_2, v) +
o(1/D). \end{aligned}$$
"""
THEOREM_5_2_ONE = r"""
$$\begin{aligned} & L(I_d/v, 0, v) \\ &= \sigma_\epsilon^2 + \frac{v^2 \sigma_\epsilon^2}{D} \left(\frac{v^2}{v^2 -
2} \right)^{\frac{d}{2}} + \frac{1}{D} \frac{v^4 - v^2}{v^2 - 2} \left(\frac{v^2}{v^2 - 2} \right)^{\frac{d}{2}} +
o(1/D). \end{aligned}$$
"""
THEOREM_5_2_TWO = r"""
$$\begin{aligned} & L(A_1, A_2, b_1, b_2, v) \\ &= \frac{4v^2(1 + \sigma_\epsilon^2)}{D} \left(\left(\frac{v^2}{v^2
- 2c^2} \right)^{\frac{d}{2}} - \left(\frac{v^2}{v^2 - 2c(2c - 1)} \right)^{\frac{d}{2}} \right) \\ &\quad +
\frac{v^2(1 + \sigma_\epsilon^2)}{D} \left(\frac{v^2}{v^2 - 2(2c - 1)^2} \right)^{\frac{d}{2}} + \sigma_\epsilon^2
\\ &\quad + \frac{(2c - 1)^2}{D} \left(\frac{v^2}{v^2 - 2(2c - 1)^2} \right) \left(\frac{v^2}{v^2 - 2(2c - 1)^2}
\right)^{\frac{d}{2}} \\ &\quad - \frac{(8c - 4)c}{D} \left(\frac{v^2}{v^2 - 2c(2c - 1)} \right)
\left(\frac{v^2}{v^2 - 2c(2c - 1)} \right)^{\frac{d}{2}} \\ &\quad + \frac{4c^2}{D} \left(\frac{v^2}{v^2 - 2c^2}
\right) \left(\frac{v^2}{v^2 - 2c^2} \right)^{\frac{d}{2}} + o(1/D). \end{aligned}$$
"""
THEOREM_5_4 = r"""
$$L(A^*, b^*, v) = O(\sigma_x^2/D) + o(1/D).$$
"""


def as_read(expr, **renamed):
    """With the symbols that the parser makes."""
    return expr.xreplace({x: formula("name", renamed.get(x.name, x.name)) for x in expr.free_symbols})


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        (EQUATION_5, published.single_head_loss),
        (THEOREM_4_2, published.two_head_loss),
        (THEOREM_5_2_ONE, published.single_head_noisy_loss),
        (THEOREM_5_2_TWO, published.two_head_noisy_loss),
    ],
    ids=["4.1", "4.2", "5.2, one head", "5.2, two heads"],
)
def test_theorems_read_as_printed(text, printed):
    wanted = Reading(as_read(printed.expr, sigma="sigma_epsilon"), Remainder(False, 1 / D))
    assert replace(read_claim("formula", text), left_side="") == wanted
    right_side = text.partition("=")[2].replace(r"\end{aligned}", "").replace("$", "")
    assert read_claim("formula", right_side, ["v", "c", "d", "D", "sigma_epsilon"]) == wanted


def test_other_printed_statements():
    assert read_claim("formula", THEOREM_5_4) == Reading(
        0, Remainder(True, formula("rate", "sigma_x^2/D")), left_side="L(A^*, b^*, v)"
    )
    with pytest.raises(ValueError, match=r"L_\{noprior\}\(A_1, A_2, b_1, b_2, v\) names another formula"):
        read_claim("formula", THEOREM_5_1)
    where = condition("where", r"$v^2 > \max\{2c^2, 2(2c - 1)^2\}$,")
    for point in ({v: x, c: y} for x in (0.5, 1.5, 3) for y in (-0.5, 0.1, 0.5, 1.1)):
        assert where.subs(point) == published.two_head_loss.conditions.subs(point)
    lemma = r"K \cdot \sqrt{\frac{s \log (d/\delta)}{n}},"
    bound = published.correlation_bound.expr
    assert formula("formula", lemma).subs({as_read(x): x for x in bound.free_symbols}) == bound
    derivative = r"""&= -\frac{4v^2(d+2)^2}{D} \left(\frac{(\frac{v^2}{v^2-2})^{d/2}}{(v^2-2)^2} \right)
        - \frac{16v^2(d+2)}{D} \left(\frac{(\frac{v^2}{v^2-2})^{d/2}}{(v^2-2)^3} \right)
        - \frac{8v^4(d+2)d}{D} \left(\frac{(\frac{v^2}{v^2-2})^{d/2}}{(v^2-2)^4} \right)"""
    assert formula("formula", derivative) == published.second_derivative.expr


@pytest.mark.parametrize(
    "layout",
    [
        "$X$.",
        "$$X,$$ (5)",
        r"\[ X \qquad (A.3) \]",
        r"X. \quad (5)",
        r"X \quad (5a).",
        r"X \eqno(12)",
        r"\begin{equation}\label{eq:{loss}} \mathcal{L}^*(A) := X \tag{8} \end{equation}",
        r"\begin{align*} L_{\text{one}}(I_d/v, 0, v)|_{c=1} \nonumber \\[2pt] &= X \\ \end{align*}",
        r"\mathbb{E} (y_q - f(E)_{d+1, D+1})^2 = & \displaystyle X",
        "% the loss, times 2\n\tX % + 1\r\n",
    ],
)
def test_layout_is_no_part_of_the_formula(layout):
    assert formula("formula", layout.replace("X", r"\frac{d}{D} + 2")) == d / D + 2


@pytest.mark.parametrize(
    ("latex", "plain"),
    [
        (r"\sigma_\epsilon^2 + \sigma^2_{\epsilon} + {σ_ε}² + σ_{ε}²", "4*σ_ε²"),
        (r"\|\theta_0\|^2 + \lVert \theta_{0} \rVert_2 + {θ₀}", "theta_0^2 + abs(theta_0) + theta_0"),
        (r"\sigma_{\text{max}} + \sigma_{\rm max} + \sigma_{\max} + \mathit{lr}", "3*sigma_max + lr"),
        (r"$2c(2c-1) + d(d+1) + vmD$", "2*c*(2*c - 1) + d*(d + 1) + v*m*D"),
        (r"\frac12 + \frac ab + \tfrac1{D} + x^\frac12", "1/2 + a/b + 1/D + sqrt(x)"),
        (r"2\frac{a}{b} + x^2\frac12", "2*a/b + x^2/2"),
        (r"{a}/b/c \cdot d \times -2", "-2*a*d/(b*c)"),
        (r"-a^{2} + {a b}/{c}", "-a^2 + a*b/c"),
        (r"\left( a \right. \\ &\quad \left. + b \right) \\ &\times \Big[ c \,\!+ 1 \Big]", "(a + b)*(c + 1)"),
        (r"a \quad (1) \\ + b \quad (2)", "a + b"),
        (r"\log^2(d/\delta) + \log_2 n + \log t \ln n", "log(d/delta)^2 + log(n)/log(2) + log(t)*log(n)"),
        (r"\log x^2 + \log(x) y + \exp\{-x\}", "log(x^2) + log(x)*y + exp(-x)"),
        (r"\sqrt[3]{x} + \sqrt[3]{-8} + \sqrt2 \pi", "x^(1/3) - 2 + sqrt(2)*pi"),
        (r"$|a - |b|| + 2|a||b|$", "abs(a - abs(b)) + 2*abs(a)*abs(b)"),
        (r"\left| 2 \left| x \right| - 1 \right|", "abs(2*abs(x) - 1)"),
        (r"e^{-x} + \mathrm{e} + \mathit{e}", "exp(-x) + exp(1) + e"),
        (r"\tanh x + \operatorname{arsinh}(x) + \min(a, b, 1)^2", "tanh(x) + asinh(x) + min(a, b, 1)^2"),
        (r"L ={}& d{+}1 \\ &{} + \frac{d + 1}{dD}", "d + 1 + (d + 1)/(d*D)"),
        (r"1.5 \times 10^{-3}", "1.5e-3"),
        (r"\sigma^2/\varsigma + \epsilon - \varepsilon", "sigma^2/varsigma + epsilon - varepsilon"),
        (r"\varrho + \varphi", "rho + phi"),
        (r"\mathrm{erf}(v + 1) + [a]_+", "erf(v + 1) + relu(a)"),
        (r"\frac v \sqrt{d}", "v/sqrt(d)"),
        (r"\underbrace{a b}_{\text{bias}} + \overbrace{c}^{=1}", "a*b + c"),
        (r"v^* + w_\star^2 + \hat v + \widehat{\sigma}_0", "v_star + w_star^2 + vhat + sigmahat_0"),
        ("\\frac{a}{b} +\nu +\n\tv", "a/b + u + v"),
    ],
)
def test_latex_reads_as_its_plain_formula(latex, plain):
    assert formula("formula", latex) == formula("formula", plain)


def test_conditions():
    wanted = condition("where", "0 < c <= 1 and v != 2 or d == 3")
    assert condition("where", r"0 < c \le 1 \text{ and } v \neq 2 \lor d = 3.") == wanted
    with pytest.raises(ValueError, match="joined by"):
        condition("where", r"$0 < a, b < 1$")


def test_the_models_symbols_settle_what_is_ambiguous():
    for text, known, plain in [
        ("e^{x}", ["e"], "e^x"),
        ("e^{2}", ["D"], "exp(2)"),
        (r"\rho(2x)", ["rho"], "2*rho*x"),
        (r"noise_{std}^2", ["noise_std"], "noise_std^2"),
        (r"a^{T}", ["T"], "a^T"),
    ]:
        assert read_claim("formula", text, known).expr == formula("formula", plain)
    for text in ("${ab}$", "$o(1)$"):
        with pytest.raises(ValueError, match="may mean"):
            read_claim("formula", text, ["a", "b", "ab", "o"])


@pytest.mark.parametrize(
    ("text", "big", "rate"),
    [
        ("v + o(1)", False, "1"),
        ("v - O(1/D)", True, "1/D"),
        (r"v + \mathcal{O}\left(\frac{1}{D^2}\right).", True, "1/D^2"),
        ("v + o(1/D) - o(1/D)", False, "1/D"),
        ("v + o(1/D) + O(1/D)", True, "1/D"),
        ("v + O(1/D^2) + o(1/D)", False, "1/D"),
        ("v + O(1/D) + o(1)", False, "1"),
        ("v + O(1/n^2) + O(1/n)", True, "1/n"),
        ("v + O(1/d) + O(1/D)", True, "1/d + 1/D"),
    ],
)
def test_remainders(text, big, rate):
    assert read_claim("formula", text) == Reading(v, Remainder(big, formula("rate", rate)))
    with pytest.raises(ValueError, match="only in the formula of a claim"):
        formula("formula", text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("$1/2c$", r"may mean /(2 c) or /2 \cdot c"),
        ("$a/bc$", "may mean /(b c)"),
        ("$a/-bc$", "may mean /(-b c)"),
        (r"\log x y", r"\log(x y) or \log(x) y"),
        (r"\log d/\delta", "may mean"),
        (r"\log(x)^2", "a power of its argument"),
        (r"\operatorname{softmax} a", "may mean a function"),
        (r"\tanh^{-1} x", "the inverse function or the reciprocal"),
        ("$x^23$", r"^{23} or ^{2} \cdot 3"),
        ("$x_12$", "_{12}"),
        (r"\sigma_max", "_{max}"),
        ("$x^-1$", "a group in braces"),
        ("$x^2^3$", "found ^"),
        ("x^{(2)}", "a power or an index"),
        ("$x2$", "x_{2}"),
        (r"2\frac{1}{2}", r"2 + \frac{1}{2} or 2 \cdot \frac{1}{2}"),
        (r"1\,000", "one number"),
        ("1{,}000", "thousands or decimals"),
        ("$1e-3$", "a power of ten"),
        ("$f(x)$", "a function f or a product"),
        ("$g(x + 1)$", "a function g"),
        ("$c(D) + c$", "a function c"),
        ("$|2|x| - 1|$", "bars"),
        ("$|a|b|c|$", "bars within bars"),
        ("2{a + b}", "as it prints"),
        ("{ab}^2", "as it prints"),
        ("{a/b}c", "as it prints"),
        (r"\frac{d}{dx} x", "a derivative"),
        ("e^{2}", "Euler's number"),
        (r"\frac{1}{D} (5)", "an equation number"),
        (r"\frac{1}{D} \, (A.3)", "may mean"),
        (r"\frac{1}{D} \quad (2d)", "two separate things"),
        (r"\frac{d^2 L}{dv^2}", "a derivative"),
        (r"o \min\{d, n\}", "rate in brackets"),
        (r"L(A, v) \le a", r"\le at character 9 makes it a comparison"),
        (r"a \\ b", "two separate things"),
        (r"a - \\ - b", "repeated"),
        (r"a \text{ if } b", r"\text{ if } at character 3 is text"),
        (r"L = \frac{a}{b} = c", "chain of equations"),
        (r"L - \sigma^2 = a", "more than a name"),
        (r"D(L - \sigma^2) = a", "more than a name"),
        (r"L^{2} = a", "more than a name"),
        (r"\frac{a}{b} % note + c", "start a comment"),
        (r"a \pm b", "two formulas"),
        (r"\sum_{j \ne i}^n a", "a sum with i fixed"),
        (r"\frac{a}{b} + ...", "ends in dots"),
        ("sigma^{2}", r"\sigma, which needs its backslash"),
        (r"\frac{log(d)}{D}", r"\log, which needs"),
        ("noise^{2}", r"\mathit{noise}"),
        (r"\sgima", r"unknown macro \sgima at character 1; did you mean \sigma?"),
        (r"a \loss", r"unknown macro \loss"),
        (r"\left( a \right]", "closing bracket )"),
        (r"\text{tr}((vA - I_d)^2)", "only scalars"),
        (r"x^\top y", "the transpose"),
        (r"\|A\|_F", "only scalars"),
        (r"-2\frac12", "may mean"),
        (r"\mathrm{Phi}(v + 1)", "a function"),
        (r"\mathcal{L} \approx a", "states no exact relation"),
        (r"\mathrm{Var}[x^T A x] = a", "more than a name"),
        (r"\mathrm{Bias}(\hat w) = a", "more than a name"),
        (r"L_{\mathrm{train}} = a", "more than a name"),
        (r"\hat R = a", "more than a name"),
        (r"\overline{a^2}", "must hold one letter"),
        (r"2\hat{a_1 + v}", "must hold one letter"),
        (r"\mathbb{E}(\theta^\top x - \hat y)^2 = a", "more than a name"),
        ("ε - ϵ", "would be one symbol"),
        ("det(A)", "only scalars"),
        (r"\Theta(1/D)", "a remainder is"),
        ("a*(1 + o(1))", "added to the whole formula"),
        ("O(1/D) + o(1/d)", "depends on what grows"),
        ("O(0)", "may not be zero"),
        ("\frac12", r"backslash of \frac"),
        ("a*\theta", r"backslash of \theta"),
        ("\\left(a\right)", r"backslash of \right"),
        ("\beta^{2}", r"backslash of \beta"),
        ("\alpha", r"backslash of \alpha"),
        ("\varepsilon", r"backslash of \varepsilon"),
        ("a^{2} + \nu", r"backslash of \nu"),
        ("a \times b", r"backslash of \times"),
        (r"\frac{1}{0}", "divides by zero"),
        (r"\log_1 2", "divides by zero"),
        (r"\sqrt{-1}", "not a real number"),
        ("9^{9^{9}}", "exponents may be"),
        (r"\cosh(\cosh(999))", "another exponential"),
        ("{" * 100 + "a" + "}" * 100, "nested"),
        (r"\sqrt{" * 1000, "nested"),
        (r"\log" * 2000, "nested"),
        (r"\sqrt" * 1500 + "2", "nested"),
        ("{a}+" * 3000, "characters"),
    ],
    ids=lambda x: ascii(x[:20]),
)
def test_what_cannot_be_read_names_the_cause(text, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        read_claim("formula", text)


WORDS = r"a e d o 2 10 \pi \frac \sqrt \log \max \left \right \quad \\ \| \{ \} \text{a} \mathcal{O}"


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.sampled_from([*WORDS.split(), *"{}{}()[]^_|+-/=<,.&%$²"]), max_size=10).map(" ".join))
def test_any_latex_gives_a_real_expression_or_is_refused(text):
    with contextlib.suppress(BadInput):
        assert not read_claim("formula", f"${text}$").expr.has(sp.nan, sp.zoo, sp.I)


NAMES = ("a", "c", "v", "d", "D", "sigma_epsilon", "theta_0", "x_12", "lambda")
FORMS = [
    *2 * ["(X + Y)", "(X - Y)", "(X*Y)", "(X/Y)", "(X^2)"],
    *["(X^-3)", "(X^(d/2))", "(X^(1/3))", "(2^X)", "sqrt(X)", "exp(X)", "log(X)", "abs(X)", "max(X, Y)", "min(X, Y)"],
    *["sinh(X)", "cosh(X)", "tanh(X)", "sech(X)", "asinh(X)"],
]


def random_plain(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*NAMES, *NAMES, "1", "2", "3", "17", "(3/4)", "pi"])
    return re.sub("[XY]", lambda _: random_plain(rng, depth - 1), rng.choice(FORMS))


def random_formulas(seed, count):
    rng, found = random.Random(seed), []
    while len(found) < count:
        with contextlib.suppress(BadInput):  # not real, or past a limit
            found.append(formula("formula", random_plain(rng, rng.choice([2, 3, 4]))))
    return found


def reads_back(expr):
    """SymPy multiplies 2(a + b) out or not by the order of the factors, so the trees may differ."""
    found = read_claim("formula", f"${sp.latex(expr)}$", NAMES).expr
    return found == expr or sp.simplify(found - expr) == 0


def test_what_sympy_prints_reads_back():
    assert [expr for expr in random_formulas(0, 150) if not reads_back(expr)] == []


@pytest.mark.parametrize(("left", "is_excess"), [("R", False), (r"R_{\mathrm{excess}}", True), ("E[R_{excess}]", True)])
def test_the_left_side_says_whether_the_noise_is_left_out(left, is_excess):
    assert read_claim("formula", left + r" = \frac{d}{D}").is_excess == is_excess


@pytest.mark.parametrize(
    ("text", "where"), [("(a-1)^3/(a-1)", "a - 1 != 0"), ("sqrt(a)^2", "a >= 0"), ("exp(log(a))", "a > 0")]
)
def test_what_cancels_leaves_its_condition(text, where):
    assert read_claim("formula", text).conditions == condition("where", where)
    assert read_claim("formula", "1/(a - 1) + sqrt(a)").conditions == sp.true


def test_a_transpose_after_a_power_belongs_to_the_matrix():
    A = sp.MatrixSymbol("A", d, d)
    for text in ("tr(A^-1^T*A)", "tr(A^-1'*A)", "tr(A^(-1)^T*A)"):
        assert formula("formula", text, {"A": A}) == sp.Trace((A**-1).T * A)


def test_a_preamble_gives_its_macros():
    preamble = r"""\newcommand{\ratio}[2][D]{\frac{#2}{#1}} % a comment
        \def\s{\sigma}\let\noise\s \DeclarePairedDelimiter\abs{\lvert}{\rvert}
        \NewDocumentCommand{\pow}{m o}{\IfNoValueTF{#2}{#1^2}{#1^{#2}}}"""
    text = r"\ratio{d} + \ratio[v]{1} + \pow{\noise} + \pow{c}[3] + \abs*{c}"
    assert read_claim("formula", text, preamble=preamble).expr == formula(
        "formula", "d/D + 1/v + sigma^2 + c^3 + abs(c)"
    )
    with pytest.raises(BadInput, match="without end"):
        read_claim("formula", r"\a", preamble=r"\def\a{\a\a}")


def test_the_mean_square_of_the_noise_is_no_name_of_the_loss():
    with pytest.raises(BadInput, match="more than a name of the loss"):
        read_claim("formula", r"\mathbb{E}(y - \theta x)^2 = \sigma^2")


def test_a_sum_over_pairs_leaves_out_the_diagonal_of_its_indices():
    assert Evaluation(formula("formula", r"\sum_{i \ne j}^3 i j"), {}).value.item() == 22


@pytest.mark.parametrize("text", [r"\mathbb{E}[z \mid z > 0]", r"\mathbb{E}[z \mid z + w]", r"\mathbb{E}_{z|w}[z w]"])
def test_an_event_or_a_formula_is_no_list_of_gaussians(text):
    with pytest.raises(BadInput, match="not an event or a formula"):
        formula("formula", text, {name: Gaussian(name) for name in "zw"})
