"""`icltrain` leaves an experiment's result in a file for `reports`."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from theory.models.description import package_version
from theory.models.errors import BadInput
from theory.plumbing.files import read_text

FORMAT = 1
_MARK = "iclverify result"
_NOT_FINITE = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}  # JSON has no such numbers


@dataclass(frozen=True)
class Result:
    experiment: str
    command: str
    settings: dict[str, Any]
    hardware: list[str]
    seconds: float  # of training
    rows: list[dict[str, Any]]
    version: str = field(default_factory=package_version)


def json_text(data: Any) -> str:
    strict = json.loads(json.dumps(data, default=str), parse_constant=_NOT_FINITE.get)
    return json.dumps(strict, indent=1) + "\n"


def file_name(command: str) -> str:
    """Name the file after the command, so that only the same run takes a result's place."""
    return "-".join(re.findall(r"[A-Za-z0-9]+", command.replace("--preset", ""))[2:])[:200] + ".json"


def as_text(result: Result) -> str:
    return json_text({_MARK: FORMAT} | asdict(result))


def read(path: Path) -> Result:
    text = read_text(path, 10**8)
    try:
        fields = json.loads(text)
        if (version := fields.pop(_MARK)) == FORMAT:
            rows = [{k: float(x) if x in ("inf", "-inf") else x for k, x in row.items()} for row in fields.pop("rows")]
            return Result(**fields, rows=rows)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{path} is damaged or is no iclverify training result") from None
    raise BadInput(f"{path} has result format {version}, and this version reads {FORMAT}; upgrade")
