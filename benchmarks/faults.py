"""Plant faults one at a time in a copy of the project. Each has to turn a test or a check red.

Run: python -m benchmarks.faults [part of a fault's name]
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
EXPANSION = "tests/theory/test_expansion.py"
ORDERS = "tests/theory/test_orders.py"
EXACT = "tests/theory/test_exact.py"
GENERATOR = "tests/montecarlo/test_generator.py"
SIMULATION = "tests/montecarlo/test_simulation.py"
REDUCED = "tests/montecarlo/test_reduced.py"
SPARSE = "tests/montecarlo/test_sparse.py"


def claim(name):
    return f"checks/test_claims.py::test_claim[{name}]"


# By file: the fault, the text that it replaces, its own text, and where to look for it.
FAULTS = {
    "theory/lemma.py": [
        ("query's token dropped", "order, model.attend_to_self, biased", "order, False, biased", EXPANSION),
        ("own token's margin too wide", "_score(head)) * order for", "_score(head)) for", ORDERS),
        ("transpose dropped", "gaussian.transpose(P), spread", "P, spread", EXPANSION),
        ("deviation for variance", "g.label * task.noise_std**2", "g.label * task.noise_std", EXPANSION),
        ("pairs counted once", "1 if h is k else 2", "1", EXPANSION),
    ],
    "theory/ratios.py": [
        ("sign of the bias", "(2, [MISS]", "(-2, [MISS]", EXPANSION),
        ("softmax pairs counted once", "1 if h == k else 2", "1", EXPANSION),
        (
            "partitions miscounted",
            "ways * _example_cumulant(block) * _moment",
            "_example_cumulant(block) * _moment",
            ORDERS,
        ),
    ],
    "theory/gaussian.py": [
        ("exponent of the mass", "base ** (d / 2) if", "base ** ((d + 1) / 2) if", EXPANSION),
        ("product in the wrong order", "product(inverse, covariance)", "product(covariance, inverse)", EXPANSION),
    ],
    "theory/given_query.py": [
        ("D for D − 1", "square = p.D * (p.D - 1.0)", "square = p.D * (p.D - 0.0)", EXACT),
        ("query's token dropped", "if p.attend_to_self else", "if False else", EXACT),
        ("d for d − 1", "p.signal * (p.d - 1) / p.d", "p.signal", EXACT),
        ("sign of a cross term", "- own_k * first_h", "+ own_k * first_h", EXACT),
        ("grid too coarse", "math.pi**2 / (depth + 6)", "3 * math.pi**2 / (depth + 6)", EXACT),
    ],
    "theory/published.py": [
        ("exponent in Eq. (5)", "_rho(1) ** (d / 2 + 1) / D", "_rho(1) ** (d / 2) / D", claim("cui/thm4.1/loss")),
        ("sign in Theorem 4.2", "- (8 * c - 4) * c", "+ (8 * c - 4) * c", claim("cui/thm4.2/loss")),
        ("deviation for variance", "_two_heads(1 + noise**2)", "_two_heads(1 + noise)", claim("cui/thm5.2/loss")),
        (
            "misprint silently mended",
            "sp.trace(miss**2) / A.rows + v",
            "sp.trace(miss.T * miss) / A.rows + v",
            claim("cui/thm4.1/limit"),
        ),
        ("misprint mistyped", "- 8 * v**4 * (d + 2) * d", "- 6 * v**4 * (d + 2) * d", "tests/theory/test_published.py"),
    ],
    "theory/sparse/least_squares.py": [
        ("n − d for n − d − 1", "noise * gain / (n - r - 1)", "noise * gain / (n - r)", "tests/theory/test_sparse.py"),
    ],
    "montecarlo/direct.py": [
        (
            "Cholesky factor transposed",
            "full(root).T @ full(matrix) @ full(root)",
            "full(root) @ full(matrix) @ full(root).T",
            SIMULATION,
        ),
        (
            "variance for deviation",
            "float(task.prior_scale) / np.sqrt(d)",
            "float(task.prior_scale) ** 2 / np.sqrt(d)",
            f"{SIMULATION}::test_samples_follow_the_task",
        ),
    ],
    "montecarlo/estimate.py": [
        (
            "strata miscounted",
            "math.sqrt(variance) / n.size",
            "math.sqrt(variance / n.size)",
            f"{SIMULATION}::test_error_bars_match_the_spread_over_seeds",
        ),
    ],
    "montecarlo/kernels/direct.py": [
        ("query's token dropped", "elif heads.attend_to_self:", "elif heads.linear:", SIMULATION),
        ("D + 1 for D", "sums[h] / law.D", "sums[h] / (law.D + 1)", SIMULATION),
        ("blocks not rescaled", "np.exp2(tops[h] - top) if first", "1.0 if first", SIMULATION),
    ],
    "montecarlo/kernels/isotropic.py": [
        (
            "importance weight dropped",
            "weight *= softmax.sum_examples",
            "softmax.sum_examples",
            f"{SIMULATION}::test_the_reduced_method_over_several_blocks",
        ),
    ],
    "montecarlo/kernels/softmax.py": [
        ("pairs not rescaled", "*= factor * factor if j == row else factor", "*= 1.0", REDUCED),
        ("mirror misses the moments", "+= move * sums.masses[h]", "+= 0.5 * move * sums.masses[h]", REDUCED),
    ],
    "montecarlo/kernels/heads.py": [
        ("pairs counted once", "1 if j == h else 2", "1", REDUCED),
        ("scores blind to the noise", "label[d] = law.noise_std", "label[d] = 0.0", REDUCED),
    ],
    "montecarlo/proposals.py": [
        ("stretch not undone", " - np.log(stretch).sum()", "", REDUCED),
    ],
    "montecarlo/bartlett.py": [
        ("one degree of freedom too many", "D - with_mean - j", "D - j", REDUCED),
    ],
    "montecarlo/linear.py": [
        ("transpose dropped", "A.transpose(0, 2, 1)", "A", REDUCED),
    ],
    "montecarlo/kernels/generator.py": [
        ("nine rounds", "for _ in range(10)", "for _ in range(9)", GENERATOR),
        ("lanes repeat", "philox(u64(lane),", "philox(u64(lane % 8),", GENERATOR),
        (
            "prompt index wraps",
            "low, high = u64(prompt) & _LOW, u64(prompt) >> _HALF",
            "low, high = u64(prompt) & _LOW, u64(0)",
            GENERATOR,
        ),
    ],
    "montecarlo/kernels/elementary.py": [
        ("wrong coefficient", "0.66655624", "0.66755624", GENERATOR),
    ],
    "montecarlo/kernels/xoshiro.py": [
        ("wrong rotation", "rotated(bd, 11)", "rotated(bd, 13)", GENERATOR),
    ],
    "montecarlo/kernels/descent.py": [
        ("r̂ for r̂²", "correlations[p, i] ** 2", "correlations[p, i]", SPARSE),
    ],
}


def caught(copy: Path, file: str, old: str, new: str, tests: str) -> str:
    """The first test that fails, if one does."""
    text = (ROOT / file).read_text()
    if text.count(old) != 1:
        raise SystemExit(f"{file} should hold {old!r} once")
    (copy / file).write_text(text.replace(old, new))
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "--tb=no", tests], cwd=copy, capture_output=True, text=True
    )
    shutil.copy2(ROOT / file, copy / file)
    return next((line.split()[1] for line in run.stdout.splitlines() if line.startswith("FAILED")), "")


def main() -> None:
    missed, wanted = 0, "".join(sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT, Path(folder) / "copy", ignore=shutil.ignore_patterns(".*", "runs", "build"))
        for file, faults in FAULTS.items():
            for name, *fault in faults:
                if wanted in f"{file}: {name}":
                    test = caught(copy, file, *fault)
                    missed += not test
                    print(f"{file}: {name}: {test or 'MISSED'}", flush=True)
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
