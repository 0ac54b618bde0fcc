"""Reference values from an independent implementation, and models that several tests use."""

import json
from pathlib import Path

from theory import Attention, Head, Task

ROOT = Path(__file__).parent.parent
REFERENCE = json.loads((ROOT / "tests" / "reference.json").read_text())

COVARIANCE = [[1.5, 0.4, 0.0], [0.4, 0.8, -0.2], [0.0, -0.2, 0.6]]
TWISTED = [[0.2, 0.15, 0.0], [-0.1, 0.25, 0.05], [0.08, 0.0, 0.1]]
GENERAL_HEADS = [Head(TWISTED, 2, b=[0.1, 0, -0.2], u=[0.3, -0.1, 0.2]), Head(-0.3, -0.7)]
GENERAL_TASK = Task(3, 7, noise_std=0.3, prior_mean=[0.5, -0.2, 0.1], prior_scale=0.8, covariance=COVARIANCE)


def described(case):
    heads = [Head(*head) if isinstance(head, list) else Head(**head) for head in case["heads"]]
    return Attention(heads), Task(**case["task"])
