"""The numerical routes, with a memory: a claim and its control ask the same questions."""

from functools import lru_cache
from typing import Any

import montecarlo
import theory
from theory.models import Attention


def _remembered(function: Any) -> Any:
    return lru_cache(maxsize=4096)(function)


expand = _remembered(theory.expand)
exact_loss = _remembered(theory.exact_loss)
simulate = _remembered(montecarlo.simulate)
compare = _remembered(montecarlo.compare)


def setting(model: Any, task: Any, *, without: str = "") -> str:
    """A numeric model and task in one short line."""

    def short(value: Any) -> str:
        if value.is_Matrix:
            rows = value.T.tolist() if value.cols == 1 else value.tolist()
            return f"[{'; '.join(' '.join(map(short, row)) for row in rows)}]"
        return f"{float(value):.6g}" if value.is_number else str(value)

    def fields(description: Any) -> str:
        pairs = [
            f"{name}={value if isinstance(value, str | bool) else short(value)}"
            for name, value in description._fields().items()
            if name not in (without, "heads", str(value)) and value != description.__dataclass_fields__[name].default
        ]
        return ", ".join(pairs)

    heads = [f"({fields(head)})" for head in model.heads] if isinstance(model, Attention) else [type(model).__name__]
    return "; ".join(filter(None, [" ".join([*heads, fields(model)]).strip(), fields(task)]))
