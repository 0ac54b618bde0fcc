"""Print a number with no more digits than its error supports."""

import math
import re
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any

_SPEC = re.compile(r"(.*?)(?:\.(\d+))?([eEfFgG%]?)$", re.DOTALL)  # the layout, the precision and the kind


def last_place(error: float) -> int:
    """Return the least power of ten such that a value rounded to it is off by at most one unit."""
    return math.ceil(math.log10(2 * error))


def significant(value: float, error: float, most: int) -> int:
    """Count the significant digits that hold, from 0 to `most`."""
    if error == 0 or not math.isfinite(value):
        return most
    if value == 0 or not math.isfinite(error):
        return 0
    return min(max(Decimal(value).adjusted() - last_place(error) + 1, 0), most)


def supported(value: float, error: float, most: int) -> str:
    """Write the digits that hold, or "0" if there are none."""
    count = significant(value, error, most)
    return f"{value:.{count}g}" if count else "0"


def with_bound(value: float, error: float, most: int) -> str:
    """Write the digits that hold, and a bound on how far that text is from the truth."""
    text = supported(value, error, most)
    bound = Context(prec=1, rounding=ROUND_CEILING).create_decimal(error + abs(float(text) - value))
    return f"{text} ± {float(bound):.1g}"


def formatted(value: float, error: float, spec: str) -> str:
    """Do as `format(value, spec)` does, with the precision lowered to what holds."""
    if error == 0 or not math.isfinite(value):
        return format(value, spec)
    layout, asked, kind = _SPEC.findall(spec)[0]
    for precision in range(int(asked or (6 if kind else 17)), -1, -1):
        shown: Any = Decimal(f"{value:.{precision}{kind}}".replace("%", "e-2")).as_tuple()
        if shown.exponent >= last_place(error):
            return f"{value:{layout}.{precision}{kind}}"
    return supported(value, error, 17)
