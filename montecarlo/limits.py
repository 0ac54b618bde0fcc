"""Past these sizes a simulation is refused before it starts."""

from theory.models import values
from theory.models.errors import BadInput

PROMPTS = 10**12
DIMENSION = 10**4
PROMPT_WORK = 5 * 10**8  # normals in one prompt: Ctrl-C has to wait for that prompt
SAMPLED = 2**28  # numbers that `sample` returns: 2 GiB
EXAMPLES = 10**12
PLAIN_DIMENSION = 2048
PLAIN_NUMBERS = 2**24  # in one prompt
ESTIMATORS = 2048  # on shared prompts
GRID = 10**5
THREADS = 1024
MAGNITUDE = 1e10
FLOAT32 = 1.2e-7


def prompts(value: int) -> int:
    return values.whole("prompts", value, 2, PROMPTS)


def seed(value: int) -> int:
    return values.whole("seed", value, 0, 2**64 - 1)


def at_most(name: str, value: int, most: int, where: str) -> None:
    if value > most:
        raise BadInput(f"{name} must be at most {most:,} for {where}, got {value:,}")


def magnitudes(**sizes: float) -> None:
    """The kernels work in float32, and an error bar's test takes the fourth power of a loss."""
    for name, size in sizes.items():
        if size > MAGNITUDE or (name == "labels" and 0 < size < 1 / MAGNITUDE):
            raise BadInput(
                f"the {name} are of size {size:.2g}, but simulation needs sizes from {1 / MAGNITUDE:g} "
                f"to {MAGNITUDE:g}; rescale the model or the task"
            )
