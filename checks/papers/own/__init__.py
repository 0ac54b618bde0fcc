"""These claims are what this project adds to the papers."""

from checks.budget import Share
from checks.claim import Paper
from checks.papers.own import best_heads, expansions, learning, second_order, sparse

PAPER = Paper(
    "This project's own results",
    [*best_heads.CLAIMS, *learning.CLAIMS, *expansions.CLAIMS, *second_order.CLAIMS, *sparse.CLAIMS],
    share=Share(1.5e-4, 60),
)
