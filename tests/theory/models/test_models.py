import math
import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from tests.support import COVARIANCE, GENERAL_HEADS, GENERAL_TASK
from theory import Attention, Head, Task, expand, single_head, two_head
from theory.models import grid
from theory.sparse import GradientDescent, Ridge, SparseTask
from theory.symbols import D, c, d, v

NOT_NUMBERS = st.sampled_from(
    [math.nan, math.inf, -math.inf, "3", 1j, True, sp.oo, sp.I, {}, 10**400, np.float32("nan")]
)


def test_floats_become_simple_fractions():
    assert Head(1 / 3, 3) == Head(sp.Rational(1, 3), np.int8(3))
    assert expand(Attention([Head(1 / 3, 3)]), Task(5, D)).limit == 0
    assert Task(np.int64(5), 1e3) == Task(5, 1000)


@pytest.mark.parametrize(
    "thing", [two_head(c, v), Attention(GENERAL_HEADS), GENERAL_TASK, SparseTask(4, 2, 8), Ridge(0.1)]
)
def test_descriptions_pickle_and_hash_by_value(thing):
    copy = pickle.loads(pickle.dumps(thing))
    assert copy == thing
    assert hash(copy) == hash(thing)


def test_subs_matches_by_name_and_checks_the_result():
    assert two_head(c, v).subs({sp.Symbol("c"): 0.5}, v=3) == two_head(0.5, 3)
    assert Task(d, 10).subs(d=3, D=40) == Task(3, 40)
    with pytest.raises(ValueError, match="did you mean 'v'"):
        single_head(v).subs(V=3)
    with pytest.raises(ValueError, match="A must be"):
        single_head(v).subs(v=0)
    with pytest.raises(ValueError, match="two different symbols"):
        Head(sp.Symbol("v"), v)
    with pytest.raises(ValueError, match="exponent"):
        Head(2**v, 1).subs(v=10**50)


@given(
    NOT_NUMBERS,
    st.sampled_from(["d", "D", "noise_std", "prior_mean", "prior_scale", "covariance", "local_std"]),
)
def test_a_bad_task_value_is_refused_by_name(bad, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        Task(**{"d": 2, "D": 3, name: bad})


@given(NOT_NUMBERS, st.sampled_from(["A", "v", "b", "u"]))
def test_a_bad_head_value_is_refused_by_name(bad, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        Head(**{"A": 1, "v": 1, name: bad})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Task(0, 3), "d must be a whole number, 1 or more"),
        (lambda: Task(2, 2.5), "D must be a whole number"),
        (lambda: Task(2, 3, noise_std=-1), "0 or more"),
        (lambda: single_head(3).whitened([[1, 1], [1, 1]]), "singular"),
        (lambda: Task(2, 3, covariance=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: Task(2, 3, covariance=COVARIANCE), "d must be 3"),
        (lambda: Head([[1, 2]], 1), "square"),
        (lambda: Head(np.eye(2), 1, u=[1, 2, 3]), "one size"),
        (lambda: Attention([]), "heads must"),
        (lambda: Attention([Head(1, 1)], activation="relu"), "activation"),
        (lambda: SparseTask(4, 5, 8), "s must be at most"),
        (lambda: SparseTask(3, 1, 8, covariance=COVARIANCE), "diagonal"),
        (lambda: GradientDescent(0.1, -1), "steps"),
        (lambda: single_head(3).predict(np.ones((4, 2)), np.ones(3), np.ones(2)), "shapes"),
    ],
)
def test_refusals_name_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_whitened_heads_predict_what_plain_ones_do_on_whitened_features():
    x, y, query = (np.random.default_rng(0).normal(size=shape) for shape in ((4, 6, 3), (4, 6), (4, 3)))
    eigenvalues, basis = np.linalg.eigh(COVARIANCE)
    root, model = basis / np.sqrt(eigenvalues) @ basis.T, Attention(GENERAL_HEADS)
    assert model.whitened(COVARIANCE).predict(x, y, query) == pytest.approx(model.predict(x @ root, y, query @ root))


def test_isotropic_gives_the_nearest_model_and_what_was_dropped():
    model, residual = Attention([Head([[3, 4], [0, 3]], 2)]).isotropic()
    assert model == Attention([Head(3, 2)])
    assert residual == pytest.approx(4 / math.sqrt(34))


def test_grids_take_values_lists_and_ranges_and_refuse_too_many():
    points = grid.points({d: 5, "v": {"start": 2, "stop": 3, "count": 3}}, 10)
    assert [(p["d"], p["v"]) for p in points] == [(5, 2), (5, sp.Rational(5, 2)), (5, 3)]
    with pytest.raises(ValueError, match="up to 10 points"):
        grid.points({"a": range(4), "b": range(4)}, 10)
    with pytest.raises(ValueError, match="1 to 10 values"):
        grid.points({"a": range(10**18)}, 10)
