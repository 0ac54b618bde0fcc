"""False alarms: all checks under 20 seeds other than the default.

Run: python -m benchmarks.seeds
"""

from checks import suite


def main() -> None:
    alarms = 0
    # A claim with no random threshold gives the same verdict under every seed.
    random = [x.claim for x in suite.run(suite.CLAIMS, 1) if x.problem or any(e.tests for e in x.outcome.evidence)]
    for seed in range(1, 21):
        problems = [x.problem for x in suite.run(random, seed) if x.problem]
        alarms += bool(problems)
        print(f"seed {seed}: {len(problems)} of {len(random)} random checks failed", *problems, sep="\n", flush=True)
    raise SystemExit(alarms)


if __name__ == "__main__":
    main()
