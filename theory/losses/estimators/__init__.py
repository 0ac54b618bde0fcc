"""This package gives the closed forms of the classical estimators."""
