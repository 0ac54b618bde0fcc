"""This package audits a manuscript.

`source` finds its words and formulas, and `statements` cuts them into sentences. `declarations` and `prose` fill in
the `notation`, in which `reading` reads each side. `weighing` judges one step, and `audit` walks through them all.
"""
