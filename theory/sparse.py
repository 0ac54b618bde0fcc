"""Sparse regression, as in Chen et al. `exact_loss`, `optimize` and `simulate` take these descriptions."""

from theory.losses.estimators.risks import ridge_limit
from theory.losses.estimators.transformer import construction
from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.sparse import SparseTask

__all__ = ["OLS", "GradientDescent", "Lasso", "Ridge", "SparseTask", "construction", "ridge_limit"]
