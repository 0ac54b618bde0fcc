"""Verdicts on the papers' claims (`pytest checks/`), and on your own."""

from checks.comparison import beats
from checks.verification import verify

__all__ = ["beats", "verify"]
