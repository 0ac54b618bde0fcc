"""Find the mathematics in our own sentences, which write it in Unicode, and give it as LaTeX.

Nothing is rearranged: a slash stays a slash. What `standard` cannot typeset stays text.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from reports import markup
from reports.markup import Code, Math, Text
from reports.standard_math import standard

_OPERATOR = "[=+−<>≤≥≠≈≃≲≳→∼×∈±]"
_UP, _DOWN = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ", "₀₁₂₃₄₅₆₇₈₉ᵢ"
_NO_SYMBOL = r"(?:^|(?<=\. ))A (?!is|and)[a-z]+|Y\. Zhang"  # the article and the initial
_TERM = re.compile(rf"(?:{_NO_SYMBOL}|(?:{_OPERATOR} )?\S+(?: {_OPERATOR} \S+)*) ?| ")  # words that operators join
_SIGN = re.compile(rf"{_OPERATOR}|[_^/|‖′·√∞ŵΑ-ω{_UP}{_DOWN}\u0302]|\w\(")
_SYMBOL = re.compile(r"\(?(?:[b-z]|a,|[a-z]?[A-Z])[).,;:]* ?")
_WORD = re.compile(r"(?!log|exp|det|max|min|diag|poly)(?<![a-z])[a-z]{3}|\+\+|['’\"]")
_BRACKETS = r"\((?P<inside>(?:[^()]|\([^()]*\))*)\)"
_APPLIED = re.compile(rf"(?P<mark>[_^√])(?:{_BRACKETS}|(?P<bare>[0-9]+|[a-z]*j|(?:det )?\w[{_DOWN}]*))")


def _is_mathematics(term: str) -> bool:
    is_word = _WORD.search(term) and not re.search(f" {_OPERATOR} |·", term)
    return bool(not is_word and (_SIGN.search(term) or _SYMBOL.fullmatch(term)))


def _braced(text: str) -> str:
    """Put what each root and each script applies to in braces, and leave out its brackets."""
    return _APPLIED.sub(lambda x: f"{x['mark']}{{{_braced(x['inside'] or x['bare'] or '')}}}", text)


def _latex(formula: str) -> str | None:
    source = re.sub(f"[{_UP}]+", r"^{\g<0>}", re.sub(f"[{_DOWN}]+", r"_{\g<0>}", _braced(formula)))
    source = unicodedata.normalize("NFKC", source.replace("ᵀ", "⊤")).replace("ŵ", "w\u0302")
    source = re.sub(r"[a-z]{3,}|[tT]r(?=\()", r"\\operatorname{\g<0>}", source)
    source = re.sub("(.)\u0302", r"\\hat{\1}", source).replace("√", r"\sqrt")
    return standard(re.sub(rf"(?<!{_OPERATOR})(?<!det}}|max}}) (?!{_OPERATOR})", r"\\ ", source))  # TeX drops spaces


def _sentence(sentence: str) -> Iterator[str]:
    for is_formula, terms in groupby(_TERM.findall(sentence.replace(" ~ ", " ∼ ")), _is_mathematics):
        whole = "".join(terms)
        formula = whole.rstrip(".,;: ").removesuffix(".)")
        if is_formula and (source := _latex(formula)):
            yield Math(source)
            whole = whole.removeprefix(formula)
        yield whole


def typeset(sentences: str) -> Text:
    """Split some sentences of ours into words, formulas, and the code between backticks."""
    pieces = re.split("`([^`]+)`", sentences)
    return [part for k, piece in enumerate(pieces) for part in ([Code(piece)] if k % 2 else _sentence(piece))]


def with_raised_powers(text: str) -> str:
    """Write what SymPy printed, "v**2 > 2*c**2", as "v² > 2·c²"."""
    raised = re.sub(r"\*\*([0-9])(?![0-9.])", lambda found: _UP[int(found[1])], text)
    return re.sub(r"(?<=[\w)])\*(?=[\w(])", "·", raised)


def to_latex(sentences: str) -> str:
    return markup.latex(typeset(sentences))
