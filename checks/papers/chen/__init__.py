"""Chen et al. have a first layer that reweights the features, and later layers that descend."""

from checks.budget import Share
from checks.claim import Paper
from checks.papers.chen import comparisons, constructions, lemmas, theorems
from theory.published import CHEN

PAPER = Paper(
    CHEN,
    [*constructions.CLAIMS, *lemmas.CLAIMS, *theorems.CLAIMS, *comparisons.CLAIMS],
    authors="Chen et al.",
    version="We read the anonymous workshop version of arXiv 2408.04532. "
    "We have not read the later version, at NeurIPS 2024, which may differ.",
    share=Share(1.5e-4, 600),
)
