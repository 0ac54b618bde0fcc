"""Find the mathematics in our own sentences, which write it in Unicode, and give it as LaTeX.

Nothing is rearranged: a slash stays a slash. Users' sentences never come here, as they stay text.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from reports.escaping import latex_text, math_character
from theory.plumbing.text import printable

_OPERATORS = set("=+−<>≤≥≠≈≃≲≳→~×∈±")
_FUNCTIONS = "log|exp|det|max|min"
_SHORT_WORDS = "al|an|as|at|be|by|do|et|go|if|in|is|it|no|of|on|or|so|to|up|we"
_SIGN = re.compile(r"[=<>+^_/|~·±×²³¹Α-ωᵀ\u0302ŵ\u2016\u2032\u2070-\u209f\u2190-\u230b]")
_UP, _DOWN = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ", "₀₁₂₃₄₅₆₇₈₉"
_ATOM = re.compile(rf"\d+(?:[.,]\d+)*|(?:{_FUNCTIONS}|[tT]r|poly)(?![a-z])|[a-z]{{4,}}|.\u0302?")
_PAIRS = {"(": ")", "{": "}"}


@dataclass(frozen=True)
class Part:
    text: str
    latex: str = ""  # of a formula
    is_code: bool = False


def _closing(text: str, start: int) -> int:
    """Return where the bracket at `start` closes, or 0."""
    depth = 0
    for k in range(start, len(text)) if text[start : start + 1] in _PAIRS else ():
        depth += (text[k] == text[start]) - (text[k] == _PAIRS[text[start]])
        if not depth:
            return k
    return 0


def _operand(text: str, start: int, pattern: str) -> tuple[str, int]:
    """Return what a root or a script applies to, without its brackets, and where the rest begins."""
    if end := _closing(text, start):
        return _formula(text[start + 1 : end]), end + 1
    found = re.compile(pattern).match(text, start)
    return (_formula(found[0]), found.end()) if found else ("", start)


def _atom(text: str) -> str:
    if re.fullmatch(_FUNCTIONS, text):
        return rf"\{text} "
    if re.fullmatch("[A-Za-z]{2,}", text):
        return rf"\mathrm{{{text}}}"
    if (letters := unicodedata.normalize("NFD", text)).endswith("\u0302") and len(letters) == 2:
        return rf"\hat{{{math_character(letters[0])}}}"
    return text.replace(",", "{,}") if text[0].isascii() and text[0].isdigit() else math_character(text[0])


def _formula(text: str) -> str:
    source, at, scripts = "", 0, ""  # those that the last atom has
    while at < len(text):
        mark, letter = "", text[at]
        if letter in _UP + _DOWN:
            mark, own = ("^", _UP) if letter in _UP else ("_", _DOWN)
            run = text[at : len(text) - len(text[at:].lstrip(own))]
            inner, at = unicodedata.normalize("NFKC", run).replace("−", "-").replace("T", r"\top "), at + len(run)
        elif letter in "^_":
            mark, (inner, at) = letter, _operand(text, at + 1, r"−?[0-9]+(\.[0-9]+)?|[a-z]+|[A-ZΑ-ω]")
        elif letter == "√":
            inner, at = _operand(text, at + 1, rf"(det )?([0-9]+|[A-Za-zΑ-ω])[{_DOWN}]*")
            inner = rf"\sqrt{{{inner}}}"
        else:
            atom = _ATOM.match(text, at)
            assert atom is not None
            inner, at = _atom(atom[0]), atom.end()
        source += "{}" * (mark in scripts) + f"{mark}{{{inner}}}" if mark else inner
        scripts = scripts + mark if mark else ""
    return source


def _core(word: str) -> str:
    return word.lstrip("([").rstrip(".,;:)]")


def _is_mathematics(words: list[str], k: int) -> bool:
    before, after = words[k - 1] if k else ".", words[k + 1] if k + 1 < len(words) else ""
    word, is_operand = _core(words[k]), before in _OPERATORS or after in _OPERATORS
    has_word = re.search("[a-z]{3}", re.sub(f"{_FUNCTIONS}|poly|diag", "", word))
    if "++" in word or re.search("[`'’\"]", word) or (has_word and "·" not in word):
        return False
    if _SIGN.search(word) or re.search(r"\w\(|\)\w", word) or (word in ("max", "II") and is_operand):
        return True
    if word == "a":
        return is_operand or after == "and" or words[k].endswith(",")
    if word == "A":
        return is_operand or not before.endswith((".", ":")) or after in ("is", "and", "becomes")
    if re.fullmatch(r"[0-9][0-9.,]*", word):
        return is_operand or "[" in before or bool(re.search(r"\w\([^)]*,$", before))  # or a further argument
    is_name = re.fullmatch(r"[0-9]*[a-z]{0,2}[A-Z]?", word) and not re.fullmatch(_SHORT_WORDS, word)
    is_unit = word == "s" and before[-1:].isdigit()
    return bool(word and is_name and not is_unit and not before.startswith(("Figure", "Appendix")))


def _sentence(text: str) -> Iterator[Part]:
    """A formula is the words that operators join."""
    words, run = text.split(" "), []
    marks = [*(_is_mathematics(words, k) for k in range(len(words))), False]
    for k, word in enumerate(words):
        space = " " * (k + 1 < len(words))
        if not marks[k]:
            yield Part(word + space)
            continue
        run.append(word)
        if not (marks[k + 1] and (word in _OPERATORS or words[k + 1] in _OPERATORS or word.endswith(("det", "max")))):
            whole, run = " ".join(run), []
            formula = whole.removesuffix(".)").rstrip(".,;:")
            yield from (Part(formula, _formula(formula)), Part(whole[len(formula) :] + space))


def parts(text: str) -> list[Part]:
    """Split a sentence into words, formulas and code. Only the backticks around code are lost."""
    pieces = re.split("`([^`]+)`", printable(text))
    return [x for k, piece in enumerate(pieces) for x in ([Part(piece, is_code=True)] if k % 2 else _sentence(piece))]


def with_raised_powers(text: str) -> str:
    """Write what SymPy printed, "v**2 > 2*c**2", as "v² > 2·c²"."""
    raised = re.sub(
        r"\*\*(?:([0-9])(?![0-9.])|\((-[0-9])\))",
        lambda found: (found[1] or found[2]).translate(str.maketrans("0123456789-T", _UP)),
        text,
    )
    return re.sub(r"(?<=[\w)])\*(?=[\w(])", "·", raised)


def to_latex(text: str) -> str:
    return "".join(f"${x.latex}$" if x.latex else latex_text(x.text) for x in parts(text))
