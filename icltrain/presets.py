"""The experiments by name, with their presets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from icltrain import chen, cui
from icltrain.lab import Job, Lab, Row, Settings

Shapes = tuple[tuple[int, int], ...]
Rows = Callable[[Lab, Job], Iterable[Row]]
PRESETS = ["quick", "laptop", "paper"]


@dataclass(frozen=True)
class Experiment:
    rows: Rows
    quick: Settings
    laptop: Settings
    paper: Settings
    baselines: Callable[[Settings], Iterable[Row]] | None = None  # rows that need no training
    fixed_shape: str = ""  # why it takes no other width or heads

    def where(self, **changes: Any) -> "Experiment":
        """With these settings in every preset."""
        return replace(self, **{name: replace(getattr(self, name), **changes) for name in PRESETS})

    def on_laptop(self, **changes: Any) -> "Experiment":
        return replace(self, laptop=replace(self.laptop, **changes))


def _shapes(width: int, *heads: int) -> Shapes:
    return tuple(product([width], heads))


_AT_6, _AT_64, _AT_256 = _shapes(6, 1, 2, 3, 6), _shapes(64, 1, 16), _shapes(256, 1, 16)
_WIDE = _shapes(128, 1, 8, 16, 64, 128) + _shapes(256, 1, 8, 16, 64, 128, 256)
_TABLE_1 = _AT_6 + _shapes(64, 1, 8, 16, 64) + _WIDE
_FIGURES_4_AND_7 = (*_shapes(64, 2, 4, 32), (8, 1), (16, 2), (32, 4), (256, 32))
_DEPTHS, _NOISE = (3, 4, 5, 6), (0.0, 0.1, 0.2, 0.4, 0.8)


def _cui(rows: Rows, quick: Shapes = _AT_64, paper: Shapes = _AT_256) -> Experiment:
    # The paper does not give D. At 30 its Table 1 is reproduced at width 64.
    laptop = Settings(quick, 6000, 30, prompts=20_000, seeds=3)
    return Experiment(rows, Settings(quick, 4000, 30), laptop, Settings(paper, 500_000, 30, 1e-4, False))


def _chen(rows: Rows, heads: tuple[int, ...], layers: tuple[int, ...] = _DEPTHS, n: int = 12) -> Experiment:
    """A laptop halves d, s and n. Four heads of width 64 then have 2d dimensions each, as the paper's eight do."""
    quick = Settings(
        _shapes(64, *sorted({heads[0], 8})), 4000, n, layers=(3,), noise=(0.1,), prompts=8192, d=16, sparsity=4
    )
    few = _shapes(64, *sorted({min(heads[0], 4), 4}))
    laptop = replace(quick, shapes=few, steps=40_000, examples=n // 2, layers=(4,), seeds=3, d=8, sparsity=2)
    paper = replace(
        quick, shapes=_shapes(256, *heads), steps=320_000, rate=1e-4, anneal=False, layers=layers, noise=_NOISE
    )
    return Experiment(rows, quick, laptop, paper)


def _construction() -> Experiment:
    usual = _chen(chen.construction, (8,), (4,)).where(recipes=("constructed", "fine-tuned"), noise=(0.1,))
    laptop = replace(usual.laptop, shapes=((64, 8),), steps=7500)
    paper = replace(usual.paper, shapes=((256, 16),), steps=60_000)
    reason = "needs d heads of d dimensions"
    return Experiment(usual.rows, replace(laptop, steps=4000, seeds=1), laptop, paper, fixed_shape=reason)


_RISK = replace(_chen(chen.risk, (1, 2, 4, 8)), baselines=chen.baselines)
_KEY_QUERY = Settings(_shapes(cui.d + 1, 1), 4000, 30, 1e-2, seeds=10)
_FIGURE_7 = ((8, 1), (16, 2), (32, 4), (64, 8))
_OTHER_WAYS = ("small weights", "paper's rate", "twice the heads", "thrice the steps")
_CLIPPING = ("clipped", "unclipped", "clipped, paper's rate", "unclipped, paper's rate")

EXPERIMENTS = {
    "heads": _cui(
        cui.heads, (*_shapes(6, 1, 2), (16, 2), *_shapes(64, 1, 8, 64)), _TABLE_1 + _FIGURES_4_AND_7
    ).on_laptop(shapes=_AT_6 + _shapes(64, 1, 8, 16, 64), steps=250_000, seeds=1, prompts=100_000),
    "narrow": _cui(cui.narrow, _AT_6, _AT_6).where(other_examples=(10, 40)).on_laptop(steps=4000, rate=3e-3, seeds=4),
    "wide": _cui(cui.heads, _WIDE, _WIDE).on_laptop(steps=6000, seeds=1),
    "head-size": _cui(cui.heads, _FIGURE_7, (*_FIGURE_7, (128, 16), (256, 32))),
    "key-query": Experiment(
        cui.key_query,
        _KEY_QUERY,
        _KEY_QUERY,
        replace(_KEY_QUERY, steps=500_000, rate=1e-4, anneal=False),
        fixed_shape="trains one head without a read-in",
    ),
    "examples": _cui(cui.examples).on_laptop(seeds=8),
    "prior": _cui(cui.prior),
    "noise": _cui(cui.noise, paper=_shapes(64, 1, 2, 4, 8, 16)).where(noise=(0.5, 1.0)).on_laptop(steps=4000),
    "correlated": _cui(cui.correlated, paper=_shapes(64, 1, 2, 4, 8, 16)).on_laptop(steps=4000),
    "local": _cui(cui.local).where(recipes=(*cui.LOCAL, "ordinary")).on_laptop(seeds=8),
    "risk": _RISK,
    "importance": _chen(chen.importance, (4, 8)),
    "pattern": _chen(chen.pattern, (4,), (4,)).where(recipes=_OTHER_WAYS, noise=(0.1,)).on_laptop(seeds=1),
    "construction": _construction(),
    "clipping": _chen(chen.clipping, (4,), (4,)).where(recipes=_CLIPPING, noise=(0.1,)),
    "pruning": _chen(chen.pruning, (1, 4, 8)),
    "p-probing": _chen(chen.p_probing, (1, 4, 8)),
    "dense": _RISK.where(sparsity=None).on_laptop(steps=20_000),
    "decoder": _chen(chen.decoder, (8,), (4, 5, 6), 24).on_laptop(steps=6000, seeds=1),
}
