"""This module writes pieces of HTML that need no network and no script.

Mathematics becomes MathML, and all else is escaped.
"""

import base64
import html
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import SequenceMatcher
from functools import cache
from xml.etree import ElementTree

import jinja2
import sympy as sp
from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

from reports import prose
from reports.cells import Cell, formula_cell
from theory.plumbing.text import printable
from theory.printing import lines
from theory.printing.formula import Formula

_SHORTER = {r"\stackrel{<}{\sim}": r"\lesssim ", r"\stackrel{>}{\sim}": r"\gtrsim ", r"\mathop": "", "{,}": r"\text{,}"}
_BREAK = Markup("<wbr>")  # a browser breaks no line inside a formula
_UNBROKEN = Markup('<span class="unbroken">{}{}</span>')  # but does so between a formula and its comma


def text(value: object) -> Markup:
    return escape(printable(value))


def words(part: prose.Part) -> Markup:
    return Markup("<code>{}</code>").format(text(part.text)) if part.is_code else text(part.text)


def page(template: str, filters: Mapping[str, Callable[..., object]], **content: object) -> str:
    """Fill in one of our templates. Whatever is not `Markup` is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda x: x if isinstance(x, Markup) else printable(x),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= filters
    return templates.get_template(template).render(content)


def picture(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


@cache
def mathml(latex: str) -> Markup:
    for long, short in _SHORTER.items():
        latex = latex.replace(long, short)
    latex = re.sub(r"\\mathrm\{([A-Za-z]{2,})\}", r"\\text{\1}", latex)
    latex = re.sub(r"\\[bB]igg?[lr]?(?=\\)", "", latex)  # the library would print the next command's name
    root = convert_to_element(latex)
    # The library leaves entities in its text, and its own way to a string would unescape users' text with them.
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        if element.tag == "mi" and element.text == "~":  # the library takes \sim for a letter
            element.tag, element.text = "mo", "∼"
        if element.tag == "mo" and element.text in ("/", "‖", "|", "·", "⋅"):
            element.attrib |= {"lspace": "0", "rspace": "0"} | (
                {} if "fence" in element.attrib else {"stretchy": "false"}
            )
    root.attrib = {}
    return Markup(ElementTree.tostring(root, "unicode", short_empty_elements=False))


def _pieces(latex: str) -> list[str]:
    """An empty group before a sign keeps the space on both its sides."""
    first, *rest = lines.terms(latex, brackets=False)
    return [first, *("{}" + x for x in rest)]


def _atoms(sentence: str) -> list[Markup]:
    """Split a sentence into its words and the pieces of its formulas."""
    found: list[Markup] = []
    for part in prose.parts(sentence):
        if part.latex:
            *first, last = map(mathml, _pieces(part.latex))
            found += [*(x + _BREAK for x in first), last]
        elif found and found[-1].endswith("</math>") and part.text.startswith(tuple(",.;:")):
            found[-1] = _UNBROKEN.format(found[-1], part.text[0])
            found.append(text(part.text[1:]))
        else:
            found.append(words(part))
    return found


def typeset(sentence: str) -> Markup:
    """Typeset a sentence of ours."""
    return Markup().join(_atoms(sentence))


def compared(printed: str, corrected: str) -> tuple[Markup, Markup]:
    """Typeset two sentences of ours, and mark the mathematics in which they differ."""
    sides = _atoms(printed), _atoms(corrected)

    def bare(atom: Markup) -> str:
        return atom.striptags().strip(" +−=,.;:")

    before, after = ([*map(bare, side)] for side in sides)
    same = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()

    def marked(atoms: list[Markup], kept: Collection[int]) -> Markup:
        mark = Markup("<mark>{}</mark>").format
        return Markup().join(mark(x) if k not in kept and "<math" in x else x for k, x in enumerate(atoms))

    first, second = (marked(sides[k], {x[k] + j for x in same for j in range(x.size)}) for k in (0, 1))
    return first, second


def _formula(pieces: Iterable[str]) -> Markup:
    return _BREAK.join(mathml(rf"\displaystyle {{}}{x}" if k else rf"\displaystyle {x}") for k, x in enumerate(pieces))


def formula(latex: str) -> Markup:
    return _formula(lines.terms(latex, brackets=False))


def cell(content: Cell, numeric: bool = False) -> Markup:
    return _formula(content.math) if content.math and not numeric else text(content.text)


def reading(parts: Iterable[str | sp.Basic | Formula]) -> Markup:
    """Typeset words and formulas, such as a user's claim as it was read."""
    return Markup().join(
        text(prose.with_raised_powers(x)) if isinstance(x, str) else _formula(formula_cell(x).math) for x in parts
    )
