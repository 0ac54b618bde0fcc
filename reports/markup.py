"""A text is a list of parts: words, formulas and code. This module writes any text as LaTeX, Markdown or HTML.

A part that is a plain string is escaped in every format, so users' words stay words. The HTML needs no script.
"""

import math
import re
from functools import cache
from html import unescape
from pathlib import Path
from typing import TypeAlias
from xml.etree import ElementTree

import jinja2
from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

from reports.escaping import latex_text, markdown_text
from theory.plumbing.text import printable
from theory.printing import lines

Text: TypeAlias = list[str]

_SCALE = 0.87  # of widths at 10 pt: Computer Modern is drawn wider at 8 pt
_LONGEST_WORD = 200  # points. TeX may break a longer one anywhere


class Math(str):
    """This part is a formula, as LaTeX that we wrote."""


class Code(str):
    """This part is set in typewriter type."""


class Source(str):
    """This part is LaTeX of the user's own, for LaTeX output only."""


def width(source: str) -> float:
    """Estimate how many points wide some LaTeX is in the 8 pt type of a table."""
    return _SCALE * lines.width(source, is_math=False)


def _displayed(formula: str) -> str:
    """A fraction in the style of running text would be too small."""
    return rf"\displaystyle {formula}" if r"\frac" in formula else formula


def _latex_word(word: str, room: float) -> str:
    source = latex_text(word)
    return source if width(source) <= min(room, _LONGEST_WORD) else latex_text(word, between=r"\allowbreak{}")


def _latex(part: str, room: float) -> str:
    if isinstance(part, Source):
        return part
    if isinstance(part, Math):
        breakable = r"\allowbreak ".join(lines.pieces(part, room / _SCALE))
        return f"${_displayed(breakable)}$"
    source = " ".join(_latex_word(word, room) for word in part.split(" "))
    return rf"\texttt{{{source}}}" if isinstance(part, Code) else source


def latex(text: Text, room: float = math.inf) -> str:
    """Write a text so that TeX can break it into lines of `room` points."""
    return "".join(_latex(part, room) for part in text)


def _markdown(part: str) -> str:
    if isinstance(part, Math):  # a bar would end a table's cell, and two backslashes would be read as one
        return "$" + part.replace("|", r"\vert ").replace(r"\\", r"\cr ").strip() + "$"
    return f"`{part}`" if isinstance(part, Code) else markdown_text(part)


def markdown(text: Text) -> str:
    return "".join(map(_markdown, text))


@cache
def mathml(formula: str) -> Markup:
    formula = re.sub(r"\\mathrm\{([A-Za-z]{2,})\}", r"\\text{\1}", formula)
    root = convert_to_element(re.sub(r"\\[bB]igg?[lr]?(?=\\)|\\mathop", "", formula))  # it would print these names
    # The library leaves entities in its text, and its own way to a string would unescape users' text with them.
    for element in root.iter():
        element.text = element.text and unescape(element.text)
        if element.tag == "mi" and element.text == "~":  # the library takes \sim for a letter
            element.tag, element.text = "mo", "∼"
        if element.tag == "mo" and element.text in ("/", "‖", "|", "·"):  # a letter is neither padded nor stretched
            element.tag = "mi"
    root.attrib = {}
    return Markup(ElementTree.tostring(root, "unicode", short_empty_elements=False))


def _html(part: str) -> Markup:
    if isinstance(part, Math):
        return mathml(_displayed(part))
    words = escape(printable(part))
    return Markup("<code>{}</code>").format(words) if isinstance(part, Code) else words


def html(text: Text) -> Markup:
    return Markup().join(map(_html, text))


def filled(template: str, **content: object) -> str:
    """Fill in one of our templates. A list that it prints is a text, and any other value is words."""
    write = {".tex": latex, ".md": markdown, ".html": html}[Path(template).suffix]

    def printed(value: object) -> Markup:
        return value if isinstance(value, Markup) else Markup(write(value if isinstance(value, list) else [str(value)]))

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=printed,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template(template).render(content)
