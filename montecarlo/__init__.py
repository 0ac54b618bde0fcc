"""Estimate losses by simulation. This package sees descriptions of models and tasks, never a formula."""

from montecarlo.simulation import compare, sample, simulate

__all__ = ["compare", "sample", "simulate"]
