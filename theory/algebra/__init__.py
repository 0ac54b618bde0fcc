"""Matrices as sums of words, their traces, and their Gaussian averages."""
