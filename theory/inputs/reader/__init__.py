"""The one reader of formulas. Plain text and LaTeX are cut into the same tokens, which one parser turns into SymPy."""
