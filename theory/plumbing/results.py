"""`icltrain` leaves an experiment's result in a file for `reports`."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from theory.models.description import package_version
from theory.models.errors import BadInput
from theory.plumbing.files import read_text

FORMAT = 1
_MARK = "iclverify result"
_NEVER_NEGATIVE = (
    "loss",
    "stderr",
    "median",
    "width",
    "heads",
    "layers",
    "layer",
    "examples",
    "noise_std",
    "local_std",
)


@dataclass(frozen=True)
class Result:
    experiment: str
    command: str
    settings: dict[str, Any]
    hardware: list[str]
    seconds: float  # of training
    rows: list[dict[str, Any]]
    version: str = field(default_factory=package_version)


def strict_json(value: Any) -> Any:
    """JSON has no infinity and no NaN: they become "inf", "-inf" and null."""
    if isinstance(value, dict):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def json_text(data: Any) -> str:
    return json.dumps(strict_json(data), indent=1, default=str) + "\n"


def file_name(command: str) -> str:
    """Name the file after the command, so that only the same run takes a result's place."""
    return "-".join(re.findall(r"[A-Za-z0-9]+", command.replace("--preset", ""))[2:])[:200] + ".json"


def as_text(result: Result) -> str:
    """Write a result with one line to a row, so that the file stays readable."""
    fields = {_MARK: FORMAT, **strict_json(asdict(result))}
    rows = ",\n".join(f"  {json.dumps(row)}" for row in fields.pop("rows"))
    head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in fields.items())
    return f'{{\n{head} "rows": [\n{rows}\n ]\n}}\n'


def _is_sound(result: Result) -> bool:
    kinds = {"experiment": str, "command": str, "settings": dict, "hardware": list, "seconds": Real}
    cells = [x for row in result.rows for name, x in row.items() if name in _NEVER_NEGATIVE and x is not None]
    return all(isinstance(getattr(result, name), kind) for name, kind in kinds.items()) and all(
        isinstance(x, Real) and float(x) >= 0 for x in cells
    )


def read(path: Path) -> Result:
    text = read_text(path, 10**8)
    try:
        fields = json.loads(text)
        version = fields.pop(_MARK)
        if version == FORMAT:
            rows = [{k: float(x) if x in ("inf", "-inf") else x for k, x in row.items()} for row in fields["rows"]]
            if not _is_sound(result := Result(**fields | {"rows": rows})):
                raise TypeError
            return result
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{path} is damaged or is no iclverify training result") from None
    raise BadInput(f"{path} has result format {version}, and this version reads {FORMAT}; upgrade")
