"""What the report says, of the papers' claims and of a user's."""

import re
from html.parser import HTMLParser

import pytest
import sympy as sp

from checks import suite
from checks.kinds.formula import Formula
from reports import derived, findings, page, prose
from tests.support import ROOT
from theory import OLS, Attention, Head, Task, exact_loss, expand, single_head, two_head
from theory.symbols import D, c, d, v

a, alpha, sigma = sp.symbols("a alpha sigma", positive=True)
A = sp.MatrixSymbol("A", d, d)
LINEAR = Attention([Head(a, 1)], activation="linear")


def corrected(*arguments, **options):
    """The formula with its names put back, and its remainder."""
    (_, formula, *rest), _ = derived.correction(Formula("7", *arguments, **options))
    loss = formula.restored()
    for k in (k for k, x in enumerate(rest) if x == " = "):
        loss = loss.xreplace({rest[k - 1]: rest[k + 1]})
    return loss, str(rest[1]) if rest[:1] == [" + "] else None


def test_a_correction_is_the_derived_loss_as_far_as_the_claim_goes():
    setting, point = (two_head(c, v), Task(d, D, noise_std=sigma)), {c: 0.4, v: 3, d: 2, sigma: 1}
    loss, remainder = corrected(*setting, point)
    assert (loss.subs(point).subs(D, 9), remainder) == (pytest.approx(expand(*setting).evaluate(point, D=9)), "o(1/D)")
    loss, remainder = corrected(LINEAR, Task(d, alpha * d), {a: 1, alpha: 1}, kind="limit", growing="d")
    assert (sp.expand(loss - (a - 1) ** 2 - a**2 / alpha), remainder) == (0, "o(1)")
    loss, remainder = corrected(LINEAR, Task(d, D), {a: 1, d: 2, D: 5}, kind="exact")
    assert (sp.expand(loss - exact_loss(LINEAR, Task(d, D)).expr), remainder) == (0, None)
    assert corrected(Attention([Head(A, v)]), Task(d, D), {v: 2}, kind="limit")[0].has(sp.Trace(A))


def test_a_correction_claims_no_more_than_is_derived():
    assert corrected(Attention([Head(0.5, 2, b=[0.5, 0])]), Task(2, D))[1] == "o(1)"  # it has no 1/D term
    assert derived.correction(Formula("7", single_head(3), Task(2, 10), kind="exact")) is None
    singular = Formula("7", OLS(), Task(2, 10, noise_std=1, covariance=sp.diag(1, c)), {c: 0}, kind="exact")
    assert derived.correction(singular)[1] == "all values with Ne(c, 0), at d = 2, D = 10"


def test_a_correction_for_large_sizes_is_a_series_without_the_cases_of_small_ones():
    loss, remainder = corrected(OLS(), Task(d, D, noise_std=sigma), {d: 2, sigma: 1}, order=2)
    assert (sp.expand(loss / sigma**2 - 1 - d / D - d * (d + 1) / D**2), remainder) == (0, "o(D**(-2))")
    assert corrected(OLS(), Task(d, 2 * d, noise_std=1), kind="limit", growing="d") == (2, "o(1)")
    loss, _ = corrected(OLS(), Task(d, alpha * d, noise_std=1), {alpha: 2}, kind="limit", growing="d")
    assert [loss.subs({alpha: x, d: 100}) for x in (1, 2)] == [sp.oo, 1 + sp.Rational(100, 99)]  # no series serves both


def test_a_correction_starts_with_its_largest_term():
    (_, formula, *_), _ = derived.correction(Formula("7", single_head(v), Task(2, D), {v: 4}, order=2))
    assert [sp.degree(1 / x.factor, D) for x in formula.groups] == [1, 2]


def test_a_counterexample_on_the_first_screen_names_its_point(tmp_path):
    claim = 'kind = "beats"\nmodel = "ols"\nrival = "bayes"\ntask = { d = 3, noise_std = 1 }\ngrid = { D = 10 }'
    (tmp_path / "p.toml").write_text(claim)
    opening = page.write_for_file(tmp_path, tmp_path / "p.toml", 0)[0].read_text().partition("<section")[0]
    assert "None is known. Refuted at D=10: " in opening


def test_a_correction_that_holds_only_at_the_tasks_sizes_says_so_on_the_first_screen(tmp_path):
    claim = 'kind = "exact"\nformula = "d/D"\nmodel = "ols"\ntask = { d = 3, noise_std = 1 }\ngrid = { D = 10 }'
    (tmp_path / "p.toml").write_text(claim)
    opening, _, rest = page.write_for_file(tmp_path, tmp_path / "p.toml", 0)[0].read_text().partition("<section")
    assert "Scope: all values, at d = 3." in opening
    assert "Scope: all values, at d = 3." in rest


def test_our_correction_stands_beside_its_misprint_only_once_it_is_confirmed():
    results = suite.run([x for x in suite.CLAIMS if re.fullmatch("cui/thm4.2/condition(/corrected)?", x.id)], 0)
    (both,), (alone,) = (findings.summaries(suite.by_paper(x))[0].corrections for x in (results, results[:1]))
    assert all(re.search("<mark>[^/]*<math>", x) for x in (both.printed, both.corrected))
    assert [x.striptags() for x in both.brief] == ["vmA1−vnA2", "vmA1−vnA2−I"]
    assert alone.corrected is None


@pytest.mark.parametrize(
    ("sentence", "latex"),
    [
        ("For v² > 2, a head has A = I/v.", "For $v^{2} > 2$, a head has $A = I/v$."),
        ("It is ρ^(d/2+1) in Eq. (5).", r"It is $\rho ^{d/2+1}$ in Eq. (5)."),
        ("It is (0.1, 0.2, 0.3). (We omit σ².)", r"It is (0.1, 0.2, 0.3). (We omit $\sigma ^{2}$.)"),
        ("Theorem 4.1 is within 9% of it.", r"Theorem 4.1 is within 9\% of it."),
    ],
)
def test_the_mathematics_in_our_sentences_is_typeset(sentence, latex):
    assert prose.to_latex(sentence).split() == latex.split()


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_a_users_page_opens_with_the_findings_and_keeps_their_text_as_text(tmp_path):
    text = "<script>{{ 1 + 1 }} $x$"
    file = (ROOT / "examples" / "paper.toml").read_text()
    file = re.sub(r'(?m)^(title|source) = ".*"', rf'\1 = "{text}"', file)
    (tmp_path / "p.toml").write_text(file.replace("[[claims]]", f'[[claims]]\nstatement = "{text}"\nnote = "{text}"'))
    path, results = page.write_for_file(tmp_path / "out", tmp_path / "p.toml", 0)
    html = path.read_text()
    opening, tags = html.partition("<section")[0], Tags(html).found
    assert [x.outcome.verdict for x in results].count("refuted") == 1
    assert "4 claims: 3 confirmed" in opening
    assert re.search(r"(?s)printed.*corrected.*<math.*<td>.*<mi>α</mi>", opening)
    assert "&lt;script&gt;{{ 1 + 1 }} $x$" in html
    assert "script" not in dict(tags)
    targets = {f"#{x['id']}" for _, x in tags if "id" in x} | {"tables/claims.tex"}
    assert {x["href"] for _, x in tags if "href" in x} <= targets
