"""Seeded manuscripts that typeset the textbook's calculations in the styles of several authors.

Each relation sign has a line to itself, so a file and a line name a step.
"""

import ast
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.textbook import Step, chains, tree

# In these templates, #1 and #2 are arguments, and <...> is an expression to typeset.
PLAIN = {
    "E": r"\mathbb{E}[#1]",
    "given": r"\mathbb{E}[#1 \mid #2]",
    "Var": r"\mathrm{Var}(#1)",
    "Cov": r"\mathrm{Cov}(#1)",
    "tr": r"\mathrm{tr}(#1)",
    "norm": r"\|#1\|",
    "frobenius": r"\|#1\|_F",
    "dot": r"\langle #1, #2 \rangle",
    "exp": r"\exp(#1)",
    "O": "O(#1)",
    "Sum": r"\sum_{#1=1}^n #2",
    "T": r"#1^\top",
    "/": r"\frac{#1}{#2}",
    "()": "(#1)",
    "vector": "#1",
    "matrix": "#1",
    "R": r"\mathbb{R}",
    "N": r"\mathcal{N}",
    "I": "I_d",
    "C": r"\hat{H}",
    "sigma": r"\sigma",
    "lam": r"\lambda",
    "xi": r"\xi",
    "noise": r"\varepsilon",
    "=": "=",
    "<=": r"\le",
    ">=": r"\ge",
    "->": r"\to",
}
DECLARATIONS = {  # each letter's sentences, which need only the letters above it
    "H": [
        r"Let $<H> \in <R>^{d \times d}$ be positive definite.",
        r"Let $<H>$ be a positive definite $d \times d$ matrix.",
    ],
    "A B": [r"Let $<A>, <B> \in <R>^{d \times d}$.", r"Fix two matrices $<A>, <B> \in <R>^{d\times d}$."],
    "S": [r"Let $<S> \in <R>^{d \times d}$ be symmetric.", r"Consider a symmetric matrix $<S> \in <R>^{d \times d}$."],
    "a b m": [r"Let $<a>, <b>, <m> \in <R>^d$.", r"The vectors $<a>, <b>, <m> \in <R>^{d}$ are fixed."],
    "s t": [r"Let $s, t \in <R>$.", "Let $s$ and $t$ be real numbers."],
    "lam": ["Let $<lam> > 0$.", "The penalty is $<lam> > 0$."],
    "sigma": ["Let $<sigma> > 0$.", "We denote the noise level by $<sigma> > 0$."],
    "x": [r"Let $<x> \sim <N>(0, <H>)$.", r"The query is $<x> \sim <N>(0,<H>)$."],
    "z": [r"Suppose that $<z> \sim <N>(<m>, <H>)$.", r"Draw $<z> \sim <N>(<m>, <H>)$."],
    "w": [
        r"Independently, let $<w> \sim <N>(0, <I>)$.",
        r"The weights $<w> \sim <N>(0, <I>)$ are drawn independently.",
    ],
    "xi": [r"Let $<xi> \sim <N>(0, <sigma>^2)$."],
    "Z": [
        r"Let $<Z> \in <R>^{n \times d}$ have i.i.d. $<N>(0, 1)$ entries.",
        r"The matrix $<Z> \in <R>^{n \times d}$ has independent standard Gaussian entries.",
    ],
    "X": [
        r"Let $<X> \in <R>^{n \times d}$ have i.i.d. rows drawn from $<N>(0, <H>)$.",
        r"The rows of $<X> \in <R>^{n \times d}$ are independent $<N>(0, <H>)$ vectors.",
    ],
    "examples": [
        r"Let $<x[1]>, \dots, <x[n]> \sim <N>(0, <H>)$ be independent.",
        r"The inputs are $<x[i]> \overset{\text{iid}}{\sim} <N>(0, <H>)$ for $i = 1, \ldots, n$.",
    ],
    "C": [
        r"Define $<C> := <1/n*Sum(i, x[i]@x[i].T)>$.",
        r"The sample covariance is $<C> = <1/n*Sum(i, x[i]@x[i].T)>$.",
    ],
    "y": [
        r"The labels are $<y[i]> = <dot(w, x[i])> + <noise>_i$, where $<noise>_i \sim <N>(0, <sigma>^2)$.",
        r"With noise $<noise>_i \sim <N>(0, <sigma>^2)$, we observe $<y[i]> = <w.T@x[i]> + <noise>_i$.",
    ],
}
NEEDS = {"x": "H", "z": "H m", "xi": "sigma", "X": "H", "examples": "H", "C": "examples H", "y": "examples H w sigma"}
OPENINGS = ("Then", "We have", "A direct calculation gives", "It follows that", "Note that", "Hence", "One checks that")
LAYOUTS = {  # what opens a chain, what stands before its first and its later relations, and what closes it
    "inline": ("$", "\n", "\n", "$#1."),
    "dollars": ("\n$$\n", " ", "\n", "\n$$\n#1"),
    "aligned": ("\n$$\n\\begin{aligned}\n", " &", " \\\\\n&", "\n\\end{aligned}\n$$\n#1"),
    "brackets": ("\n\\[\n  ", " ", "\n  ", "\n\\]#1"),
    "equation": ("\n\\begin{equation}\n  ", "\n  ", "\n  ", " \\,,\n\\end{equation}\nas claimed#1."),
    "align": ("\n\\begin{align}\n  ", " &", " \\nonumber \\\\\n  &", ".\n\\end{align}#1"),
    "align*": (
        "\n\\begin{align*}\n  &",
        " \\\\\n  &\\quad ",
        " && \\text{(expand)} \\\\[2pt]\n  &",
        "\n\\end{align*}#1",
    ),
    "gather": ("\n\\begin{gather*}\n  ", " ", " \\\\\n  ", ".\n\\end{gather*}#1"),
}


@dataclass(frozen=True)
class Style:
    name: str
    words: dict[str, str] = field(default_factory=dict)
    preamble: str = ""
    layouts: tuple[str, ...] = ("inline", "brackets", "equation", "align", "align*", "gather")
    main: str = "main.tex"
    inputs: bool = False  # whether the macros and the sections have files of their own

    def fill(self, word: str, *arguments: str) -> str:
        return re.sub(r"#(\d)", lambda match: arguments[int(match[1]) - 1], (PLAIN | self.words)[word])


STYLES = (
    Style("no macros"),
    Style(
        "newcommand",
        {"E": r"\Ex{#1}", "given": r"\Ex{#1 \,\middle|\, #2}", "tr": r"\trace{#1}", "norm": r"\norm{#1}"}
        | {"frobenius": r"\norm[F]{#1}", "dot": r"\inner{#1}{#2}", "R": r"\R", "H": r"\Sigma", "m": r"\mu"}
        | {"C": r"\Shat", "()": r"\left(#1\right)", "<=": r"\leq", ">=": r"\geq", "->": r"\rightarrow"},
        r"""\newcommand{\Ex}[1]{\mathbb{E}\left[#1\right]}
\newcommand*{\trace}[1]{\operatorname{tr}\left(#1\right)}
\newcommand{\norm}[2][2]{\left\lVert #2 \right\rVert_{#1}}
\newcommand{\inner}[2]{\left\langle #1, #2 \right\rangle}
\newcommand\R{\mathbb R}
\newcommand{\Shat}{\widehat{\Sigma}}""",
    ),
    Style(
        "def and bold",
        {"E": r"\E\big[#1\big]", "given": r"\E\big[#1 \big| #2\big]", "tr": r"\Tr(#1)", "T": r"#1\T", "exp": "e^{#1}"}
        | {"vector": r"\v{#1}", "matrix": r"\mathbf{#1}", "I": r"\mathbf{I}_d", "C": r"\hat{\mathbf{H}}", "N": r"\cN"}
        | {"noise": r"\eps", "O": r"\mathcal{O}\big(#1\big)", "Var": r"\text{Var}\big[#1\big]"},
        r"""\def\E{\mathbb{E}}
\def\Tr{{\rm Tr}}
\def\T{^{\mathsf{T}}}
\def\v#1{\boldsymbol{#1}}
\def\cN{{\cal N}}
\let\eps\epsilon""",
    ),
    Style(
        "operators and input",
        {"E": r"\E\brk*{#1}", "given": r"\E\brk{#1 \mid #2}", "tr": r"\tr\prn{#1}", "norm": r"\norm*{#1}"}
        | {"frobenius": r"\norm{#1}_{\mathrm{F}}", "dot": r"\ip{#1}{#2}", "Var": r"\Var\prn*{#1}", "H": r"\Lambda"}
        | {
            "()": r"\prn[\big]{#1}",
            "w": r"\theta",
            "C": r"\hat\Lambda",
            "/": r"\tfrac{#1}{#2}",
            "T": r"#1^{\intercal}",
        },
        r"""\DeclareMathOperator*{\E}{\mathbb{E}}
\DeclareMathOperator{\tr}{Tr}
\DeclareMathOperator{\Var}{Var}
\DeclarePairedDelimiter{\brk}{[}{]}
\DeclarePairedDelimiter\prn{(}{)}
\DeclarePairedDelimiter{\norm}{\|}{\|}
\DeclarePairedDelimiterX{\ip}[2]{\langle}{\rangle}{#1, #2}""",
        inputs=True,
    ),
    Style(
        "Markdown",
        {"E": r"E\left[#1\right]", "given": r"E\left[#1 | #2\right]", "tr": r"\text{tr}(#1)", "T": "#1^T", "N": "N"}
        | {"H": r"\Sigma", "m": r"\mu", "I": "I", "C": r"\hat{\Sigma}", "norm": r"\lVert #1 \rVert_2"},
        layouts=("inline", "dollars", "aligned"),
        main="main.md",
    ),
)


@dataclass(frozen=True)
class Planted:
    step: Step
    true: bool
    text: str


@dataclass(frozen=True)
class Manuscript:
    style: Style
    files: dict[str, str]
    steps: dict[tuple[str, int], Planted]

    def write(self, folder: Path) -> Path:
        for name, text in self.files.items():
            (folder / name).write_text(text, encoding="utf-8")
        return folder / self.style.main


def typeset(node: ast.expr, style: Style, binding: int = 0) -> str:
    """The LaTeX for an expression that stands as a term (binding 0), a factor (1) or a base (2)."""
    match node:
        case ast.Name(name) if name in PLAIN | style.words:
            return style.fill(name)
        case ast.Name(name):
            return (
                style.fill("matrix", name)
                if name.isupper()
                else style.fill("vector", name)
                if name in "abmwxz"
                else name
            )
        case ast.Subscript(name, index):
            return f"{typeset(name, style)}_{typeset(index, style)}"
        case ast.Attribute(matrix):
            text, strength = style.fill("T", typeset(matrix, style, 2)), 1
        case ast.Call(ast.Name(name), arguments):
            word = "given" if name == "E" and len(arguments) == 2 else name
            text = style.fill(word, *(typeset(argument, style) for argument in arguments))
            strength = 2 if name in ("norm", "frobenius", "dot") else 1
        case ast.BinOp(left, ast.Pow(), right):
            power = ast.unparse(right)
            text, strength = typeset(left, style, 2) + (f"^{power}" if len(power) == 1 else f"^{{{power}}}"), 1
        case ast.BinOp(left, ast.Div(), right):
            text, strength = style.fill("/", typeset(left, style), typeset(right, style)), 1
        case ast.BinOp(left, ast.Mult() | ast.MatMult(), right):
            text, strength = f"{typeset(left, style, 1)} {typeset(right, style, 1)}", 1
        case ast.BinOp(left, sign, right):
            between = " + " if isinstance(sign, ast.Add) else " - "
            text, strength = typeset(left, style) + between + typeset(right, style, 1), 0
        case _:
            return ast.unparse(node)
    return text if strength >= binding else style.fill("()", text)


def declarations(sides: str, style: Style, rng: random.Random) -> str:
    """Sentences that declare the letters in these sides, and the letters that those need."""
    letters = set(re.findall(r"[A-Za-z]+", sides.replace("x[", "examples[")))
    letters |= {needed for letter in letters for needed in NEEDS.get(letter, "").split()}
    text = "\n".join(rng.choice(ways) for names, ways in DECLARATIONS.items() if letters & set(names.split()))
    return re.sub(r"<([^<>$]+)>", lambda match: typeset(tree(match[1]), style), text)


def passage(chain: list[Planted], style: Style, rng: random.Random) -> str:
    """A sentence with the chain, in which a NUL marks each relation sign."""
    opening, first, later, closing = LAYOUTS[rng.choice(style.layouts)]
    hypothesis = "Assume that $n > d + 1$.\n" if "Wishart" in chain[0].step.topic else ""
    text = f"{hypothesis}{rng.choice(OPENINGS)} {opening}{typeset(tree(chain[0].step.left), style)}"
    for k, planted in enumerate(chain):
        text += f"{later if k else first}\0{planted.text}"
    last = chain[-1].step
    return text + closing.replace("#1", "\nas $n \\to \\infty$" if last.relation == "->" or "O(" in last.right else "")


def manuscript(seed: int, size: int = 12) -> Manuscript:
    """A manuscript of `size` steps, half of them wrong. A chain ends at its mistake."""
    rng, style = random.Random(seed), STYLES[seed % len(STYLES)]
    chosen, left = [], {True: size // 2, False: size // 2}
    while any(left.values()):
        chain = rng.choice(chains())
        truths = [True] * rng.randint(0, len(chain) - 1) + [rng.random() < 0.5]
        if all(truths.count(truth) <= count for truth, count in left.items()):
            left = {truth: count - truths.count(truth) for truth, count in left.items()}
            chosen.append([])
            for step, true in zip(chain, truths, strict=False):
                side = typeset(tree(step.right if true else step.wrong), style)
                chosen[-1].append(Planted(step, true, f"{style.fill(step.relation)} {side}"))

    sides = [" ".join(f"{x.step.left} {x.step.right} {x.step.wrong}" for x in chain) for chain in chosen]
    markdown, one_setting = style.main.endswith(".md"), seed % 2 == 0
    parts = [declarations(" ".join(sides), style, rng)] if one_setting else []
    for chain, used in zip(chosen, sides, strict=True):
        text = passage(chain, style, rng)
        if not one_setting:
            text = f"{declarations(used, style, rng)}\n{text}"
            text = f"## A lemma\n\n{text}" if markdown else f"\\begin{{lemma}}\n{text}\n\\end{{lemma}}"
        parts.append(text)
    files = documents("\n\n".join(parts) + "\n", style)
    places = [(name, k + 1) for name, text in files.items() for k, line in enumerate(text.split("\n")) if "\0" in line]
    steps = dict(zip(places, (planted for chain in chosen for planted in chain), strict=True))
    return Manuscript(style, {name: text.replace("\0", "") for name, text in files.items()}, steps)


def documents(body: str, style: Style) -> dict[str, str]:
    if style.main.endswith(".md"):
        return {style.main: f"# Notes\n\n{body}"}
    preamble, files = style.preamble, {}
    if style.inputs:
        preamble, body, files = r"\input{macros}", r"\input{results.tex}", {"macros.tex": preamble, "results.tex": body}
    head = "\\documentclass{article}\n\\usepackage{amsmath,amssymb,mathtools}\n\\newtheorem{lemma}{Lemma}"
    return files | {
        style.main: f"{head}\n{preamble}\n\\begin{{document}}\n\\section{{Results}}\n{body}\n\\end{{document}}\n"
    }
