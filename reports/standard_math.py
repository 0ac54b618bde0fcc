"""Write a stranger's formula anew from a list of standard commands, so that it can be typeset without harm.

Nothing is passed through. The result has every argument in braces and no bracket that needs a partner, so it compiles
under the preamble of `note.tex` whatever was typed.
"""

import re
from collections import deque

from reports.escaping import latex_text
from theory.printing import lines

_SYMBOLS = """
    alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi varpi rho varrho
    sigma varsigma tau upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
    ell infty partial nabla top bot intercal prime star ast dagger forall exists dots ldots cdots vdots ddots
    sum prod int cdot times pm mp circ odot otimes oplus wedge vee cup cap setminus mid perp colon quad qquad
    le leq leqslant ge geq geqslant ne neq ll gg sim simeq approx asymp equiv propto triangleq lesssim gtrsim
    prec preceq succ succeq in notin subset subseteq to rightarrow longrightarrow mapsto
    log ln exp det dim max min sup inf lim limsup liminf sin cos tan sinh cosh tanh Pr , : ; !
    { } | langle rangle lvert rvert lVert rVert vert Vert lfloor rfloor lceil rceil lbrace rbrace
"""
_OF_ONE = """
    sqrt hat widehat tilde widetilde bar overline underline dot ddot vec check underbrace overbrace
    mathbf mathrm mathit mathsf mathtt mathfrak mathbb mathcal boldsymbol operatorname mathop
"""
_ARGUMENTS = {f"\\{x}": 0 for x in _SYMBOLS.split()} | {f"\\{x}": 1 for x in _OF_ONE.split()}
_ARGUMENTS |= dict.fromkeys([r"\frac", r"\binom", r"\overset", r"\underset"], 2)
_SAME_AS = {r"\bm": r"\boldsymbol", r"\dfrac": r"\frac", r"\tfrac": r"\frac", r"\stackrel": r"\overset"}
_SAME_AS |= {"~": r"\;", "\\ ": r"\;"}
_SIZE = r"\\(?:left|right|middle|[bB]igg?[lr]?)(?![A-Za-z])\.?"  # of a bracket
_LAYOUT = r"&|\\\\|\\(?:label|tag)\s*\{[^{}]*\}|\\(?:nonumber|notag|(?:no)?limits|(?:display|text)style)(?![A-Za-z])"
_TEXT = r"\\(?:text|textrm|mbox)\{[A-Za-z0-9 .,:;()-]*\}"
_TOKEN = re.compile(rf"{_SIZE}|{_LAYOUT}|(?P<kept>{_TEXT}|\\[A-Za-z]+|\\.|\S)", re.DOTALL)
_END = "the end"  # which no command takes as its argument, so the tokens never run out
_DEEPEST = 8  # TeX sets an argument up to four times, so its work grows as a power of the depth
_WIDEST = 400  # points between two places at which a line may break


class _NotStandard(Exception):
    """The formula holds something that is not on the list, or is out of place."""


def _require(condition: object) -> None:
    if not condition:
        raise _NotStandard


def _argument(tokens: deque[str], depth: int) -> str:
    _require(depth < _DEEPEST)
    token = tokens.popleft()
    return _until("}", tokens, depth + 1) if token == "{" else _atom(token, tokens, depth + 1)


def _atom(token: str, tokens: deque[str], depth: int) -> str:
    if token in _ARGUMENTS:
        _require(token != r"\sqrt" or tokens[0] != "[")
        arguments = [_argument(tokens, depth) for _ in range(_ARGUMENTS[token])]
        if token in (r"\mathbb", r"\mathcal"):  # these fonts have other signs in the places of small letters
            _require(re.fullmatch("[A-Z]+", arguments[0]))
        return token + ("".join(f"{{{x}}}" for x in arguments) or " ")
    if token == "{":
        tokens.appendleft(token)
        return f"{{{_argument(tokens, depth)}}}"
    _require(re.fullmatch(rf"{_TEXT}|[A-Za-z0-9+\-=<>*.,:;!()\[\]|/]", token))
    return token


def _until(end: str, tokens: deque[str], depth: int) -> str:
    source, scripts = "", ""  # the scripts are those that the last atom has
    while (token := tokens.popleft()) != end:
        if token in ("^", "_", "'"):
            mark, script = ("^", r"\prime ") if token == "'" else (token, _argument(tokens, depth))
            if mark in scripts:
                source, scripts = source + "{}", ""
            source, scripts = f"{source}{mark}{{{script}}}", scripts + mark
        else:
            source, scripts = source + _atom(token, tokens, depth), ""
    return source + "{}" if scripts and depth else source  # TeX drops the braces round an accent with its scripts


def standard(source: str) -> str | None:
    """Return a formula that is safe to typeset and fits on a page, or None if it has to be shown as text."""
    found = (x["kept"] for x in _TOKEN.finditer(source) if x["kept"])
    tokens = deque([*(_SAME_AS.get(x, x) if x[0].isascii() else latex_text(x).strip("$") for x in found), _END])
    try:
        formula = _until(_END, tokens, 0)
    except _NotStandard:
        return None
    return formula if formula and max(map(lines.width, lines.terms(formula, brackets=False))) <= _WIDEST else None
