"""This package finds the best values of a model's free symbols."""
