"""The macros that are read, those that are refused for a reason, and those that a string has damaged."""

import difflib
import re

from theory.inputs.reader import arithmetic
from theory.models import values
from theory.models.errors import BadInput


def _by_macro(groups: dict[str, str]) -> dict[str, str]:
    """Turn round a table that lists, for each meaning, the macros that have it."""
    return {macro: meaning for meaning, macros in groups.items() for macro in macros.split()}


_GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi
psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega ell"""
VARIANTS = ("varepsilon", "vartheta", "varphi", "varrho", "varkappa", "varsigma")
LETTERS = (*_GREEK.split(), *VARIANTS)
RELATIONS = ("==", "<", "<=", ">", ">=", "!=", ":=", "=:", "≈", "→", "∼", "∈", "⪯", "⪰", "≺", "≻")
OPERATORS = _by_macro(
    {
        "*": "cdot times ast",
        "/": "div",
        "<": "lt",
        ">": "gt",
        "<=": "le leq leqslant",
        ">=": "ge geq geqslant",
        "!=": "ne neq",
        ":=": "coloneqq triangleq coloneq doteq",
        "=:": "eqqcolon",
        "==": "equiv",
        "≈": "approx simeq asymp propto lesssim gtrsim ll gg cong",
        "→": "to rightarrow longrightarrow",
        "∼": "sim",
        "∈": "in",
        "⪯": "preceq",
        "⪰": "succeq",
        "≺": "prec",
        "≻": "succ",
        "⟨": "langle",
        "⟩": "rangle",
        "mid": "mid",
        "sum": "sum",
        "and": "land wedge",
        "or": "lor vee",
        "frac": "frac dfrac tfrac cfrac nicefrac",
        "sqrt": "sqrt",
        "\\{": "{ lbrace",
        "\\}": "} rbrace",
        "[": "lbrack",
        "]": "rbrack",
        "|": "vert",
        "‖": "| Vert",
        "left|": "lvert",
        "right|": "rvert",
        "left‖": "lVert",
        "right‖": "rVert",
    }
)
TRANSPOSES = ("top", "intercal")
DECORATIONS = _by_macro(
    {
        "bold": "mathbf boldsymbol bm pmb vec bf mathbold textbf",
        "hat": "hat widehat",
        "tilde": "tilde widetilde",
        "bar": "bar overline",
        "check": "check",
        "cal": "mathcal mathscr cal",
        "bb": "mathbb",
        "sf": "mathsf sf",
    }
)
FUNCTIONS = (*arithmetic.FUNCTIONS, *arithmetic.MATRIX_FUNCTIONS)
_REASONS = _by_macro(
    {
        "gives two formulas, one with + and one with -; write each by itself": "pm mp",
        "must hold one letter": " ".join(DECORATIONS),
        "is not worked out; give the closed form": "prod int lim partial nabla dot dots cdots ldots",
        "is not read; of matrices there are sums, products, powers, transposes, tr and det": "diag otimes odot dagger",
        "must be a superscript by itself": "top intercal",
        "may mean a derivative or another symbol; write another symbol with a subscript": "prime",
        "is not a real number": "infty",
        "is not read; write \\frac{a}{b}": "over",
        "is not read; write a percentage as a fraction": "%",
    }
)
_LAYOUT = "right rvert big bigl bigr bigg biggl biggr begin text textstyle textrm tag nonumber notag rm boxed tan"
ALL = {*LETTERS, *OPERATORS, *FUNCTIONS, *_REASONS, *_LAYOUT.split()}
_ESCAPES = {"\a": "a", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "\v": "v"}


def refusal(macro: str, place: int) -> BadInput:
    """Return the error for a macro that is not read, given without its backslash."""
    what = f"\\{macro[:40]} at character {place}"
    if macro in _REASONS:
        return BadInput(f"{what} {_REASONS[macro]}")
    close = difflib.get_close_matches(macro, [*LETTERS, *OPERATORS, *FUNCTIONS], n=1, cutoff=0.75)
    hint = f"did you mean \\{close[0]}?" if close else "write out what it stands for, or give a preamble"
    return BadInput(f"unknown macro {what if macro.isprintable() else values.shown(macro)}; {hint}")


def check_backslashes(text: str, is_plain: bool) -> None:
    """In a Python or TOML string, "\\frac" is a form feed and "rac"."""
    breaks_are_real = is_plain or re.search(r"\\[abfnrtv]", text)  # as other backslashes have survived
    for match in re.finditer("([\a\b\f\n\r\t\v])([A-Za-z]+)", text):
        macro, one_letter = _ESCAPES[match[1]] + match[2], len(match[2]) == 1  # a line may well start with u or e
        if match[1] in "\a\b\f\v" or (macro in ALL and not (one_letter and breaks_are_real)):
            raise BadInput(
                f"the string has swallowed the backslash of \\{macro[:40]} at character {match.start() + 1}; "
                f"write r\"…\" in Python or '…' in TOML, or put a space before {match[2]} if it starts a line"
            )
