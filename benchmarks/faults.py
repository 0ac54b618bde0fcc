"""Plant faults one at a time in a copy of the project. Each has to turn a test or a check red.

A fault is found by its text, whatever the file and the line breaks, and its tests by their name. So code and tests may
move. tests/test_planted_faults.py fails as soon as a fault has lost its place.

Run: python -m benchmarks.faults [part of a fault's name]
"""

import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Fault:
    package: str
    name: str
    right: str
    wrong: str
    tests: str  # "package/test_module", or the name of one test

    def planted(self) -> tuple[Path, str]:
        """Return the one file that holds the right text, and its source with the fault in it."""
        pattern = re.compile(r"\s*".join(map(re.escape, self.right.split())))
        places = [path for path in (ROOT / self.package).rglob("*.py") for _ in pattern.findall(path.read_text())]
        if len(places) != 1:
            raise LookupError(f"{self.package} should hold {self.right!r} once, and holds it {len(places)} times")
        return places[0].relative_to(ROOT), pattern.sub(lambda _: self.wrong, places[0].read_text())

    def selection(self) -> list[str]:
        """Return the arguments with which pytest runs the tests that should catch the fault."""
        if self.tests.startswith("test_claim["):
            return [f"checks/test_claims.py::{self.tests}"]
        package, _, name = self.tests.rpartition("/")
        if package:
            return [str(path.relative_to(ROOT)) for path in (ROOT / "tests" / package).rglob(f"{name}.py")]
        files = [path for path in (ROOT / "tests").rglob("*.py") if f"def {name}(" in path.read_text()]
        return [f"{path.relative_to(ROOT)}::{name}" for path in files]


FAULTS = [
    Fault(
        "theory",
        "query's token dropped",
        "k, model.attend_to_self, h is j",
        "k, False, h is j",
        "theory/test_expansion",
    ),
    Fault(
        "theory",
        "own token's margin too wide",
        "x.own_weight * k for x in heads",
        "x.own_weight for x in heads",
        "theory/test_orders",
    ),
    Fault(
        "theory",
        "transpose dropped",
        "W[:k] + R + transposed(W[k + 1 :]) + C",
        "W[:k] + R + W[k + 1 :] + C",
        "theory/test_stein",
    ),
    Fault(
        "theory",
        "deviation for variance",
        "+ f.noise * g.noise",
        "+ f.noise",
        "theory/test_expansion",
    ),
    Fault(
        "theory",
        "pairs counted once",
        "total.get(key, 0) + times * count",
        "total.get(key, 0) + count",
        "theory/test_stein",
    ),
    Fault(
        "theory", "sign of the bias", "square + 2 * miss * bias", "square - 2 * miss * bias", "theory/test_expansion"
    ),
    Fault(
        "theory",
        "softmax pairs counted once",
        "is_one_head else 2 * square",
        "is_one_head else square",
        "theory/test_expansion",
    ),
    Fault(
        "theory",
        "partitions miscounted",
        "ways * cumulant(block) * mean",
        "cumulant(block) * mean",
        "theory/test_orders",
    ),
    Fault(
        "theory",
        "exponent of the mass",
        "base ** (size / 2) if",
        "base ** ((size + 1) / 2) if",
        "theory/test_expansion",
    ),
    Fault(
        "theory",
        "shift without the covariance",
        "rows * slope * law.columns",
        "slope * law.columns",
        "theory/test_averaging",
    ),
    Fault("theory", "rows for columns", "W[:k] + C or columns", "W[:k] + C or rows", "theory/test_stein"),
    Fault("theory", "mean lost in a tilt", "slope + Q * law.mean * 2", "slope", "theory/test_averaging"),
    Fault("theory", "divergence hidden by a zero", "if not result.has(tag)", "if False", "theory/test_averaging"),
    Fault("theory", "second inverse moment", "(spare - 2) * second", "(spare - 1) * second", "theory/test_averaging"),
    Fault(
        "theory",
        "margin of an inverse",
        "spare + 1 - 2 * order",
        "spare + 2 - 2 * order",
        "theory/test_averaging",
    ),
    Fault("theory", "coincidences miscounted", "size - taken - k for", "size - k for", "theory/test_sums"),
    Fault(
        "theory",
        "any ratio taken for heads",
        "if sp.cancel(sp.together(gap)) == 0 else None",
        "if True else None",
        "theory/test_formulas",
    ),
    Fault("theory", "D for D − 1", "apart = p.D * (p.D - 1.0)", "apart = p.D * (p.D - 0.0)", "theory/test_exact"),
    Fault("theory", "query's token dropped", "if p.attend_to_self else", "if False else", "theory/test_exact"),
    Fault("theory", "d for d − 1", "p.signal * (p.d - 1) / p.d", "p.signal", "theory/test_exact"),
    Fault("theory", "sign of a cross term", "+ p.D * own_k * first_h", "- p.D * own_k * first_h", "theory/test_exact"),
    Fault("theory", "grid too coarse", "math.pi**2 / (depth + 6)", "3 * math.pi**2 / (depth + 6)", "theory/test_exact"),
    Fault(
        "theory",
        "exponent in Eq. (5)",
        "_rho(1) ** (d / 2 + 1) / D",
        "_rho(1) ** (d / 2) / D",
        "test_claim[cui/thm4.1/loss]",
    ),
    Fault("theory", "sign in Theorem 4.2", "- (8 * c - 4) * c", "+ (8 * c - 4) * c", "test_claim[cui/thm4.2/loss]"),
    Fault(
        "theory",
        "deviation for variance",
        "_two_heads(1 + noise**2)",
        "_two_heads(1 + noise)",
        "test_claim[cui/thm5.2/loss]",
    ),
    Fault(
        "theory",
        "misprint silently mended",
        "sp.trace(miss**2) / A.rows + v",
        "sp.trace(miss.T * miss) / A.rows + v",
        "test_claim[cui/thm4.1/limit]",
    ),
    Fault(
        "theory", "misprint mistyped", "- 8 * v**4 * (d + 2) * d", "- 6 * v**4 * (d + 2) * d", "theory/test_published"
    ),
    Fault("theory", "n − d for n − d − 1", "noise / (n - r - 1)", "noise / (n - r)", "theory/test_sparse"),
    Fault(
        "montecarlo",
        "root left out of the keys",
        "keys[:, :-1] = product(root, raw)",
        "keys[:, :-1] = raw",
        "montecarlo/test_simulation",
    ),
    Fault(
        "montecarlo",
        "variance for deviation",
        "np.sqrt(entries) if entries.ndim == 1",
        "entries if entries.ndim == 1",
        "montecarlo/test_reduced",
    ),
    Fault(
        "montecarlo",
        "groups miscounted",
        "math.ceil(prompts / sampler.group) - 1",
        "prompts - 1",
        "test_error_bars_match_the_spread_over_seeds",
    ),
    Fault(
        "montecarlo",
        "query's token dropped",
        "scores if heads.attend_to_self",
        "scores if heads.linear",
        "montecarlo/test_simulation",
    ),
    Fault(
        "montecarlo", "D + 1 for D", ".sum(axis=0) / law.D", ".sum(axis=0) / (law.D + 1)", "montecarlo/test_simulation"
    ),
    Fault(
        "montecarlo", "pieces not rescaled", "sums[:, _MASS] * scales", "sums[:, _MASS]", "montecarlo/test_simulation"
    ),
    Fault(
        "montecarlo",
        "importance weight dropped",
        "return weights * loss",
        "return loss",
        "test_the_reduced_method_over_several_blocks",
    ),
    Fault(
        "montecarlo",
        "pairs not rescaled",
        "_PAIRS:], scales, scales)",
        "_PAIRS:], scales, scales**0)",
        "montecarlo/test_reduced",
    ),
    Fault(
        "montecarlo",
        "mirror misses the moments",
        "sums.moments + move *",
        "sums.moments + 0.5 * move *",
        "montecarlo/test_reduced",
    ),
    Fault(
        "montecarlo",
        "pairs counted once",
        "(2 - np.eye(len(v)))",
        "np.ones((len(v), len(v)))",
        "montecarlo/test_reduced",
    ),
    Fault(
        "montecarlo",
        "scores blind to the noise",
        "np.full(theta.shape[1], law.noise_std)",
        "np.zeros(theta.shape[1])",
        "montecarlo/test_reduced",
    ),
    Fault(
        "montecarlo",
        "control off centre",
        "sums.linear - D * slopes",
        "sums.linear - (D - 1) * slopes",
        "montecarlo/test_reduced",
    ),
    Fault("montecarlo", "stretch not undone", " - np.log(stretch).sum()", "", "montecarlo/test_reduced"),
    Fault("montecarlo", "one degree of freedom too many", "D - with_mean - j", "D - j", "montecarlo/test_reduced"),
    Fault(
        "montecarlo", "transpose added", "heads.A @ query", "heads.A.swapaxes(1, 2) @ query", "montecarlo/test_reduced"
    ),
    Fault(
        "montecarlo",
        "repulsion dropped",
        "old**2) / 2 + repulsion",
        "old**2) / 2",
        "montecarlo/test_rare_prompts",
    ),
    Fault(
        "montecarlo",
        "sides not checked",
        "if result.reliable and not side.reliable",
        "if False",
        "montecarlo/test_rare_prompts",
    ),
    Fault("montecarlo", "blocks repeat", "spawn_key=place", "spawn_key=place[1:]", "montecarlo/test_generator"),
    Fault("montecarlo", "wrong coefficient", "1.33311248", "1.33511248", "montecarlo/test_generator"),
    Fault("montecarlo", "wrong rotation", "rotated(b ^ d, 11)", "rotated(b ^ d, 13)", "montecarlo/test_generator"),
    Fault(
        "theory",
        "r̂ for r̂²",
        "correlations**2 if self.preprocess",
        "correlations if self.preprocess",
        "montecarlo/test_sparse",
    ),
]


def caught(copy: Path, fault: Fault) -> str:
    """Return the first test that fails with the fault in place, if one does."""
    file, source = fault.planted()
    (copy / file).write_text(source)
    command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", *fault.selection()]
    run = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    shutil.copy2(ROOT / file, copy / file)
    return next((line.split()[1] for line in run.stdout.splitlines() if line.startswith("FAILED")), "")


def main() -> None:
    missed, wanted = 0, "".join(sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT, Path(folder) / "copy", ignore=shutil.ignore_patterns(".*", "runs", "build"))
        for fault in FAULTS:
            if wanted in (title := f"{fault.package}: {fault.name}"):
                test = caught(copy, fault)
                missed += not test
                print(f"{title}: {test or 'MISSED'}", flush=True)
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
