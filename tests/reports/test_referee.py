"""The referee's note, whatever the manuscript holds."""

import random
import re
from pathlib import Path

import pytest

from checks import Finding
from reports import referee, standard_math
from reports.standard_math import standard

NOT_STANDARD = [
    r"x = \input{secret}",
    r"\immediate\write16{x} = 1",
    r"\def\x{\x}\x",
    r"\mymacro + 1",
    r"x^^5cinput",
    r"\csname input\endcsname",
    r"\text{\input{secret}}",
    r"\end{document}",
    r"x $ y",
    r"x % y",
    r"x # y",
    r"\frac{a}",
    r"{x",
    r"x}",
    r"x^",
    r"\sqrt[3]{x}",
    r"\mathbb{1}",
    r"\begin{pmatrix} a & b \end{pmatrix}",
    r"\begin{matrix}" + "a&" * 40 + r"a\end{matrix}",
    r"\hat" * 2000 + " x",
    r"\frac{" + "W" * 200 + "}{2}",
    "x = 数",
    "<script>alert(1)</script> \x1b[2J \\",
]


def note(suffix, texts):
    findings = [Finding(x, 1, "refuted", x, x, (x,), x, x) for x in texts]
    return referee.note(Path("note" + suffix), Path("a_b & <c>.tex"), findings, False, 0)


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        (r"\frac1n \bm x^\top", r"\frac{1}{n}\boldsymbol{x}^{\top }"),
        (r"a \right) &= b \label{eq:a} \nonumber \\", "a)=b"),
        (r"f'^2 \text{ if } σ ≤ 1", r"f^{\prime }{}^{2}\text{ if }\sigma \leq 1"),
    ],
)
def test_standard_mathematics_is_written_anew(typed, written):
    assert standard(typed) == written


@pytest.mark.parametrize("typed", NOT_STANDARD, ids=lambda x: ascii(x[:20]))
def test_anything_else_is_not_typeset(typed):
    assert standard(typed) is None


@pytest.mark.slow
def test_the_authors_commands_stay_text(complaints):
    source = note(".tex", [*NOT_STANDARD, "x" * 10**6])
    assert not re.search(r"\\(input|write|def|csname|mymacro)|\^\^", source)
    assert source.count(r"\end{document}") == 1
    assert r"\textbackslash{}mymacro" in source
    complaints(source)


def test_the_authors_text_stays_text_in_html():
    page = note(".html", [*NOT_STANDARD, r"a <b> \alpha"])
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page
    assert not re.search("<script|<b>|<c>|\x1b", page)


def test_a_long_step_is_broken_into_lines(complaints):
    step = r"\left(" + " + ".join([r"\frac{1}{n} \operatorname{tr}(A \mathbf{H})"] * 30) + r"\right) = 0"
    assert standard(step)
    assert complaints(note(".tex", [r"\begin{matrix}" + "a&" * 12 + r"a\end{matrix}"])) == []
    assert complaints(note(".tex", [step, step.replace("mathbf", "own")])) == []


def test_a_formula_among_words_is_typeset():
    source = note(".tex", [r"it fails if \mathbf{H} = I_d, where sigma**2 > 1"])
    assert r"it fails if $\mathbf{H}=I_{d}$, where sigma$^{2}$" in source


def random_formulas(count):
    rng, commands = random.Random(0), [*standard_math._ARGUMENTS, *standard_math._SAME_AS]
    others = [*"xXH2+-=<,*^^^___'&([|.{}", r"\\", r"\Bigl", r"\hat", r"\text{a}", "é", "≤"]

    def formula(depth):
        kinds = [lambda: rng.choice(commands), lambda: rng.choice(others), lambda: rng.choice(others)]
        if depth:
            kinds += [lambda: f"{{{formula(depth - 1)}}}"] * 2
        return " ".join(rng.choice(kinds)() for _ in range(rng.randrange(6)))

    traps = [r"{\hat x^a}^b", r"\mathbf{\hat x_a}_b", r"\begin{matrix}[a\\[b\end{matrix}"]
    return [*traps, *(f"{x} {{H}} {{H}}" for x in commands), *(formula(3) for _ in range(count))]


@pytest.mark.slow
def test_random_formulas_compile_and_become_mathml(complaints):
    formulas = list(filter(standard, random_formulas(1000)))
    assert len(formulas) > 400
    findings = [Finding("a.tex", 1, "refuted", "", x) for x in formulas]
    source, page = (referee.note(Path(x), Path("a.tex"), findings, False, 0) for x in ("n.tex", "n.html"))
    complaints(source)
    assert not re.findall(r".{40}\\.{20}", page)  # no command is left as its name
