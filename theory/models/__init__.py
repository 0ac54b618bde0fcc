"""This package holds descriptions of predictors and tasks: all that the routes to the loss have in common."""

from theory.models.attention import Attention, Head, single_head, two_head
from theory.models.bayes import Bayes
from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.formula import Model
from theory.models.mixture import CustomTask, Mixture
from theory.models.nodes import Gaussian
from theory.models.predictor import Predictor
from theory.models.sparse import SparseTask
from theory.models.stack import Layer, LinearStack
from theory.models.task import AnyTask, Task
from theory.models.values import Unsupported
