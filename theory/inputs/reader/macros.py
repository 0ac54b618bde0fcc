"""An author's own macros: reading their definitions, and writing them out. TeX is never run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from theory.inputs.reader import vocabulary
from theory.models.errors import BadInput

MAX_EXPANSIONS = 5000  # in one formula
MAX_LENGTH = 100_000  # characters of one formula, written out
COMMENT = re.compile(r"(?<!\\)((?:\\\\)*)%.*")
DEFINITION = re.compile(
    r"\\(?P<command>(?:(?:re)?new|provide)command|DeclareRobustCommand|[gex]?def|let|DeclareMathOperator"
    r"|DeclarePairedDelimiterX?|(?:New|Renew|Provide|Declare)DocumentCommand)(?![A-Za-z])"
    r"\*?\s*(?P<brace>\{\s*)?\\(?P<name>[A-Za-z@]+|.)(?(brace)\s*\})"
)
_CALL = re.compile(r"\\([A-Za-z@]+|.)", re.DOTALL)
_ONE_TOKEN = re.compile(r"\s*(\\[A-Za-z@]+|\\.|[^{}\s])", re.DOTALL)
_BRACKETS = re.compile(r"\\.|[][{}]", re.DOTALL)
_OLD_FONT = re.compile(r"(?<![_^])\{ *\\(cal|rm|bf|sf|it)(?![A-Za-z]) *([A-Za-z]+) *\}")
_SPECIFIED = re.compile(r"([A-Za-z])(?:\{((?:[^{}]|\{[^{}]*\})*)\})?")
_ABSENT = "-NoValue-"
_NEEDED = ("m", "")


@dataclass(frozen=True)
class Macro:
    """Each argument has a letter and a default, as in \\NewDocumentCommand.

    An m is needed, an o is optional in square brackets, an O is that with a default, and an s is a star.
    """

    body: str
    arguments: Sequence[tuple[str, str]] = ()


Macros = Mapping[str, Macro]


def group(text: str, at: int, brackets: str = "{}") -> tuple[str, int] | None:
    """Return what the brackets at a place hold, after any spaces, and where they end. It is None if there are none."""
    opening, depth = re.compile(rf"\s*\{brackets[0]}").match(text, at), 0
    if not opening:
        return None
    for match in _BRACKETS.finditer(text, opening.end()):
        if depth == 0 and match[0] == brackets[1]:
            return text[opening.end() : match.start()], match.end()
        depth += {"{": 1, "}": -1}.get(match[0], 0)
    return None


def argument(text: str, at: int) -> tuple[str, int]:
    """Return a group in braces or else one token, and where it ends."""
    token = _ONE_TOKEN.match(text, at)
    return group(text, at) or ((token[1], token.end()) if token else ("", at))


def definition(match: re.Match[str], macros: Macros) -> tuple[dict[str, Macro], int]:
    """Return what a match of DEFINITION defines, and where it ends."""
    text, at, command, name = match.string, match.end(), match["command"], match["name"]
    if command == "let":
        equals = re.compile(r"\s*=").match(text, at)
        other, at = argument(text, equals.end() if equals else at)
        return {name: macros.get(other[1:], Macro(other if other[1:] in macros else other.replace("\\", "\\@", 1)))}, at
    arguments = []
    if command.endswith("def"):
        parameters = text[at : at + 60].partition("{")[0]
        arguments = [_NEEDED] * parameters.count("#") if re.fullmatch(r"(\s|#\d)*", parameters) else [("?", "")]
        at += len(parameters)
    elif command.endswith("DocumentCommand"):
        specification, at = argument(text, at)
        arguments = _SPECIFIED.findall(specification)
    elif (count := group(text, at, "[]")) and count[0].strip().isdigit():
        arguments, at = [_NEEDED] * min(int(count[0]), 9), count[1]
        if default := group(text, at, "[]"):
            arguments[:1], at = [("O", default[0])], default[1]
    body, at = argument(text, at)
    if command == "DeclareMathOperator":
        body = body if "\\" in body.replace("\\,", "") else rf"\operatorname{{{body}}}"
    elif command.startswith("DeclarePairedDelimiter"):
        right, at = argument(text, at)
        inside, at = argument(text, at) if command.endswith("X") else ("#1", at)
        inside = re.sub(r"#(\d)", lambda x: f"#{int(x[1]) + 2}", inside.replace("\\delimsize", ""))
        arguments = [("s", ""), ("o", ""), *(arguments or [_NEEDED])]
        body = rf"\left{body} {inside} \right{right} "
    is_kept = command.lower().startswith("provide") and (name in macros or name in vocabulary.ALL)
    return {} if is_kept else {name: Macro(body, arguments)}, at


def definitions(preamble: str) -> dict[str, Macro]:
    """Read all the definitions in a text."""
    text, macros, at = COMMENT.sub(r"\1", preamble), dict[str, Macro](), 0
    while match := DEFINITION.search(text, at):
        new, at = definition(match, macros)
        macros |= new
    return macros


def _called(name: str, macro: Macro, text: str, at: int) -> tuple[str, int]:
    """Return a macro's body with the arguments that stand at a place, and where these end."""
    given = {}
    for number, (kind, default) in enumerate(macro.arguments, 1):
        if kind == "m":
            found, at = argument(text, at)
        elif kind in "oO":
            found, at = group(text, at, "[]") or (default if kind == "O" else _ABSENT, at)
        elif kind == "s":
            found = "*" if text.startswith("*", at) else ""
            at += len(found)
        else:
            raise BadInput(f"\\{name} takes its arguments in a way that is not read")
        given[f"#{number}"] = found
    return re.sub(r"#\d", lambda x: given.get(x[0], "") + " ", macro.body.replace("\n", " ")), at


def _chosen(name: str, text: str, at: int) -> tuple[str, int]:
    """Take the branch of \\IfNoValueTF, \\IfValueT, \\IfBooleanTF and their like."""
    tested, at = argument(text, at)
    is_true = {"N": tested.strip() == _ABSENT, "V": tested.strip() != _ABSENT, "B": tested.strip() == "*"}[name[2]]
    kept = ""
    for branch in re.sub("^If[A-Za-z]*?(?=[TF]+$)", "", name):
        found, at = argument(text, at)
        kept = found if (branch == "T") == is_true else kept
    return kept, at


def expanded(text: str, macros: Macros) -> str:
    """Write out the macros in a formula. Its line breaks stay, and no others come in."""
    at = count = 0
    while match := _CALL.search(text, at):
        name, at = match[1], match.end()
        if re.fullmatch("If(NoValue|Value|Boolean)(TF|T|F)", name):
            body, end = _chosen(name, text, at)
        elif name in macros:
            body, end = _called(name, macros[name], text, at)
        else:
            continue
        is_script = text[: match.start()].rstrip().endswith(("^", "_")) and body.strip()[:1] not in "^_"
        body = f"{{{body}}}" if is_script else f" {body} "  # after ^ or _, a macro counts as one token
        lost = text.count("\n", match.start(), end) - body.count("\n")
        text, at, count = text[: match.start()] + body + "\n" * lost + text[end:], match.start(), count + 1
        if count > MAX_EXPANSIONS or len(text) > MAX_LENGTH:
            raise MacroLoop(f"the macro \\{name} expands without end")
    return _OLD_FONT.sub(r"\\math\1{\2}", text.replace("\\@", "\\"))


class MacroLoop(BadInput):
    """A macro calls itself, or grows past any formula's length."""
