from pathlib import Path

import pytest

from checks import audit

DRAFT = Path(__file__).parents[3] / "examples" / "draft" / "main.tex"
SETTING = (
    r"Let $x_1, \dots, x_n \sim \mathcal{N}(0, H)$, $w \sim \mathcal{N}(0, I_d)$, $A, B \in \mathbb{R}^{d \times d}$."
)


@pytest.fixture
def findings(tmp_path):
    def of(text, notes=None, name="paper.tex", **others):
        for file, content in {name: f"{SETTING}\n\n{text}\n", "notes": notes or "", **others}.items():
            (tmp_path / file.replace("_", ".")).write_text(content)
        return audit(tmp_path / name, notes and tmp_path / "notes", seed=0)

    return of


@pytest.mark.slow
def test_the_draft_has_its_three_mistakes_and_no_other():
    found = audit(DRAFT)
    refuted = [x for x in found if x.verdict == "refuted"]
    assert [(x.file, x.line) for x in refuted] == [("main.tex", 21), ("proof.tex", 6), ("proof.tex", 15)]
    assert r"\frac{n + 1}{n} \mathbf{H}^{2}" in refuted[1].correction
    assert [(x.file, x.line) for x in found if x.verdict not in ("refuted", "confirmed")] == [
        ("main.tex", 31),
        ("proof.tex", 16),
    ]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (r"\[ (AB)^\top = B^\top A^\top \]", "confirmed"),
        (r"\[ (AB)^\top = A^\top B^\top \]", "refuted"),
        (r"If $A$ is symmetric, then \[ \mathrm{tr}(A^2) = \|A\|_F^2. \]", "confirmed"),
        ("$A$ is symmetric.\n\n" r"Then \[ \mathrm{tr}(A^2) = \|A\|_F^2. \]", "inconclusive"),
        (r"As $A$ and $B$ commute, we have \[ (A + B)^2 = A^2 + 2AB + B^2. \]", "inconclusive"),
        (r"Suppose that $AB = BA$. Then \[ (A + B)^2 = A^2 + 2AB + B^2. \]", "inconclusive"),
        (r"Let $A$ be arbitrary and $B$ symmetric. Then \[ \mathrm{tr}(A^2) = \|A\|_F^2. \]", "refuted"),
        (r"Let $A$ be not necessarily symmetric. Then \[ \mathrm{tr}(A^2) = \|A\|_F^2. \]", "refuted"),
        (r"Let $A$ be skew-symmetric. Then \[ \mathrm{tr}(A^2) = -\|A\|_F^2. \]", "inconclusive"),
        (r"Let $A$ be such that $AB$ is symmetric. Then \[ \mathrm{tr}(A^2) = \|A\|_F^2. \]", "inconclusive"),
        (r"For symmetric matrices $A$ and $B$, \[ (AB)^\top = BA. \]", "confirmed"),
        ("Let $S$ be a symmetric $d \\times d$ matrix.\n\n" r"\[ \mathrm{tr}(S^2) = \|S\|_F^2 \]", "confirmed"),
        (
            r"Let $Z \in \mathbb{R}^{n \times d}$ have i.i.d. ${\cal N}(0, 1)$ entries. \[\mathbb{E} Z^\top Z = nI\]",
            "confirmed",
        ),
        (r"For all $i, j$, \[ \mathbb{E}[x_i^\top x_j] = 0. \]", "inconclusive"),
        (r"For $i \ne j$, \[ \mathbb{E}[x_i^\top x_j] = 0. \]", "confirmed"),
        (r"\begin{align} \mathbb{E} \|w\|^2 &= d \\ -\mathbb{E} \|w\|^2 &= -d \end{align}", "confirmed"),
        (r"\[ \mathbb{E} \|w\|^4 = d^2 \] \[ + 2d \]", "confirmed"),
        (r"\[ \mathbb{E} \|w\|^4 = d^2 \] plus lower-order terms.", "inconclusive"),
        (r"Let $z \sim N(0, 1)$. Then \[ \mathbb{E} |z| = 0.80. \]", "inconclusive"),
        (r"\[ \mathbb{E} \|w\|^2 + c = 2c. \] Here $c = d$.", "confirmed"),
        (r"\[ \mathbb{E} \|w\|^2 = 2d. \] Here $w \sim N(0, 2 I_d)$.", "confirmed"),
        (r"We have \[ \mathrm{tr}(A^2) = \|A\|_F^2. \] Here $A$ is symmetric.", "confirmed"),
        (r"Let $t = d$. Then \[ \mathbb{E} \|w\|^2 + t = 2d \] where $t = d$.", "confirmed"),
        (r"Let $t = d$. Then \[ \mathbb{E} \|w\|^2 + t = 3d \] where $t = 2d$.", "skipped"),
        (r"Let $a, b \in \mathbb{R}_{\ge 0}$. Then \[ (a + b)^2 \ge a^2 + b^2. \]", "confirmed"),
        (r"\begin{lemma} Let $w$ be uniform. \end{lemma} \begin{proof} \[\mathbb{E} \|w\|^2 = 1\]", "skipped"),
        ("% iclverify: A is symmetric\n\n" r"\[ \mathrm{tr}(A^2) = \|A\|_F^2 \]", "confirmed"),
        ("If $A$ is symmetric,\n% a remark\nthen " r"\[ \mathrm{tr}(A^2) = \|A\|_F^2. \]", "confirmed"),
        (r"\def\be{\begin{equation}} \def\ee{\end{equation}} \be \mathbb{E} \|w\|^2 = 1 \ee", "refuted"),
        (r"$\mathbb{E} \|w\|^2 = d \text{ for all $d$}$ \iffalse $a = b$ \fi \verb|$a = b$| % $a = b$", "confirmed"),
        (r"\[ \mathbb{E} \|w\|^2 = \underbrace{d}_{=: T} \] and \[ T + d = 3d \]", "refuted"),
        (r"\[ \mathbb{E} \|w\|^2 + \|w\|^4 = d^2 + 3d \]", "inconclusive"),
        (r"If $b = 0$ it is trivial, so assume $b \neq 0$. Then \[ (a + b)^2 = a^2 + b^2. \]", "inconclusive"),
        (r"If $A$ is symmetric, it is easy. For general $A$, \[ \mathrm{tr}(A^2) = \|A\|_F^2. \]", "inconclusive"),
        (r"We do not assume that $A$ is symmetric. Then \[ \mathrm{tr}(A^2) = \|A\|_F^2. \]", "inconclusive"),
        (r"If $a \ge b$, we are done. Otherwise, \[ |a - b| = b - a. \]", "inconclusive"),
        (r"As $\eta \to 0$, \[ (1 - \eta)^2 = 1 - \eta + O(\eta^2). \]", "skipped"),
        (r"For small $\eta$, \[ (1 - \eta)^2 = 1 - \eta + O(\eta^2). \]", "skipped"),
        (r"As $n, d \to \infty$, \[ \frac{d + 1}{n} = \frac{d}{n} + O(1/d). \]", "skipped"),
        (r"Now let $w$ be Rademacher. Then \[ \mathbb{E} \|w\|^4 = d^2. \]", "skipped"),
        (r"Let $u, z \sim N(0, 1)$ have correlation $r$. Then \[ \mathbb{E} (u + z)^2 = 2. \]", "skipped"),
        (r"Let $u, v \in \mathbb{R}^d$ with $u \perp v$. Then \[ \|u + v\|^2 = \|u\|^2 + \|v\|^2. \]", "inconclusive"),
        (r"Setting the gradient to zero, we obtain \[ a(n + 1) = n - a. \]", "inconclusive"),
        (r"\[ x_1 + w \overset{d}{=} x_1 - w \]", "skipped"),
        (r"Let $\lambda > 0$.", "skipped"),
        (r"In the proportional regime, \[ \frac{d + 1}{n} = \frac{d}{n} + O(1/d). \]", "skipped"),
        (r"\begin{lemma} For $n = 1$ it is 2. For general $n$, \[ n(n + 1) = 2n. \] \end{lemma}", "inconclusive"),
        (r"We solve \[ A^2 + A = 2 A^\top. \]", "skipped"),
        (r"\[ \mathbb{E} \|w\|^4 \approx d^2 \]", "skipped"),
        (r"To leading order, \[ \mathbb{E} \|\frac1n \sum_i x_i + w\|^2 = d. \]", "inconclusive"),
        (r"\[ \mathbb{E} \|\frac1n \sum_i x_i + w\|^2 = d \]", "refuted"),
        (r"\[ \mathbb{E} (w^\top x_1)^2 = w^\top H w \]", "confirmed"),
        (r"For all $a, b$, \[ (a + b)^2 \ge a^2 + b^2. \]", "inconclusive"),
        (r"For all $a, b \in \mathbb{R}$, \[ (a + b)^2 \ge a^2 + b^2. \]", "refuted"),
        (r"\[ \eta^2 + \eta \le 2 \eta \]", "inconclusive"),
        (r"With high probability, \[ \|w\|^2 + d \le 3 d + \|w\|^2 / 2. \]", "inconclusive"),
        (r"Now $w \sim \mathrm{Unif}(S)$. Then \[ \mathbb{E} \|w\|^2 = 1. \]", "skipped"),
        (r"Now $w \sim N(0, I_d/d)$. Then \[ \mathbb{E} \|w\|^2 = 1. \]", "confirmed"),
        (r"Let $u \sim N(0, \Lambda^{-1})$. Then \[ \mathbb{E}[u^\top \Lambda u] = d. \]", "confirmed"),
        (r"Let $u \sim N(0, \frac{1}{N} \Sigma)$. Then \[ \mathbb{E}[u^\top \Sigma^{-1} u] = d/N. \]", "confirmed"),
        (r"Let $u \sim N(0, \Sigma/d)$. Then \[ \mathbb{E} \|u\|^2 = \mathrm{tr}(\Sigma). \]", "refuted"),
        (r"Let $u \sim N(0, R^2 I_d)$. Then \[ \mathbb{E} \|u\|^2 = d R^2. \]", "confirmed"),
        ("% iclverify: skip\n" r"\[ \mathbb{E} \|w\|^2 = 1 \]", "skipped"),
        ("% iclverify: A = A^\\top\n\n" r"\[ \mathrm{tr}(A^2) = \|A\|_F^2 \]", "confirmed"),
        (r"\[ \mathbb{E} \|w\|^2 + c = 2c \] where $c = d$.", "confirmed"),
        (r"\begin{align} \mathbb{E} \|w\|^2 &= d && \text{by Lemma 1} \\ &= d + 1 \end{align}", "refuted"),
    ],
)
def test_the_verdict_on_the_last_claim(findings, text, verdict):
    assert findings(text)[-1].verdict == verdict


def test_a_hypothesis_holds_in_the_proof_of_its_result_alone(findings):
    step = r"\[ \mathrm{tr}(A^2) = \|A\|_F^2 \]"
    lemma = r"\begin{lemma}\label{a} Let $A$ be symmetric. \end{lemma} \begin{lemma} Let $c > 0$. \end{lemma}"
    found = findings(rf"{lemma} \begin{{proof}}[Proof of \ref{{a}}] {step} \end{{proof}}" f"\n\n{step}")
    assert [x.verdict for x in found[-2:]] == ["confirmed", "refuted"]


def test_a_skipped_step_gives_the_line_that_lets_it_be_judged(findings):
    text = r"\[ \mathrm{tr}(AM) = \mathrm{tr}(MA) \]"
    (skipped,) = findings(text)
    assert skipped.verdict == "skipped"
    assert [x.verdict for x in findings(text, notes="\n".join(skipped.missing))] == ["confirmed"]


def test_a_note_holds_from_its_place(findings):
    text = r"\[ \mathrm{tr}(A^2) = \|A\|_F^2 \]" + "\n\n" + r"\[ \mathrm{tr}(A^2) = \|A\|_F^2 \]"
    found = findings(text, "# a remark\n\npaper.tex:4: A = A^\\top")
    assert [x.verdict for x in found] == ["refuted", "confirmed"]
    with pytest.raises(ValueError, match="no formula stands there"):
        findings(text, "paper.tex:9: A = A^\\top")


def test_a_name_can_stand_for_the_loss_of_a_model(findings):
    model = '[model]\nkind = "least_squares"\n[task]\nd = "d"\nD = "D"\nnoise_std = 1\n'
    notes = "L = loss(model.toml)\nD > d + 1"
    for claimed, verdict in ((r"1 + \frac{d}{D - d - 1}", "confirmed"), (r"1 + \frac{d}{D - d}", "refuted")):
        assert findings(rf"We have \[ L = {claimed} \]", notes, model_toml=model)[-1].verdict == verdict


def test_markdown_is_read_with_its_comments(findings):
    text = "<!-- iclverify: z \\sim N(0, 1) -->\n\nIn 5% of runs $$\\mathbb{E} z^4 = 2$$"
    assert [(x.line, x.verdict) for x in findings(text, name="paper.md")] == [(5, "refuted")]


@pytest.mark.parametrize(("text", "cause"), [(r"\def\a{\a\a} $\a = 1$", "macro"), (r"\input{paper}", "itself")])
def test_a_loop_is_refused(findings, text, cause):
    with pytest.raises(ValueError, match=cause):
        findings(text)


def test_no_file_outside_the_folder_is_read(tmp_path):
    (tmp_path / "outside.tex").write_text(r"\[ (a + 1)^2 = a^2 + 2a + 1 \]")
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper" / "main.tex").write_text(r"\input{../outside}")
    assert [x.verdict for x in audit(tmp_path / "paper" / "main.tex")] == ["skipped"]
