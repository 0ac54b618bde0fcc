"""This package writes formulas as a person would write them, and results that behave like SymPy's own objects."""
