"""This package gives the loss of a predictor on a task: exactly, or as a series in 1/D."""
