"""Audit a manuscript: `source` finds its formulas, `notation` learns its names, and `audit` judges each step."""
