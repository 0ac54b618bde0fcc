"""Keep text as text in LaTeX, Markdown and CSV."""

import re
import unicodedata
from itertools import accumulate

import sympy as sp

from theory.inputs.tokens import plain_name
from theory.models.errors import BadInput
from theory.plumbing.text import printable

_TEXT = {x: f"\\{x}" for x in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",  # after \\ it would open an optional argument
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "…": r"\ldots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
_MATH = {"<": "<", ">": ">", "|": "|", "−": "-", "′": "'", "″": "''", "‖": r"\|", "½": "1/2"} | {
    sign: f"\\{name}"
    for sign, name in zip(
        "±×·≤≥≠≈≃→∞√∑⌈⌉∈∂∝",
        "pm times cdot le ge ne approx simeq to infty surd sum lceil rceil in partial propto".split(),  # noqa: SIM905
        strict=True,
    )
}
_MATH |= {"≲": r"\stackrel{<}{\sim}", "≳": r"\stackrel{>}{\sim}"}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_MATH_ACCENTS = {"\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0307": "dot"}


def _character(letter: str) -> str:
    """For pdfLaTeX with no packages. What it cannot show appears as its code point."""
    if letter in _TEXT:
        return _TEXT[letter]
    if letter in _MATH:
        return f"${{{_MATH[letter]}}}$"
    if letter.isascii():
        return letter
    if letter.isspace():
        return " "
    form, plain = unicodedata.decomposition(letter), unicodedata.normalize("NFKC", letter)
    if form.startswith(("<super>", "<sub>")) and re.fullmatch("[\\w+−]", plain) and (plain.isascii() or plain == "−"):
        return f"${'^' if 'super' in form else '_'}{{{plain.replace('−', '-')}}}$"
    if re.fullmatch("[Α-Ωα-ω]", plain):
        return f"${sp.latex(sp.Symbol(plain_name(plain)))}$"
    return f"{{[}}U+{ord(letter):04X}{{]}}"


def math_character(letter: str) -> str:
    """The same in math mode."""
    if letter == "~" or letter in _MATH:
        return _MATH.get(letter, r"\sim") + " "
    if re.fullmatch(r"[A-Za-z0-9 ()\[\]+=/.,;:!*-]", letter):
        return letter
    text = _character(letter)
    return text[1:-1] + " " if text[0] == "$" and text[1] not in "^_" else rf"\mbox{{{text}}}"


def latex_text(text: object) -> str:
    parts: list[str] = []
    quoted = re.sub(r'(?<![^\s(])"(?=\S)', "“", printable(text))  # TeX has no straight quote
    for letter in unicodedata.normalize("NFD", quoted):
        if letter in _ACCENTS and parts and re.fullmatch("[A-Za-z]", parts[-1]):
            parts[-1] = f"\\{_ACCENTS[letter]}{{{parts[-1]}}}"
        elif letter in _MATH_ACCENTS and parts and re.fullmatch(r"\$\\?[A-Za-z]+\$", parts[-1]):  # a Greek letter
            parts[-1] = f"$\\{_MATH_ACCENTS[letter]}{{{parts[-1][1:-1]}}}$"
        elif letter == "\u0338" and parts and parts[-1] == "=":  # NFD takes ≠ apart
            parts[-1] = _character("≠")
        else:
            parts.append(_character(letter))
    return re.sub("-(?=-)", "-{}", "".join(parts))  # two hyphens are no dash


def latex_symbol(name: str) -> str:
    """A symbol's name in math mode. SymPy would pass an odd name through as it is."""
    if re.fullmatch("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?", plain := plain_name(name)):
        text = sp.latex(sp.Symbol(plain))
        return rf"\mathit{{{text}}}" if text.isalpha() and len(text) > 1 else text
    return rf"\mbox{{{latex_text(name)}}}"


def is_balanced(source: str) -> bool:
    """Whether its braces and dollar signs pair up."""
    bare = re.sub(r"\\.", "", source)
    depths = list(accumulate((x == "{") - (x == "}") for x in bare)) or [0]
    return min(depths) >= 0 == depths[-1] == bare.count("$") % 2


def latex_source(what: str, source: str) -> str:
    """The user's own LaTeX. What would break the rest of their document is refused here, where the cause is known."""
    if found := re.search(r"[\a\b\f\v]|[\t\r](?=[a-z])", source):
        raise BadInput(f"{what} holds the control character {found[0]!r}; write LaTeX as a raw string, r'...'")
    if not is_balanced(source):
        raise BadInput(f"{what} has a brace or a $ without its partner: {printable(source)}")
    if "%" in re.sub(r"\\.", "", source):
        raise BadInput(f"{what} is LaTeX, where % starts a comment; write \\%: {printable(source)}")
    return printable(source)


def latex_label(label: str) -> str:
    """A label has to match the user's \\ref, so it is refused rather than changed."""
    if not isinstance(label, str) or not re.fullmatch(r"[\w:./+ -]+", label, re.ASCII):
        raise BadInput(f"label may hold letters, digits, spaces and _:./+- only, got {label!r}")
    return label


def markdown_text(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", printable(text))


def csv_text(text: object) -> str:
    """Spreadsheets run a cell that starts like a formula."""
    plain = printable(text)
    return f"'{plain}" if plain.lstrip().startswith(("=", "+", "-", "@")) else plain
