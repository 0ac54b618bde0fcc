"""Every model, task and option in TOML, and what a grid's names reach."""

from collections.abc import Sequence
from dataclasses import dataclass

import pytest
import sympy as sp

from checks import load
from theory import (
    OLS,
    Attention,
    Bayes,
    GradientDescent,
    Head,
    Layer,
    LinearStack,
    Mixture,
    Predictor,
    Ridge,
    SparseTask,
    Task,
    single_head,
)
from theory.inputs import descriptions, documents
from theory.inputs.setting import read_setting
from theory.models.grid import placed
from theory.symbols import D, d

s, n = sp.symbols("s n", real=True)
HEAD, RIDGE = "model.heads = [{ A = 0.5, v = 2 }]\n", 'model = { estimator = "ridge", penalty = 1 }\n'
TWO_NOISES = "[task]\nd = 2\nD = 9\ntasks = [{ noise_std = 1 }, { noise_std = 2 }]\n"


@pytest.fixture
def path(tmp_path):
    def written(text):
        (tmp_path / "f.toml").write_text(text)
        return tmp_path / "f.toml"

    return written


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("layers = [{ A = 0.5, B = 0.1 }, { A = '1/3' }]", LinearStack([Layer(0.5, 0.1), Layer(1 / 3)])),
        ("type = 'LinearStack'\n[[model.layers]]\nA = [[1, 2], [3, 4]]", LinearStack([Layer([[1, 2], [3, 4]])])),
        (
            "heads = [{ A = 1, v = 2 }]\nactivation = 'LINEAR'\nattend_to_self = 'false'\nwhitened = 'False'",
            Attention([Head(1, 2)], activation="linear", attend_to_self=False),
        ),
        ("estimator = 'Least squares'", OLS()),
        ("kind = 'gradient-descent'\nstep = 1\nsteps = 2", GradientDescent(1, 2)),
        ("estimator = 'bayes'\ntask = { noise_std = 1 }", Bayes(Task(d, D, noise_std=1))),
    ],
)
def test_models(path, text, model):
    assert documents.read(path("[model]\n" + text)).model == model


@pytest.mark.parametrize(
    ("text", "task"),
    [
        (RIDGE, Task(d, D)),
        (RIDGE + "task.n = 20", Task(d, n)),
        (RIDGE + "task.n = '2*d'", Task(d, 2 * d)),
        (RIDGE + "grid.n = [5, 9]", Task(d, n)),
        (RIDGE + "task.noise_std = 's'\ngrid = { n = 9, s = 1 }", Task(d, n, noise_std=s)),
        (RIDGE + "task.tasks = [{ n = 2 }, { n = 3 }]", Mixture([Task(d, 2), Task(d, 3)])),
        (RIDGE + "task.n = 20\ngrid.s = 2", SparseTask(d, s, 20)),
        (RIDGE + "task.kind = 'sparse'", SparseTask(d, s, n)),
        ("model = { estimator = 'ridge', penalty = 's/n' }\ngrid = { s = 2, n = 9 }", SparseTask(d, s, n)),
        ("model.heads = [{ A = 's/n', v = 1 }]\ngrid = { s = 2, n = 9 }", Task(d, D)),
        (RIDGE + "grid = { d = 4, s = 1, n = 3 }", SparseTask(d, s, n)),
        ("model = { estimator = 'descent', step = 's', steps = 1 }\ngrid.s = 2", SparseTask(d, s, n)),
        ("model = { estimator = 'ridge', penalty = 's' }\ngrid = { s = 2, D = 9 }", Task(d, D)),
        (RIDGE + "grid.D = [5, 9]", Task(d, D)),
        (RIDGE + "task.kind = 'dense'", Task(d, D)),
        (RIDGE + "task.features = 'uniform'", Task(d, D, features="uniform")),
        (RIDGE + "rival.heads = [{ A = 1, v = 1 }]", Task(d, D)),
        (RIDGE + "task.query_covariance = [[1, 0], [0, 0]]", Task(2, D, query_covariance=[[1, 0], [0, 0]])),
        (HEAD, Task(d, D)),
        (HEAD + "task.type = 'SparseTask'", SparseTask(d, s, n)),
        (HEAD + "grid = { s = 2, n = 8 }", SparseTask(d, s, n)),
        (HEAD + "task.noise_std = 's'\ngrid.s = 1", Task(d, D, noise_std=s)),
        (HEAD + "grid.n = 1\nclaims = [{ model.heads = [{ A = 'n', v = 1 }] }]", Task(d, D)),
        (HEAD + "rival = { estimator = 'bayes', task.prior_mean = [1, 0, 0] }", Task(3, D)),
        (
            RIDGE + "[task]\nweights = 'sign'\n[[task.tasks]]\ns = 1\nweight = 3\n[[task.tasks]]\nd = 4\nweight = 1",
            Mixture([SparseTask(4, 1, n, weights="sign"), SparseTask(4, s, n, weights="sign")], [3, 1]),
        ),
        (
            RIDGE + "[task]\nD = 9\nweights = [1, 2]\ntasks = [{ D = 3 }, { noise_std = 1, tasks = [{}, { D = 4 }] }]",
            Mixture([Task(d, 3), Mixture([Task(d, 9, noise_std=1), Task(d, 4, noise_std=1)])], [1, 2]),
        ),
    ],
)
def test_tasks(path, text, task):
    assert documents.read(path(text)).task == task


def test_flags_can_settle_the_kind_of_task_unless_they_serve_other_flags(path):
    assert read_setting(path(RIDGE), None, {"D": "7"}) == (Ridge(1), Task(5, 7))
    assert read_setting(path(HEAD), None, {"s": "2", "n": "7"})[1] == SparseTask(5, 2, 7)
    assert read_setting(path(HEAD), None, {"n": "7", "D": "2*n"})[1] == Task(5, 14)


def test_whitening_on_a_mixture_and_on_a_sparse_task(path):
    for task in ("tasks = [{ D = 3 }, {}]", "s = 1"):
        found = documents.read(path(f"{HEAD}model.whitened = true\n[task]\ncovariance = [[1, 0], [0, 2]]\n{task}"))
        assert found.model == Attention([Head([[0.5, 0], [0, 0.25]], 2)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RIDGE + "task = { s = 2, D = 9 }", "is a SparseTask, which takes no D"),
        (RIDGE + "task = { n = 2, D = 9 }", "as D and as n"),
        (RIDGE + "task.weights = 'sign'", "is a Task, which takes no weights; a task is sparse if it has s"),
        (RIDGE + "task.tasks = [{ s = 2 }, { local_std = 1 }]", "task 2 of .* takes no local_std"),
        (RIDGE + "task = { kind = 'sparse', features = 'uniform' }", "takes no features"),
        (RIDGE + "grid.a = 1/2", "as in a = '1/2'"),
        pytest.param("a" + ".a" * 20_000 + " = 1", "up to 32 dotted parts", id="long key"),
        pytest.param("[a" + " . 'a.b'" * 20_000 + "]", "up to 32 dotted parts", id="long header"),
        (RIDGE + "task = { kind = 'sparse', type = 'dense' }", "unknown key in .*type"),
        (RIDGE + "task.kind = 'custom'", "must be one of 'dense', 'sparse', 'mixture'"),
        (RIDGE + "task.kind = 'mixture'", "needs a list such as tasks"),
        (RIDGE + "task.tasks = [{}, { noise = 1 }]", r"task 2 of \[task\].*did you mean 'noise_std'"),
        (RIDGE + "task.tasks = [{}, { weight = 1 }]", "a weight in each"),
        (RIDGE + "task = { tasks = [{}, {}], weights = [1] }", "weights must be a list of 2"),
        (RIDGE + "task.tasks = [{ d = 2 }, { d = 3 }]", "one d"),
        (HEAD + "model.layers = [{ A = 1 }]", "either an estimator, or one list"),
        (HEAD + "model.whitened = true\ntask.tasks = [{ covariance = 2 }, {}]", "one covariance"),
        ("model.layer = [{ A = 1 }]", "did you mean 'layers'"),
        ("model.layers = [{ B = 1 }]", r"in \[model\]: layer 1 needs the key A"),
        ("model.estimator = 'math.sqrt'", "must be one of"),
        ("model.estimator = 'bayes'\ntask.s = 2", r"in \[model\]: Bayes needs a Gaussian prior"),
    ],
)
def test_bad_files_name_the_cause(path, text, cause):
    with pytest.raises(ValueError, match=cause):
        documents.read(path(text))


def test_a_field_reaches_the_parts_of_a_mixture():
    task = Mixture([Task(2, 5), Mixture([Task(2, 6, noise_std=s), Task(2, 7)])], [s, 1])
    wanted = Mixture([Task(3, 9), Mixture([Task(3, 9, noise_std=2), Task(3, 9)])], [2, 1])
    assert placed({"d": 3, "D": 9, "s": sp.S(2)}, [single_head(3), task])[1] == task.subs(d=3, D=9, s=2) == wanted


def test_bayes_follows_the_files_task_unless_it_has_its_own(path):
    flags = {"noise_std": "3", "D": "4", "features": "uniform"}
    changed = Mixture([Task(2, 4, noise_std=3, features="uniform")] * 2)
    assert read_setting(path("model.estimator = 'bayes'\n" + TWO_NOISES), None, flags) == (Bayes(changed), changed)
    own = "model = { estimator = 'bayes', task.noise_std = 1 }\ntask = { d = 2, D = 9, noise_std = 1 }"
    assert read_setting(path(own), None, flags) == (Bayes(Task(2, 9, noise_std=1)), changed.tasks[0])


def test_one_claims_symbol_is_not_anothers_size(path):
    claim = "[[claims]]\nkind = 'limit'\nformula = '0'\n"
    text = f"{HEAD}grid = {{ d = 2, n = 3 }}\n{claim}{claim}model.heads = [{{ A = '1/n', v = 'n' }}]"
    assert [claim.judge().verdict for claim in load(path(text))] == ["confirmed"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "length", ["task = { d = 3, n = 10, noise_std = 1 }", "task.noise_std = 1\ngrid = { d = 3, n = 10 }"]
)
def test_least_squares_with_n_examples_includes_the_label_noise(path, length):
    claims = [load(path(f"model = 'ols'\nkind = 'Exact'\nformula = '{x} + 3/(n - 4)'\n{length}"))[0] for x in (1, 0)]
    assert [claim.judge().verdict for claim in claims] == ["confirmed", "refuted"]


def test_a_new_predictor_needs_only_its_name(path, monkeypatch):
    @dataclass(frozen=True)
    class Written(Predictor):
        output: str | sp.Expr
        letters: Sequence[sp.MatrixSymbol] = ()

    monkeypatch.setitem(descriptions.PREDICTORS, "written", Written)
    found = documents.read(path("matrices = ['A']\nmodel.output = '\\sum_i x_i'")).model
    assert found == Written(r"\sum_i x_i", (sp.MatrixSymbol("A", d, d),))


def test_a_commands_setting_takes_the_one_matrix_of_the_grid_and_its_size(path):
    file = path("matrices = ['A']\nmodel.heads = [{ A = 'A', v = 1 }]\ngrid.A = [[1, 2], [0, 1]]")
    assert read_setting(file, None, {"D": "7"}) == (Attention([Head([[1, 2], [0, 1]], 1)]), Task(2, 7))
