"""Train real transformers on the prompts of a Task or a SparseTask. Needs the `training` extra."""

from icltrain.checkpoints import load
from icltrain.softmax import SoftmaxLayer
from icltrain.stacks import Decoder, LinearEncoder
from icltrain.training import Loss, evaluate, train

__all__ = ["Decoder", "LinearEncoder", "Loss", "SoftmaxLayer", "evaluate", "load", "train"]
