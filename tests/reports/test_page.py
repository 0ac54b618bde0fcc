"""What the report says, of the papers' claims and of a user's."""

import re
from html.parser import HTMLParser

import pytest
from markupsafe import Markup

from checks import suite
from iclverify.main import main
from reports import page, prose, verdicts
from tests.support import ROOT


def test_a_counterexample_on_the_first_screen_names_its_point(tmp_path):
    claim = 'kind = "beats"\nmodel = "ols"\nrival = "bayes"\ntask = { d = 3, noise_std = 1 }\ngrid = { D = 10 }'
    (tmp_path / "p.toml").write_text(claim)
    opening = page.write(tmp_path, tmp_path / "p.toml", 0)[0].read_text().partition("<section")[0]
    assert re.search(r"At <math.*<mi>D</mi>.*<mn>10</mn>.*the loss less the rival", opening)


def test_a_correction_that_holds_only_at_the_tasks_sizes_says_so_on_the_first_screen(tmp_path):
    claim = 'kind = "exact"\nformula = "d/D"\nmodel = "ols"\ntask = { d = 3, noise_std = 1 }\ngrid = { D = 10 }'
    (tmp_path / "p.toml").write_text(claim)
    opening, _, rest = page.write(tmp_path, tmp_path / "p.toml", 0)[0].read_text().partition("<section")
    assert "Scope: all values with D ≥ 5, at d = 3." in opening
    assert "Scope: all values with D ≥ 5, at d = 3." in rest


def test_our_correction_stands_beside_its_misprint_only_once_it_is_confirmed():
    results = suite.run([x for x in suite.CLAIMS if re.fullmatch("cui/thm4.2/condition(/corrected)?", x.id)], 0)
    both, alone = (verdicts.sections(suite.by_paper(x))[0].entries[0] for x in (results, results[:1]))
    assert r"\Vert vmA_{1}-vnA_{2}\Vert ^{2}=O(1/D)" in both.statement
    assert r"\Vert vmA_{1}-vnA_{2}-I\Vert ^{2}=O(1/D)" in "".join(both.correction)
    assert "Attention(" not in "".join(both.evidence)
    assert not alone.correction


@pytest.mark.parametrize(
    ("sentence", "latex"),
    [
        ("For v² > 2, a head has A = I/v.", "For $v^{2}>2$, a head has $A=I/v$."),
        ("It is ρ^(d/2+1) in Eq. (5).", r"It is $\rho ^{d/2+1}$ in Eq. (5)."),
        ("It is (0.1, 0.2, 0.3). (We omit σ².)", r"It is (0.1, 0.2, 0.3). (We omit $\sigma ^{2}$.)"),
        ("A head has w ≠ 0 and ŵ ~ N(0, I).", r"A head has $w\neq 0$ and $\hat{w}\sim N(0,\; I)$."),
        ("It is √(d/(1 + d))·x_qᵀx₁.", r"It is $\sqrt{d/(1+d)}\cdot x_{q}^{\top }x_{1}$."),
        ("The name a_b_c, and x^% or `a_b`.", r"The name $a_{b}{}_{c}$, and x\textasciicircum{}\% or \texttt{a\_b}."),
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


@pytest.mark.slow
def test_a_users_page_opens_with_the_findings_and_keeps_their_text_as_text(tmp_path):
    text = "<script>{{ 1 + 1 }} $x$"
    file = (ROOT / "examples" / "paper.toml").read_text()
    file = re.sub(r'(?m)^(title|source) = ".*"', rf'\1 = "{text}"', file)
    (tmp_path / "p.toml").write_text(file.replace("[[claims]]", f'[[claims]]\nstatement = "{text}"\nnote = "{text}"'))
    path, results = page.write(tmp_path / "out", tmp_path / "p.toml", 0)
    html = path.read_text()
    opening, tags = html.partition("<section")[0], Tags(html).found
    assert [x.outcome.verdict for x in results].count("refuted") == 1
    assert "4 claims: 3 confirmed" in opening
    assert re.search(r"(?s)printed.*corrected.*<math.*<td>.*<mi>α</mi>", opening)
    assert "&lt;script&gt;{{ 1 + 1 }} $x$" in html
    assert "script" not in dict(tags)
    targets = {f"#{x['id']}" for _, x in tags if "id" in x} | {"tables/claims.tex"}
    assert {x["href"] for _, x in tags if "href" in x} <= targets


@pytest.mark.slow
def test_a_hint_and_a_correction_show_in_every_format_under_one_label(tmp_path, capsys):
    file = tmp_path / "p.toml"
    file.write_text(
        "task = { noise_std = 1 }\ngrid = { d = 3, D = 10 }\n"
        "[[claims]]\nmodel = 'ols'\nkind = 'exact'\nformula = 'd/(D - d - 1)'\n"
        "[[claims]]\nmodel = { heads = [{ A = 'a', v = 1 }], activation = 'linear' }\nat = { a = 1 }\nexact = true"
    )
    html = page.write(tmp_path / "out", file, 0)[0].read_text()
    outputs = [Markup(html).striptags()]
    for flags in ([], ["--json"], ["--format", "latex"], ["--format", "markdown"]):
        assert main(["verify", str(file), *flags]) == 1
        outputs.append(" ".join(capsys.readouterr().out.split()))
    for output in outputs:
        assert "refuted (exact counterexample)" in output
        assert "it would hold with the label noise added" in output
        assert re.search(r"(Correct(ion:|ed)|correction.: .) ?loss = ", output)
        assert re.search(r"(Correct(ion:|ed)|correction.: .) ?the loss is least at", output)
        assert "was expected" not in output
