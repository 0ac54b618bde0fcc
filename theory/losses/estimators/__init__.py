"""The closed forms of the classical estimators."""
