"""This package reasons exactly about formulas. Every answer is certain; what is not certain is left undecided."""
