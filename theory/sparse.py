"""These describe the sparse regression of Chen et al. `exact_loss`, `optimize` and `simulate` take them."""

from theory.losses.estimators.ridge import ridge_limit
from theory.losses.estimators.transformer import construction
from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.sparse import SparseTask

__all__ = ["OLS", "GradientDescent", "Lasso", "Ridge", "SparseTask", "construction", "ridge_limit"]
