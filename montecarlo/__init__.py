"""Estimate losses by simulation. This package sees descriptions of models and tasks, never a formula."""

from montecarlo.averages import Average, average
from montecarlo.estimate import Estimate, RiskEstimate
from montecarlo.pretraining import pretrained
from montecarlo.sampling import Prompts, SparsePrompts, sample
from montecarlo.simulation import compare, simulate
from montecarlo.sweeps import sweep
from montecarlo.tuning import Tuned, risk_curve, tune

__all__ = [
    "Average",
    "Estimate",
    "Prompts",
    "RiskEstimate",
    "SparsePrompts",
    "Tuned",
    "average",
    "compare",
    "pretrained",
    "risk_curve",
    "sample",
    "simulate",
    "sweep",
    "tune",
]
