"""Cui et al. derive the loss of softmax attention with one head and with two."""

from checks.budget import Share
from checks.claim import Paper
from checks.papers.cui import correlated, first_order, local, noisy, one_head, prior, trends, two_heads
from theory.published import CUI

PAPER = Paper(
    CUI,
    [
        claim
        for part in (one_head, first_order, trends, two_heads, prior, noisy, correlated, local)
        for claim in part.CLAIMS
    ],
    authors="Cui et al.",
    version="We read arXiv 2401.17426, as machine-read text. We did not read the later version "
    "(AISTATS 2025, PMLR 258, with a new title), which may mend what is refuted here.",
    share=Share(2.5e-4, 80),
)
