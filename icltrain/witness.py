"""A checkpoint cannot hold code, so it holds what the code computed: outputs and a gradient on a few prompts.

Whatever changes them is then noticed, be it `forward`, a plain attribute, a hook or a dropout's rate.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from icltrain.devices import random_from, running
from icltrain.network import backward, first_tensor, predicted
from icltrain.prompts import Batch


def witness(network: nn.Module, weights: dict[str, Any], prompts: list[Any]) -> dict[str, Any]:
    """Record what the network computes in training, with these weights. It gets its own back afterwards."""
    like, own = first_tensor(network), copy.deepcopy(network.state_dict())
    batches = [Batch(*(part.to(like) for part in batch)) for batch in prompts]
    gradients = {x: x.grad for x in network.parameters()}
    try:
        network.load_state_dict(weights)
        with running(network, like.device, training=True), random_from(0, like.device):
            outputs = torch.cat([predicted(network, *batch[:3]).detach() for batch in batches])
            backward(network, batches)
        norms = torch.stack([x.grad.norm() for x in network.parameters() if x.grad is not None])
    finally:
        network.load_state_dict(own)
        for parameter, gradient in gradients.items():
            parameter.grad = gradient
    return {"prompts": list(map(tuple, prompts)), "outputs": outputs, "gradient": norms}


def agree(found: Tensor, saved: Tensor, digits: float) -> bool:
    """Tell whether two tensors agree in this share of their type's digits. Another machine rounds differently."""
    tolerance = torch.finfo(saved.dtype).eps ** digits
    found, saved = (x.cpu().nan_to_num(0.0, 0.0, 0.0).double() for x in (found, saved))
    return found.shape == saved.shape and bool(torch.dist(found, saved) <= tolerance * saved.norm())
