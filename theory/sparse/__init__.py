"""Sparse regression, as in Chen et al. `exact_loss`, `optimize` and `simulate` take these descriptions."""

from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.sparse import SparseTask
from theory.sparse.risks import ridge_limit
from theory.sparse.transformer import construction

__all__ = ["OLS", "GradientDescent", "Lasso", "Ridge", "SparseTask", "construction", "ridge_limit"]
