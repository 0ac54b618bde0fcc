"""Estimate losses by simulation. This package sees descriptions of models and tasks, never a formula."""

from montecarlo.simulation import compare, sample, simulate
from montecarlo.sweeps import sweep
from montecarlo.tuning import risk_curve, tune

__all__ = ["compare", "risk_curve", "sample", "simulate", "sweep", "tune"]
