"""This package holds matrices as sums of words, their traces, and their Gaussian averages."""
