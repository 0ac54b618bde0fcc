"""An author's own macros: reading their definitions, and writing them out. TeX is never run."""

import re
from collections.abc import Iterator, Mapping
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
_ABSENT = "-NoValue-"


@dataclass(frozen=True)
class Macro:
    """A body, and a letter for each argument: m is needed, o is optional in square brackets, and s is a star."""

    body: str
    arguments: str = ""
    defaults: tuple[str, ...] = ()  # of the optional ones


Macros = Mapping[str, Macro]


def group(text: str, at: int, brackets: str = "{}") -> tuple[str, int] | None:
    """Return what the brackets at a place hold, after any spaces, and where they end. It is None if there are none."""
    start, depth = at + len(text[at : at + 200]) - len(text[at : at + 200].lstrip()), 0
    if text[start : start + 1] != brackets[0]:
        return None
    for match in _BRACKETS.finditer(text, start + 1):
        if depth == 0 and match[0] == brackets[1]:
            return text[start + 1 : match.start()], match.end()
        depth += {"{": 1, "}": -1}.get(match[0], 0)
    return None


def argument(text: str, at: int) -> tuple[str, int]:
    """Return a group in braces or else one token, and where it ends."""
    token = _ONE_TOKEN.match(text, at)
    return group(text, at) or ((token[1], token.end()) if token else ("", at))


def _signature(specification: str) -> tuple[str, tuple[str, ...]]:
    """Read the arguments of \\NewDocumentCommand."""
    kinds, defaults = "", []
    for kind, default in re.findall(r"([A-Za-z])(?:\{((?:[^{}]|\{[^{}]*\})*)\})?", specification):
        kinds += kind.lower()
        if kind in "oO":
            defaults.append(default if kind == "O" else _ABSENT)
    return kinds, tuple(defaults)


def definition(match: re.Match[str], macros: Macros) -> tuple[dict[str, Macro], int]:
    """Return what a match of DEFINITION defines, and where it ends."""
    text, at, command, name = match.string, match.end(), match["command"], match["name"]
    if command == "let":
        equals = re.compile(r"\s*=").match(text, at)
        other, at = argument(text, equals.end() if equals else at)
        return {name: macros.get(other[1:], Macro(other if other[1:] in macros else other.replace("\\", "\\@", 1)))}, at
    kinds, defaults = "", tuple[str, ...]()
    if command.endswith("def"):
        parameters = re.compile(r"[^{]{0,60}").match(text, at)
        assert parameters is not None
        kinds = "m" * parameters[0].count("#") if re.fullmatch(r"(\s|#\d)*", parameters[0]) else "?"
        at = parameters.end()
    elif command.endswith("DocumentCommand"):
        specification, at = argument(text, at)
        kinds, defaults = _signature(specification)
    elif (count := group(text, at, "[]")) and count[0].strip().isdigit():
        kinds, at = "m" * min(int(count[0]), 9), count[1]
        if default := group(text, at, "[]"):
            kinds, defaults, at = "o" + kinds[1:], (default[0],), default[1]
    body, at = argument(text, at)
    if command == "DeclareMathOperator":
        body = body if "\\" in body.replace("\\,", "") else rf"\operatorname{{{body}}}"
    elif command.startswith("DeclarePairedDelimiter"):
        right, at = argument(text, at)
        inside, at = argument(text, at) if command.endswith("X") else ("#1", at)
        inside = re.sub(r"#(\d)", lambda x: f"#{int(x[1]) + 2}", inside.replace("\\delimsize", ""))
        kinds, defaults, body = "so" + (kinds or "m"), ("",), rf"\left{body} {inside} \right{right} "
    is_kept = command.lower().startswith("provide") and (name in macros or name in vocabulary.ALL)
    return {} if is_kept else {name: Macro(body, kinds, defaults)}, at


def definitions(preamble: str) -> dict[str, Macro]:
    """Read all the definitions in a text."""
    text, macros, at = COMMENT.sub(r"\1", preamble), dict[str, Macro](), 0
    while match := DEFINITION.search(text, at):
        new, at = definition(match, macros)
        macros |= new
    return macros


def _arguments(macro: Macro, text: str, at: int) -> Iterator[tuple[str, int]]:
    defaults = iter(macro.defaults)
    for kind in macro.arguments:
        if kind == "s":
            found = "*" if text[at : at + 1] == "*" else ""
            at += len(found)
        elif kind == "o":
            default = next(defaults)
            found, at = group(text, at, "[]") or (default, at)
        else:
            found, at = argument(text, at)
        yield found, at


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
        elif (macro := macros.get(name)) is None:
            continue
        elif not set(macro.arguments) <= set("mos"):
            raise BadInput(f"\\{name} takes its arguments in a way that is not read")
        else:
            found = list(_arguments(macro, text, at))
            given = {str(k): x for k, (x, _) in enumerate(found, 1)}
            body = re.sub(r"#(\d)", lambda x, given=given: f"{given.get(x[1], '')} ", macro.body.replace("\n", " "))  # type: ignore[misc]
            end = found[-1][1] if found else at
        # After ^ or _, a macro counts as one token.
        body = (
            f"{{{body}}}"
            if text[max(match.start() - 20, 0) : match.start()].rstrip()[-1:] in ("^", "_")
            and body.strip()[:1] not in "^_"
            else f" {body} "
        )
        lost = text.count("\n", match.start(), end) - body.count("\n")
        text, at, count = text[: match.start()] + body + "\n" * lost + text[end:], match.start(), count + 1
        if count > MAX_EXPANSIONS or len(text) > MAX_LENGTH:
            raise MacroLoop(f"the macro \\{name} expands without end")
    return _OLD_FONT.sub(r"\\math\1{\2}", text.replace("\\@", "\\"))


class MacroLoop(BadInput):
    """A macro calls itself, or grows past any formula's length."""
