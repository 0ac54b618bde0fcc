"""Keep text as text in LaTeX, Markdown and CSV."""

import re
import unicodedata

import sympy as sp
from pylatexenc.latexencode import UnicodeToLatexEncoder

from theory.inputs.tokens import plain_name
from theory.models.errors import BadInput
from theory.plumbing.text import printable

_ENCODER = UnicodeToLatexEncoder(replacement_latex_protection="braces-after-macro", unknown_char_warning=False)
# The library's LaTeX for these needs no package. That for many other characters does.
_KNOWN = re.compile("[ -~¡-ňŊ-ſΑ-ωϑϕϖϱϵ‐-‖‘-•…′″€ℓ←-↔⇒⇔∀∂∃∇∈∉∏∑−∓∘∝∞∧-∫∼≃≈≡≠≤≥≪≫⊂⊃⊆⊗⊤⊥⋅⌈-⌋⟨⟩]")
_OWN = {
    "[": "{[}",  # after \\ it would open an optional argument
    "]": "{]}",
    "*": "{*}",
    "‑": "-",
    "`": r"\textasciigrave{}",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    # The library takes these from a font for text, which may be a bitmap, or from a package.
    "|": "$|$",
    "′": "$'$",
    "″": "$''$",
    "½": "$1/2$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "→": r"$\to$",
    "√": r"$\surd$",
    "≲": r"$\lesssim$",
    "≳": r"$\gtrsim$",
}
_ONLY_IN_T1 = re.compile(r"\\(k|dj|dh|th|ng|guillemot[a-z]+|quote[a-z]+base)\b", re.IGNORECASE)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328",
        "`'^~=u.\"rHvdcck",
        strict=True,
    )
)


def _character(letter: str) -> str:
    """Return one letter with its accents for pdfLaTeX. What that cannot show appears as its code point."""
    parts, plain = unicodedata.normalize("NFD", letter), unicodedata.normalize("NFKC", letter)
    if letter in _OWN:
        return _OWN[letter]
    if letter.isspace():
        return " "
    if parts[1:] and parts[-1] in _ACCENTS:
        base = _character(unicodedata.normalize("NFC", parts[:-1]))
        return rf"\{_ACCENTS[parts[-1]]}{{{base}}}"
    if letter[1:]:
        return "".join(map(_character, letter))
    script = {"<super>": "^", "<sub>": "_"}.get(unicodedata.decomposition(letter).partition(" ")[0])
    if script and re.fullmatch(r"[\w+−]", plain, re.ASCII):
        return f"${script}{{{plain.replace('−', '-')}}}$"
    if _KNOWN.match(letter) and (source := _ENCODER.unicode_to_latex(letter)).isascii():
        return re.sub(r"^\\ensuremath\{(.*)\}$", r"$\1$", source)
    return f"{{[}}U+{ord(letter):04X}{{]}}"


def latex_text(text: object, between: str = "") -> str:
    """Return LaTeX that shows a text as it is, with `between` between its letters."""
    quoted = re.sub(r'(?<![^\s(])"(?=\S)', "“", printable(text))  # TeX has no straight quote
    letters = map(_character, re.findall(".[\u0300-\u036f]*", unicodedata.normalize("NFC", quoted)))
    source = between.join(rf"{{\fontencoding{{T1}}\selectfont{x}}}" if _ONLY_IN_T1.search(x) else x for x in letters)
    return re.sub("-(?=-)", "-{}", source).replace("$$", "${}$")  # two hyphens are no dash


def latex_symbol(name: str) -> str:
    """Return a symbol's name for math mode. SymPy would pass an odd name through as it is."""
    if re.fullmatch("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?", plain := plain_name(name)):
        text = sp.latex(sp.Symbol(plain))
        return rf"\mathit{{{text}}}" if text.isalpha() and len(text) > 1 else text
    return rf"\mbox{{{latex_text(name)}}}"


def is_balanced(source: str) -> bool:
    """Tell whether the braces and dollar signs of some LaTeX pair up."""
    bare = re.sub(r"\\.", "", source)
    return bare.count("{") == bare.count("}") and bare.count("$") % 2 == 0


def latex_source(what: str, source: str) -> str:
    """What would break the rest of the user's document is refused here, where the cause is known."""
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
