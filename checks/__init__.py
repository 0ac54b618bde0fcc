"""Verdicts on the papers' claims (`pytest checks/`), and on your own."""

from checks.claim_file import load
from checks.interface import beats, optimal, verify

__all__ = ["beats", "load", "optimal", "verify"]
