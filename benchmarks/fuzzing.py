"""The readers of manuscripts and of formulas on damaged and odd input: each must answer or refuse, and soon.

Run: python -m benchmarks.fuzzing [count] [first seed]
"""

import random
import re
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

import sympy as sp

from benchmarks.audit import DRAFT
from benchmarks.manuscripts import STYLES, manuscript, typeset
from benchmarks.textbook import chains, tree
from checks import audit
from checks.kinds.holds import steps_of
from theory import BadInput, Gaussian
from theory.symbols import d

HANG = 5  # seconds of CPU; an undamaged input takes under one
TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\s+|.", re.DOTALL)
FORMULA = r"""
    x x_i x_1 A H a n d t i 0 1 2 -1 0.5 1e999 = = = + - - / ^ ^ _ { } ( ) [ ] | \| , ; ! ' & \\ < > := \le \to \sim
    \in \mid \preceq \infty \top ^\top ^{-1} ^{1/2} \frac \sqrt \sum \sum_{i=1}^n \prod \lim \log \exp \det \max
    \dots \cdot \times \left( \right) \left. \langle \rangle \mathbb{E} \mathrm{Var} \mathrm{tr} \mathcal{N}(0,H)
    \mathbb{R}^d O( I_d \hat \text{ \underbrace \overset \begin{pmatrix} \end{pmatrix} \begin{cases} \end{cases}
    \partial σ ² ≤ 𝔼
""".split()  # noqa: SIM905
DOCUMENT = r"""
    $ $ $$ \[ \] \( \) % # #1 ` ``` \ \begin{align} \end{align} \begin{lemma} \end{lemma} \begin{proof} \end{proof}
    \begin \end{document} \def \let \newcommand \DeclareMathOperator \DeclarePairedDelimiter \input \input{main}
    \label{ \verb \iffalse \fi Let where symmetric
""".split()  # noqa: SIM905
ODD = ["\n", "\n\n", "\r", "\0", "\f", "\u202e", "\ufeff", "e\u0301", "\n% iclverify: "]
NESTS = [
    ("{", "}"),
    ("(", ")"),
    (r"\frac{1}{1+", "}"),
    ("2^{", "}"),
    (r"\mathbb{E}[", "]"),
    (r"\sqrt{", "}"),
    ("-", ""),
]
NESTS += [
    (r"\underbrace{", "}_{u}"),
    (r"\overset{", "}{=}"),
    (r"\text{$", "$}"),
    (r"\hat{", "}"),
    (r"\sum_{i=1}^n ", ""),
]
LOOPS = [
    r"\def\a{\a}",
    r"\def\a{\b\b}\def\b{\a\a}",
    r"\newcommand{\a}[1]{\a{#1#1}}",
    r"\def\a{\def\a{\a x}\a}",
    r"\def\a{\input{main}}",
    r"\def\a{$\a$}",
    r"\def\b#1{#1#1#1#1}\def\a{" + r"\b{" * 20 + "x" + "}" * 21,
]
ENCODINGS = ["utf-8"] * 12 + ["utf-8-sig", "utf-16", "utf-32", "latin-1"]


class Hang(BaseException):
    """The input has used up its time. No `except Exception` can swallow this."""


def damaged(text: str, words: list[str], rng: random.Random) -> str:
    tokens = TOKEN.findall(text)
    for _ in range(rng.randint(1, 2 + len(tokens) // 60)):
        at = rng.randrange(len(tokens) + 1)
        near = "".join(tokens[at : at + rng.randint(1, 5)])
        opening, closing = rng.choice(NESTS)
        depth = rng.choice([3, 30, 3000])
        changes = {"": 6, f" {rng.choice(words)} ": 12, near: 3, near * depth: 1}
        changes[opening * depth + "t" + closing * depth] = 1
        tokens[at : at + rng.randint(0, 2)] = rng.choices(list(changes), list(changes.values()))
    return "".join(tokens)


def soup(words: list[str], rng: random.Random) -> str:
    return " ".join(rng.choices(words, k=rng.choice([1, 2, 3, 5, 20])))


def formula(rng: random.Random) -> tuple[str, str]:
    """A statement and its preamble."""
    step, style = rng.choice(rng.choice(chains())), rng.choice(STYLES)
    text = f"{typeset(tree(step.left), style)} {style.fill(step.relation)} {typeset(tree(step.right), style)}"
    options = {
        (damaged(text, FORMULA + ODD, rng), style.preamble): 12,
        (text, damaged(style.preamble, DOCUMENT, rng)): 2,
        (f"{soup(FORMULA, rng)} = {soup(FORMULA, rng)}", ""): 5,
        (rf"\a {text}", rng.choice(LOOPS)): 1,
    }
    return rng.choices(list(options), list(options.values()))[0]


def files(rng: random.Random) -> dict[str, bytes]:
    """The files of a manuscript, of which one is damaged."""
    found = manuscript(rng.randrange(10**6), size=2).files
    if rng.random() < 0.05:
        found = {path.name: path.read_text() for path in sorted(DRAFT.glob("*.tex"))}
    name, words = rng.choice(sorted(found)), FORMULA + DOCUMENT + ODD
    soups = "\n".join(f"{soup(words, rng)} ${soup(FORMULA, rng)} = {soup(FORMULA, rng)}$" for _ in range(10))
    looping = rng.choice(LOOPS) + found[name].replace("$", r"\a$\a ", 1)
    found[name] = rng.choices([damaged(found[name], words, rng), soups, looping], [15, 4, 1])[0]
    return {name: text.encode(rng.choice(ENCODINGS), "replace") for name, text in found.items()}


def failure(job: Callable[[], object]) -> str:
    """What went wrong, or nothing if the job answers or refuses its input in time."""

    def interrupt(*_: object) -> None:
        raise Hang

    before = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, HANG)
    try:
        job()
    except BadInput:
        pass
    except (Exception, Hang) as error:
        ours = [x for x in traceback.extract_tb(error.__traceback__) if re.search("/(checks|theory)/", x.filename)]
        return f"{error!r:.200} at " + ", ".join(f"{Path(x.filename).name}:{x.lineno}" for x in ours[-3:])
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    return ""


def formula_failure(seed: int) -> str:
    text, preamble = formula(random.Random(seed))
    A, B, S, H = (sp.MatrixSymbol(name, d, d) for name in "ABSH")
    a, b, m = (sp.MatrixSymbol(name, d, 1) for name in "abm")
    symbols = [A, B, S, a, b, Gaussian("x", d, covariance=H), Gaussian("z", d, covariance=H, mean=m), Gaussian("w", d)]
    found = failure(lambda: steps_of(text, symbols, preamble))
    return found and f"{found}\n    {text!r:.300}"


def manuscript_failure(seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files(random.Random(seed)).items():
            (Path(folder) / name).write_bytes(content)
        return failure(lambda: audit(next(Path(folder).glob("main.*"))))


def main(count: int = 1000, first: int = 0) -> None:
    failures = 0
    for seed in range(first, first + count):
        for run in (formula_failure, manuscript_failure):
            if found := run(seed):
                failures += 1
                print(f"{run.__name__}({seed}): {found}", flush=True)
    print(f"{failures} failures in {count} formulas and {count} manuscripts")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
