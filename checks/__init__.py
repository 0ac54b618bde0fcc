"""Judge the papers' claims (`pytest checks/`), and your own."""

from checks.claim import Claim
from checks.claim_file import load
from checks.interface import beats, holds, optimal, verify
from checks.manuscript.audit import audit
from checks.manuscript.weighing import Finding
from checks.verdicts import Evidence, Outcome

__all__ = ["Claim", "Evidence", "Finding", "Outcome", "audit", "beats", "holds", "load", "optimal", "verify"]
