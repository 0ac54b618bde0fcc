"""Verdicts on the papers' claims (`pytest checks/`), and on your own."""

from checks.claim import Claim
from checks.claim_file import load
from checks.interface import beats, holds, optimal, verify
from checks.manuscript.audit import Finding, audit
from checks.verdicts import Evidence, Outcome

__all__ = ["Claim", "Evidence", "Finding", "Outcome", "audit", "beats", "holds", "load", "optimal", "verify"]
