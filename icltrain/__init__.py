"""Train real transformers, or any torch module, on the prompts of any task. Needs the `training` extra."""

from icltrain.evaluation import Loss, evaluate, predictor
from icltrain.resuming import load
from icltrain.softmax import SoftmaxLayer
from icltrain.stacks import Decoder, LinearEncoder
from icltrain.training import train

__all__ = ["Decoder", "LinearEncoder", "Loss", "SoftmaxLayer", "evaluate", "load", "predictor", "train"]
