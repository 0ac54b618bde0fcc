import json

import pytest

from checks import load, verify
from iclverify.main import main
from tests.checks.support import LINEAR_LOSS
from tests.support import ROOT
from theory import OLS, Task
from theory.models.errors import BadInput
from theory.symbols import D, d

PAPER = (ROOT / "examples" / "paper.toml").read_text()


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "paper.toml").write_text(text)
        return str(tmp_path / "paper.toml")

    return save


@pytest.mark.slow
def test_a_file_of_claims_as_a_table_a_list_and_markup(saved, capsys):
    path = saved(PAPER.replace("one linear head", "100% of <b>one</b> head_"))
    assert main(["verify", path, "--json"]) == 0
    records = json.loads(capsys.readouterr().out)
    assert [(x["id"], x["verdict"], x["proved"]) for x in records] == [
        ("loss", "confirmed", True),
        ("best-step", "confirmed", True),
        ("floor", "confirmed", True),
        ("proportional", "refuted", False),
    ]
    miss = records[3]["evidence"][0]
    assert [miss[key] for key in ("quantity", "route", "claimed", "found")] == ["the limit", "algebra", 0.25, 0.5]
    assert miss["point"] == {"a": 0.5, "alpha": 1}
    for flags, title in (
        ([], "100% of <b>"),
        (["--format", "latex"], r"100\% of"),
        (["--format", "markdown"], r"\<b\>"),
    ):
        assert main(["verify", path, *flags]) == 0
        printed = capsys.readouterr().out
        assert title in printed
        assert "4 claims: 3 confirmed (3 proved), 1 refuted, 0 inconclusive" in printed


def test_the_status_says_whether_each_verdict_is_the_expected_one(saved):
    assert main(["verify", saved(PAPER.replace('expected = "refuted"', ""))]) == 1
    assert main(["verify", saved(PAPER.replace('"(a - 1)^2"', '"(a - 1)^2 + a^2/alpha"'))]) == 1
    open_question = "formula = '0.32 + 1/D'\n[model]\nheads = [{ A = 0.25, v = 4, b = [0.1, 0] }]"
    assert main(["verify", saved(open_question)]) == 3
    assert main(["verify", saved(f"expected = 'inconclusive'\n{open_question}")]) == 0


def test_a_claim_takes_what_it_needs_of_the_files_grid(saved):
    own_model = "[[claims]]\nformula = 'sigma^2 + 1'\nkind = 'exact'\nmodel = { heads = [{ A = 0, v = 0 }] }\n"
    best = "[[claims]]\nat = { a = 1 }\n"
    assert [claim.judge().verdict for claim in load(saved(PAPER + own_model + best))[4:]] == ["confirmed"] * 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('id = "floor"', 'id = "loss"', "two claims have the id 'loss'"),
        ('kind = "lower"', 'kind = "lowr"', "in claim 'floor': kind must be"),
        ('source = "Lemma 2"', 'sourc = "Lemma 2"', "did you mean 'source'"),
        ('expected = "refuted"', 'expected = "false"', "expected must be one of"),
        ('growing = "d"', "", "growing='d'"),
        ("exact = true", "exact = true\nrtol = 0.1", "takes no rtol"),
        ("a = [0.5, 1]\n", "a = [0.5, 1]\nsigmaa = 1\n", "did you mean 'sigma'"),
        ("[paper]", "formula = '1'\n[paper]", "unknown key"),
        ('"sigma^2 + (d + 1)/(D + d + 1)"', r'"\frac{1}{D}"', "backslash"),
        ('"sigma^2 + (d + 1)/(D + d + 1)"', r'"\sigma^2"', "single quotes"),
    ],
)
def test_a_bad_claim_is_refused_before_any_is_judged(saved, old, new, message):
    assert old in PAPER
    with pytest.raises(ValueError, match=message):
        load(saved(PAPER.replace(old, new)))


def test_a_file_declares_its_matrices(tmp_path):
    lines = [
        "kind = 'exact'",
        f"formula = '{LINEAR_LOSS}'",
        "grid = { D = 7 }",
        "[matrices]",
        "A = 'matrix'",
        "[model]",
    ]
    (tmp_path / "a.toml").write_text("\n".join([*lines, "heads = [{ A = 'A', v = 1 }]", "activation = 'linear'"]))
    assert load(tmp_path / "a.toml")[0].judge().proved


@pytest.mark.parametrize(("word", "verdict"), [("true", "confirmed"), ("'true'", "confirmed"), ("'False'", "refuted")])
def test_a_truth_value_may_be_in_quotes(saved, word, verdict):
    risk = f"formula = '1/2'\nexcess = {word}\nkind = 'exact'\nmodel = 'ols'\ntask = {{ d = 3, D = 10, noise_std = 1 }}"
    assert load(saved(risk))[0].judge().verdict == verdict
    (best,) = load(
        saved(
            f"at = {{ a = 1 }}\nstationary = {word}\nmodel = {{ heads = [{{ A = 'a', v = 1 }}] }}\ngrid = {{ d = 2 }}"
        )
    )
    assert ("stationary" in best.statement) == (verdict == "confirmed")


def verdicts(path):
    return [claim.judge().verdict for claim in load(path)]


@pytest.mark.slow
def test_the_example_of_lemmas_is_reported_like_any_claims(tmp_path):
    assert main(["report", str(ROOT / "examples" / "lemmas.toml"), "-o", str(tmp_path)]) == 0
    assert "3 claims: 2 confirmed (2 proved), 1 refuted" in (tmp_path / "index.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("statement", "rest", "verdict"),
    [
        (r"\mathbb{E}[z^2] = s^2 + 4", "symbols.z = { covariance = 's^2', mean = 2 }", "confirmed"),
        (r"\mathbb{E}[z^2] = s^2", "symbols.z = { covariance = 's^2', mean = 2 }", "refuted"),
        (
            r"\mathbb{E}[Z^\top Z] = n H",
            "matrices = ['H']\nsymbols.Z = { shape = 'n×d', covariance = 'H' }",
            "confirmed",
        ),
        (r"\mathbb{E}[x^\top x] = 1", "symbols.x = { shape = 'd', covariance = 'I/d' }", "confirmed"),
        (r"\mathbb{E}[x^\top x] = 3", "symbols.x = { shape = 2, covariance = [[1, 0], [0, 2]] }", "confirmed"),
        (r"\mathbb{E}[y^2] = 3", "symbols = { z.covariance = 1, y = { covariance = 2, mean = 'z' } }", "confirmed"),
        (r"\mathrm{tr}(A B) = \mathrm{tr}(B A)", "symbols = { A = ['n', 'd'], B = 'd x n' }", "confirmed"),
        ("A = A^T", "symbols.A = 'matrix'", "refuted"),
        ("a^2 >= a", "", "refuted"),
        ("a^2 >= a", "where = 'a > 1'\ngrid.a = [2, 3]", "confirmed"),
        (r"k/(k + 1) \to 1", "growing = 'k'", "confirmed"),
    ],
)
def test_a_claim_without_a_model(saved, statement, rest, verdict):
    assert verdicts(saved(f"kind = 'holds'\nstatement = '{statement}'\n{rest}")) == [verdict]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("symbols.x = { shape = 'd', covariance = 'H' }", "x: its law uses H, so declare that first"),
        ("symbols = { y = { covariance = 1, mean = 'z' }, z.covariance = 1 }", "uses z, so declare that first"),
        ("symbols.x = { shape = 'd' }", "needs a covariance"),
        ("symbols.x = { shape = 'd', cov = 1 }", "cov"),
        ("symbols.A = [1, 2, 3]", "one size or two"),
        ("symbols = ['A']", "must be a table"),
        ("matrices = ['A']\nsymbols.A = 'd'", "declared twice"),
        ("model = 'ols'", "takes no model"),
        ("formula = '1'", "takes no formula"),
        ("preamble = 1", "preamble must be text"),
        ("grid.b = 1", "symbol in the grid"),
    ],
)
def test_a_bad_claim_without_a_model_is_refused(saved, rest, message):
    with pytest.raises(BadInput, match=message):
        load(saved(f"kind = 'holds'\nstatement = 'a = a'\n{rest}"))


def test_each_claim_inherits_only_the_keys_and_values_that_it_can_use(saved):
    path = saved(r"""
        model = "ols"
        task = { noise_std = 1 }
        grid = { d = 3, D = 10, k = 2 }
        preamble = '\newcommand{\spare}{(D - d - 1)}'
        symbols.z = { covariance = "k" }
        claims = [
            { formula = '1 + \frac{d}{\spare}', kind = "exact", where = "D > d + 1" },
            { rival = { estimator = "descent", step = 0, steps = 1 } },
            { kind = "holds", statement = '\mathbb{E}[z^2] + \spare = k + D - d - 1' },
        ]""")
    assert verdicts(path) == ["confirmed"] * 3


def test_symbols_imply_the_kind(saved):
    assert verdicts(saved("statement = 'tr(A) = tr(A^T)'\nsymbols.A = 'matrix'")) == ["confirmed"]


def test_verify_takes_a_preamble():
    macros, task = r"\def\spare{(D - d - 1)}", Task(d, D, noise_std=1)
    assert verify(r"1 + \frac{d}{\spare}", OLS(), task, {d: 3, D: 10}, kind="exact", preamble=macros)
