"""Verdicts on the papers' claims (`pytest checks/`), and on your own."""

from checks.claim import Claim
from checks.claim_file import load
from checks.interface import beats, optimal, verify
from checks.verdicts import Evidence, Outcome

__all__ = ["Claim", "Evidence", "Outcome", "beats", "load", "optimal", "verify"]
