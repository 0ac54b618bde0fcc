"""What is printed equals the loss and reads well, and results behave like SymPy's own objects."""

import operator
import random
import re
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from reports import formats, tables
from theory import (
    OLS,
    Attention,
    ExactLoss,
    GradientDescent,
    Head,
    Layer,
    LinearStack,
    Task,
    Unsupported,
    exact_loss,
    expand,
    optimize,
    single_head,
    two_head,
)
from theory.inputs.formulas import formula
from theory.losses.exact_result import from_closed_form
from theory.models.description import substitute
from theory.printing import printers
from theory.printing.formula import write
from theory.symbols import D, c, d, v
from theory.traces import evaluated

sigma, a = sp.Symbol("sigma", nonnegative=True), sp.Symbol("a", real=True)
LINEAR = Attention([Head(a, 1)], activation="linear")


@pytest.fixture(scope="module")
def one():
    return expand(single_head(v), Task(d, D))


@pytest.fixture(scope="module")
def noisy():
    return expand(two_head(c, v), Task(d, D, noise_std=sigma))


def read_back(text, symbols):
    """The printed text "…, where name = …, …" as an expression in the user's symbols."""
    names = {x.name: x for x in symbols}
    body, _, where = text.partition(", where ")
    found = sp.parse_expr(body, names)
    pairs = re.findall(r"(\w+) = (.*?)(?=, \w+ = |$)", where)
    for _ in pairs:  # one definition may use another
        found = found.xreplace({sp.Symbol(name): sp.parse_expr(value, names) for name, value in pairs})
    return found


def assert_same_values(found, wanted):
    rng = random.Random(0)
    for sign in (1, -1):
        point = {x: sp.Rational(rng.randint(11, 39), 97) for x in sorted(wanted.free_symbols, key=str)}
        point |= {v: sign * sp.Rational(37, 7), d: 3, D: 11}
        assert complex(found.xreplace(point).n(30)) == pytest.approx(complex(wanted.xreplace(point).n(30)), rel=1e-13)


def test_the_noisy_loss_of_two_heads_reads_as_in_a_paper(noisy):
    assert repr(noisy).splitlines() == [
        "limit: sigma**2",
        "coefficient of 1/D: 4*(v**2 - c**2)*rho_1**(d/2 + 1) - 4*(v**2 - c*(2*c - 1))*rho_2**(d/2 + 1)"
        " + (v**2 - (2*c - 1)**2)*rho_3**(d/2 + 1)"
        " + sigma**2*(4*v**2*rho_1**(d/2) - 4*v**2*rho_2**(d/2) + v**2*rho_3**(d/2))",
        "where rho_1 = v**2/(v**2 - 2*c**2), rho_2 = v**2/(v**2 - 2*c*(2*c - 1)), rho_3 = v**2/(v**2 - 2*(2*c - 1)**2)",
        "conditions: (v**2 > 2*c**2) & (v**2 > 2*(2*c - 1)**2)",
    ]
    assert sp.latex(noisy).count(r"\\") <= 4
    assert "v^{2} > 2 c^{2}" in noisy._repr_latex_()
    drawn = sp.pretty(noisy, use_unicode=True, num_columns=80)
    assert "ρ₃ =" in drawn
    assert "↪" not in drawn


@pytest.mark.parametrize(
    ("model", "task", "order"),
    [
        (two_head(c, v), Task(3, D, noise_std=sigma), 1),
        (single_head(v), Task(4, 11, noise_std=sigma), 2),
        (single_head(v), Task(d, D, noise_std=sigma), 2),
        (single_head(v), Task(d, D, local_std=sigma), 1),
        (single_head(2.5), Task(d, D, noise_std=sigma), 1),
        (Attention([Head(a, c)]), Task(d, D, noise_std=2 * sigma), 1),
        (LINEAR, Task(d, D, noise_std=sigma), 1),
    ],
)
def test_the_text_and_the_latex_equal_the_loss(model, task, order):
    loss = expand(model, task, order=order)
    whole = loss._formula
    assert_same_values(read_back(str(whole), loss.free_symbols), loss.expr)
    names = {x.name: x for x in (*loss.free_symbols, D)}
    source = re.sub(r"\\(begin|end)\{aligned\}|\\\\|&|\\quad|\{\}|\n", " ", sp.latex(loss))
    body = formula("loss", f"${re.search(r'L =(.*)[+] o', source)[1]}$")
    for name, value in whole.definitions:
        body = substitute(body, {name.name: formula("part", f"${printers.latex(value)}$")})
    assert_same_values(substitute(body, names), loss.expr)


LETTERS = st.sampled_from([v, c, sigma, v**2, c**2, sigma**2, c * v, sp.S.One])
SUMS = st.lists(st.tuples(st.sampled_from([-3, -2, -1, 1, 2]), LETTERS), min_size=1, max_size=3).map(
    lambda pairs: sp.Add(*(k * x for k, x in pairs)) or sp.S.One
)
EXPONENTS = st.sampled_from([d / 2, -d / 2, sp.Rational(3, 2), sp.S(2), sp.S.One])
TERMS = st.builds(
    lambda top, bottom, power, factor, k: (top / bottom) ** power * factor / bottom**k,
    *(st.sampled_from([v**2, sp.S.One, v]), SUMS, EXPONENTS, SUMS, st.integers(-1, 2)),
)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(TERMS, min_size=1, max_size=3))
def test_putting_the_definitions_back_gives_the_same_values(terms):
    total = sp.Add(*terms)
    (written,) = write([total], [sigma])
    assert_same_values(written.restored(), total)
    assert_same_values(read_back(str(written), total.free_symbols), total)


def test_traces_and_determinants_are_named_where_they_repeat():
    A = sp.MatrixSymbol("A", 2, 2)
    gap = sp.Identity(2) - 2 * A.T * A
    total = (sp.Trace(gap.inv() * A) * sigma**2 + sp.Trace(gap.inv() * A.T * A) + sp.Trace(gap.inv())) / sp.sqrt(
        sp.Determinant(gap)
    )
    (written,) = write([total], [sigma])
    assert str(written).endswith("where M = I - 2*A.T*A")
    point = {A: sp.ImmutableMatrix([[1, 2], [0, 3]]) / 10}
    found, wanted = (float(evaluated(x, point).subs(sigma, 2)) for x in (written.restored(), total))
    assert found == pytest.approx(wanted)


@pytest.mark.parametrize("name", ["rho", "ρ", "rho_1", "rho2"])
def test_no_new_name_is_one_of_the_users(name):
    assert "where varrho = " in repr(expand(single_head(sp.Symbol(name, real=True)), Task(d, D)))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_formulas_fit_the_page(noisy, tmp_path):
    second = expand(single_head(v), Task(d, D, noise_std=sigma), order=2)
    long = sp.expand((a + c + v) ** 6)
    results = [
        noisy,
        second,
        exact_loss(LinearStack([Layer(a, c), Layer(v)]), Task(d, D, noise_std=sigma)),  # GD++
        exact_loss(GradientDescent(sp.Rational(12345, 98761), 12), Task(3, 10)),  # a fraction of 130 digits
        exact_loss(OLS(), Task(d, D, noise_std=sigma)),
        optimize(LinearStack([Layer(a), Layer(c)]), Task(d, D), exact=True),
        *map(
            from_closed_form,
            [sp.sqrt(long) / (long + 1), sp.log(long), sp.exp(long), sp.Piecewise((long, a > 0), (1, True))],
        ),
    ]
    body = "".join(rf"\[{sp.latex(x)}\]" for x in results) + formats.render(tables.formulas(), "latex")
    source = rf"\documentclass{{article}}\usepackage{{amsmath,booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "page.tex").write_text(source)
    run = subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], cwd=tmp_path, capture_output=True, check=True)
    assert b"Overfull" not in run.stdout


def test_subs_takes_every_form_and_the_conditions_follow(one):
    wanted = expand(single_head(3), Task(d, D))
    found = [one.subs(v=3), one.subs({v: 3}), one.subs({"v": 3}), one.subs(v, 3), one.subs([(v, c), (c, 3)])]
    assert all(x == wanted for x in found)
    assert [one.subs(v, 2 * c).conditions.subs(c, x) for x in (0.7, 0.71)] == [False, True]
    assert one.subs(c, 1) == one
    assert "no 1/D coefficient" in repr(one.subs(v=1))
    for arguments, cause in [((v**2, 3), "from symbols"), (("w", 3), "w"), ((3,), "subs takes"), (([v],), "pairs")]:
        with pytest.raises(ValueError, match=cause):
            one.subs(*arguments)


def test_sympy_takes_an_expansion_for_its_expression(one, noisy):
    assert sp.sympify(one) == one.expr
    assert sp.diff(one, v) == one.diff("v") == sp.diff(one, sp.Symbol("v")) == one.expr.diff(v)
    assert sp.diff(one, (sp.Symbol("v"), 2)) == sp.diff(one, sp.Symbol("v"), 2) == one.expr.diff(v, 2)
    assert sp.diff(exact_loss(LINEAR, Task(2, 3)), sp.Symbol("a")).subs(a, 1) == 2
    assert sp.simplify(one.subs(v=2, d=2)) == 12 / D
    assert sp.lambdify((v, d, D), one)(2, 2, 100) == pytest.approx(0.12) == float(one.subs(v=2, d=2, D=100))
    assert (noisy - one, 2 * one, D * one, 1 / one) == (
        noisy.expr - one.expr,
        2 * one.expr,
        one.coefficient,
        1 / one.expr,
    )
    assert expand(single_head(v), Task(d, D), order=2) - one == 0
    with pytest.raises(Unsupported, match="D, d, v"):
        float(one)


def test_closed_forms_stay_exact():
    small, large = (exact_loss(OLS(), Task(3, n, noise_std=1)) for n in (13, 10))
    assert [x.expr for x in (large - small, small / large, 2 * small, abs(small - large), sum([small, large]))] == [
        sp.Rational(*x) for x in [(1, 6), (8, 9), (8, 3), (1, 6), (17, 6)]
    ]
    assert (sorted([large, small]), min(large, small), round(small, 2)) == ([small, large], small, 1.33)
    assert small < small + Fraction(1, 10**30) != small
    assert (large, hash(large)) == (1.5, hash(1.5))
    assert small == pytest.approx(4 / 3)
    assert pytest.approx(small) == 4 / 3
    assert np.array([small, large]).tolist() == [4 / 3, 1.5]
    symbolic = exact_loss(LINEAR, Task(d, D))
    assert (symbolic - large, symbolic < large) == (symbolic.expr - large.expr, symbolic.expr < large.expr)
    assert symbolic.subs(a=1) == (d + 1) / D
    with pytest.raises(TypeError):
        small + "1"


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow])
def test_errors_carry_through(operation):
    found = operation(ExactLoss(0.5, 0.01), ExactLoss(2.0, 0.1))
    inside = operation(np.linspace(0.49, 0.51, 9)[:, None], np.linspace(1.9, 2.1, 9))
    assert found.error == pytest.approx(np.abs(inside - float(found)).max())


def test_what_the_errors_leave_open_is_said():
    x, y = ExactLoss(0.5, 0.01), ExactLoss(0.505, 0.01)
    with pytest.warns(UserWarning, match="order is not known"):
        assert x < y
    with pytest.raises(ZeroDivisionError, match="may be 0"):
        1 / (x - y)


def test_an_order_is_named_by_the_tasks_own_size():
    loss = expand(single_head(5), Task(2, 2 * D), order=2)
    assert [line.partition(":")[0] for line in repr(loss).splitlines()[1:3]] == [
        "coefficient of 1/(2*D)",
        "coefficient of 1/(2*D)^2",
    ]
    assert "o(1/(2 D)^2)" in sp.latex(loss)


def test_the_number_of_examples_keeps_its_plus_sign():
    assert repr(write([d * sigma**2 / (D - d - 1)])[0]) == "d*sigma**2/(D - d - 1)"
    assert "d - D" not in repr(write([d * (D - 1) / ((D - d) * (D - d - 1) * (D - d - 3))])[0])
