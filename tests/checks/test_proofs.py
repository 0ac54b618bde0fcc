import pytest
import sympy as sp

from checks import verify
from tests.checks.support import LINEAR_LOSS, A, b, linear
from theory import Attention, Head, Task, expand
from theory.symbols import D, d, v


def test_a_formula_in_traces_is_proved_for_every_size():
    outcome = verify(LINEAR_LOSS, linear(A), Task(d, D), {D: 10}, kind="exact")
    assert outcome.proved
    assert "every size" in outcome.scope
    labels = Attention([Head(A, v, b=b)])
    limit = "tr((v*A - I)'*(v*A - I))/d + v^2*(b'*b)*(1 + 2/d)"
    assert verify(limit, labels, Task(d, D), {v: 4}, kind="limit").proved


@pytest.mark.slow
def test_softmax_heads_in_determinants():
    model, task = Attention([Head(A, v)]), Task(d, D)
    derived = expand(model, task).expr
    assert verify(derived, model, task, {d: 2, v: 2}).proved
    assert verify(derived + sp.Trace(A) / D, model, task, {v: 2}).verdict == "refuted"


def test_a_proof_names_the_inverses_that_it_assumes():
    outcome = verify("tr((A - I)'*(A - I))/d + tr(A^-1)/D", linear(A), Task(d, D), kind="limit")
    assert outcome.proved
    assert outcome.scope.endswith("with A**(-1) defined")
