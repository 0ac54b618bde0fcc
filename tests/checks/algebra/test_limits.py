import pytest
import sympy as sp

from checks import verify
from checks.budget import Trial
from checks.judge import judge
from checks.kinds.formula import Formula
from tests.checks.support import K, a, linear
from theory import Task, single_head
from theory.symbols import D, d, v


def at_point(formula, point):
    """Return the verdict at one point, whatever holds off it."""
    claim = Formula(formula, single_head(v), Task(d, D), dict(zip("dv", point, strict=True)))
    return next(judge(claim, Trial(0))).verdict


@pytest.mark.parametrize(
    ("formula", "point", "verdict"),
    [
        ("1 + K/D", (200, 1.5), "refuted"),
        ("1e-200 + K/D", (2000, 1.5), "refuted"),
        ("(K + 1000)/D", (100, 2), "refuted"),
        ("(K + 1e-100)/D", (10**6, 2), "refuted"),
        ("K/D", (10**7, 300), "confirmed"),
        ("K/D + 1e300/D^1.001", (3, 4), "confirmed"),
        ("K/D + 1e-300/D^0.999", (3, 4), "refuted"),
        ("(-1)^D*K/D", (2, 4), "refuted"),
        ("K/D + (-1)^D/D^2", (2, 4), "confirmed"),
        ("K/D + (1 + (-1)^D)/D", (2, 4), "refuted"),
        ("K/D + (-1/2)^D", (2, 4), "confirmed"),
        ("K*D^2*log(1 + 1/D^3)", (2, 4), "confirmed"),
        ("K*(exp(1/D) - 1)", (3, 4), "confirmed"),
        ("K*(sqrt(D^2 + 2) - D)", (3, 4), "confirmed"),
        ("K*(sqrt(D^2 + 2*D) - D - 1)", (3, 4), "refuted"),
        ("K/D + 1/(D*log(D))", (2, 4), "confirmed"),
        ("K/D + 1/(D*log(log(D)))", (2, 4), "confirmed"),
        ("K/D + 1e-50*log(log(D))/D", (2, 4), "refuted"),
        ("K/D * D/(D + 1e200)", (2, 4), "confirmed"),
        ("K/D + D/(D + 1e200)", (2, 4), "refuted"),
        ("K/D + 1e-100*exp(D/1000)", (2, 4), "refuted"),
        ("K/D * (1 + 1/D)^D / exp(1)", (2, 4), "confirmed"),
        ("K/D + abs(D - 1e100)/D^3", (2, 4), "confirmed"),
        ("K/D + sqrt(1e100 - D)/D^3", (2, 4), "refuted"),
        ("K/D + (log(4) - 2*log(2))*D", (2, 4), "confirmed"),
        ("K/D + D^(-v/2)", (2, 2), "refuted"),
        ("K/D + D^(-v/2)", (2, 4), "confirmed"),
    ],
)
def test_exact_limits_at_exact_points(formula, point, verdict):
    assert at_point(formula.replace("K", K), point) == verdict


@pytest.mark.parametrize(
    ("extra", "verdict"),
    [
        (sp.sin(D) / D**2, "inconclusive"),
        (sp.sin(D) / D, "inconclusive"),
        (sp.cos(sp.pi * D) / D, "refuted"),
        (sp.floor(D / 3) / D**3, "inconclusive"),
        (sp.Piecewise((0, sp.Lt(D, 10**200)), (1, True)), "refuted"),
        (sp.Min(1, 1 / D**2), "confirmed"),
        (1 / sp.gamma(D), "confirmed"),
    ],
)
def test_waves_and_cases(extra, verdict):
    right = (v**2 - 1) * (1 - 2 / v**2) ** (-d / 2 - 1) / D
    assert at_point(right + extra, (2, 4)) == verdict


def test_a_power_of_a_symbol_fades_only_where_that_is_small():
    claim = "(a-1)^2 + a^D", linear(a), Task(d, D), {a: 0.5, d: 2}
    outcome = verify(*claim, kind="limit")
    assert (outcome.verdict, outcome.evidence[0].verdict) == ("inconclusive", "confirmed")
    assert "a=1.55" in outcome.warnings[0]
    assert verify(*claim, kind="limit", where=(a > 0) & (a < 1))
