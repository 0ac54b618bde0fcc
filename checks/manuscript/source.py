"""Read a manuscript into words and formulas. TeX is never run, and no file outside its folder is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from theory.inputs.reader import macros
from theory.inputs.reader.macros import Macro
from theory.models.errors import BadInput
from theory.plumbing.files import read_text

MAX_BYTES = 4 * 2**20  # of all the files together
MAX_FILES = 500

_DISPLAYS = r"(?:equation|align|flalign|alignat|gather|multline|eqnarray|displaymath|math|dmath)\*?"
_RESULTS = re.compile(
    r"theorem|thm|lemma|lem|prop|proposition|cor|corollary|claim|fact|example|remark|exercise|restatable"
)
_NEXT = re.compile(
    rf"""(?P<escape>\\[\\$%])|(?P<directive>(?:%+|<!--)[ \t]*iclverify:(?P<said>.*?)(?:-->|$))|(?P<comment>%.*)
    |(?P<hidden>\\begin\{{(?P<raw>verbatim|comment|lstlisting|minted|tikzpicture|algorithmic|thebibliography)\*?\}}|\\iffalse\b|```|\\verb\b)
    |(?P<math>\$\$?|\\[(\[]|\\begin\s*\{{(?P<display>{_DISPLAYS})\}})
    |\\(?P<side>begin|end)\s*\{{(?P<environment>[\w*-]+)\}}(?:\s*\[(?P<title>[^\]]*)\])?
    |\\(?P<load>input|include|subfile|usepackage|RequirePackage|documentclass|LoadClass)(?![A-Za-z])\s*(?:\[[^\]]*\])?\s*(?:\{{(?P<files>[^}}]*)\}}|(?P<file>[\w./-]+))
    |\\label\s*\{{(?P<label>[^}}]*)\}}|(?P<section>\\(?:chapter|section)\b|^\#{{1,2}}\s)
    |(?P<blank>\n[ \t]*\n)|(?P<definition>{macros.DEFINITION.pattern})
    |\\(?P<call>[A-Za-z]+)""",
    re.VERBOSE | re.MULTILINE,
)
_CLOSERS = {
    "$": r"\$",
    "$$": r"\$\$",
    "\\(": r"\\\)",
    "\\[": r"\\\]",
    "\\iffalse": r"\\fi\b|\\else\b",
    "```": "```",
    "\\verb": r"\*?(?P<mark>.).*?(?P=mark)",
}
_WRAPPER = re.compile(rf"\s*(?:\\(?:begin|end)\s*\{{{_DISPLAYS}\}}|\\[][])\s*")
_SUFFIXES = {"usepackage": ".sty", "RequirePackage": ".sty", "documentclass": ".cls", "LoadClass": ".cls"}


@dataclass(frozen=True)
class Math:
    """A formula with its macros written out, or what an `iclverify:` comment says."""

    text: str
    file: str
    line: int
    is_display: bool = False
    is_directive: bool = False
    problem: str = ""  # why its macros could not be written out


@dataclass(frozen=True)
class Mark:
    """The start of a section, the start or the end of a result or of a proof, or a label."""

    kind: str
    name: str = ""  # the label, or that of the result which a proof is for


Piece = str | Math | Mark  # words; a blank line is Mark("paragraph")


@dataclass
class _Reader:
    folder: Path
    notes: dict[tuple[str, int], list[str]]  # directives from a separate file, by the line before which they stand
    macros: dict[str, Macro] = field(default_factory=dict)
    opened: list[Path] = field(default_factory=list)
    files: int = 0
    size: int = 0

    def _math(self, text: str, file: str, line: int, **options: Any) -> Math:
        try:
            return Math(macros.expanded(text, self.macros), file, line, **options)
        except macros.MacroLoop as error:
            raise BadInput(f"{file}:{line}: {error}") from None
        except BadInput as error:
            return Math(text, file, line, problem=str(error), **options)

    def _loaded(self, command: str, names: str) -> Iterator[Piece]:
        suffix = _SUFFIXES.get(command, ".tex")
        for name in names.split(",") if command in _SUFFIXES else [names]:
            options = [
                (self.folder / f"{name.strip()}{x}").resolve()
                for x in (suffix, "")
                if "\0" not in name and len(name) < 200
            ]
            path = next((x for x in options if x.is_relative_to(self.folder) and x.is_file()), None)
            if path is None and command not in _SUFFIXES:
                yield Mark("missing", name)
            elif path is not None and not (command in _SUFFIXES and path in self.opened):
                pieces = list(self.read(path))
                yield from () if command in _SUFFIXES else pieces

    def read(self, path: Path) -> Iterator[Piece]:
        name, is_markdown = (
            path.relative_to(self.folder).as_posix(),
            path.suffix.lower() in (".md", ".markdown", ".qmd", ".rmd"),
        )
        if path in self.opened:
            raise BadInput(f"{name} includes itself, through {' and '.join(x.name for x in self.opened)}")
        text = read_text(path, MAX_BYTES).replace("\r\n", "\n").replace("\r", "\n")
        self.files, self.size, self.opened = self.files + 1, self.size + len(text), [*self.opened, path]
        if self.files > MAX_FILES or self.size > MAX_BYTES:
            raise BadInput(f"a manuscript may have up to {MAX_FILES} files, and {MAX_BYTES // 2**20} MiB in all")
        text = text.replace("\\_", "_") if is_markdown else text
        at, line = 0, 1
        while match := _NEXT.search(text, at):
            yield text[at : match.start()]
            line += text.count("\n", at, match.start())
            for key in sorted(key for key in self.notes if key[0] in (name, "") and key[1] <= line):
                yield from (self._math(x, name, key[1], is_directive=True) for x in self.notes.pop(key))
            at = match.end()
            if match["directive"]:
                yield self._math(match["said"], name, line, is_directive=True)
            elif match["comment"] and is_markdown:
                at = match.start() + 1
            elif match["definition"]:
                definition = macros.DEFINITION.match(text, match.start())
                assert definition is not None
                new, at = macros.definition(definition, self.macros)
                self.macros |= {
                    key: Macro(macros.COMMENT.sub(r"\1", x.body), x.arguments, x.defaults) for key, x in new.items()
                }
            elif match["call"] in self.macros and _WRAPPER.match(self.macros[match["call"]].body):
                wrappers = {key: x for key, x in self.macros.items() if _WRAPPER.match(x.body)}
                end = text.find("\n\n", at) % (len(text) + 1)
                text, at = (
                    text[: match.start()] + macros.expanded(text[match.start() : end], wrappers) + text[end:],
                    match.start(),
                )
            elif match["math"] or match["hidden"]:
                environment = match["display"] or match["raw"]
                closer = rf"\\end\s*\{{{re.escape(environment)}\*?\}}" if environment else _CLOSERS[match[0]]
                comments = "" if is_markdown or match["hidden"] else "|%.*"
                ends = re.compile(rf"(?P<end>{closer})|\\.{comments}").finditer(text, at)
                end_match = next(
                    (x for x in ends if x["end"] and (match[0] != "$" or _is_balanced(text[at : x.start()]))), None
                )
                body = text[at : end_match.start()] if end_match else ""
                if end_match and not (match[0] == "$" and re.search(r"\n\s*\n", body)):
                    at = end_match.end()
                    yield from self._formula(body, name, line, match[0] not in ("$", "\\(")) if match["math"] else ()
            elif match["load"]:
                yield from self._loaded(match["load"], match["files"] or match["file"] or "")
            elif match["environment"] == "document" and match["side"] == "end":
                break
            else:
                yield from _marks(match)
            line += text.count("\n", match.start(), at)
        else:
            yield text[at:]
        self.opened = self.opened[:-1]

    def _formula(self, body: str, name: str, line: int, is_display: bool) -> Iterator[Piece]:
        for said in re.finditer(r"(?<!\\)%+[ \t]*iclverify:(.*)", body):
            yield self._math(said[1], name, line, is_directive=True)
        body = macros.COMMENT.sub(r"\1", body)
        while definition := macros.DEFINITION.search(body):  # as Markdown defines its macros
            new, end = macros.definition(definition, self.macros)
            self.macros |= new
            body = body[: definition.start()] + "\n" * body.count("\n", definition.start(), end) + body[end:]
        yield self._math(body, name, line, is_display=is_display)


def _is_balanced(text: str) -> bool:
    """Say whether a $ would end this formula, and not start one inside a \\text of it."""
    return text.count("{") - text.count("\\{") <= text.count("}") - text.count("\\}")


def _marks(match: re.Match[str]) -> Iterator[Piece]:
    environment = (match["environment"] or "").lower().rstrip("*")
    if environment == "proof" or _RESULTS.fullmatch(environment):
        reference = re.search(r"ref\*?\{([^}]*)\}", match["title"] or "")
        yield Mark(
            f"{match['side']} {'proof' if environment == 'proof' else 'result'}", reference[1] if reference else ""
        )
    elif match["label"]:
        yield Mark("label", match["label"])
    elif match["section"] or match["blank"]:
        yield Mark("section" if match["section"] else "paragraph")
    elif match["title"]:
        yield match["title"]


def _notes(path: Path) -> dict[tuple[str, int], list[str]]:
    """Read a file of directives. A line `main.tex:12: …` stands before that line, and any other at the start."""
    found: dict[tuple[str, int], list[str]] = {}
    for line in read_text(path, MAX_BYTES).splitlines():
        match = re.fullmatch(r"\s*(?:([^:\s]+\.\w+):(\d{1,9}):)?\s*(?:%\s*iclverify:)?(.*)", line)
        if match and match[3].strip() and match[3].lstrip()[0] not in "%#":
            found.setdefault((match[1] or "", int(match[2] or 0)), []).append(match[3])
    return found


def pieces(path: Path, notes: Path | None = None) -> list[Piece]:
    """List the words, formulas and marks of a manuscript in their order."""
    given = _notes(notes) if notes else {}
    first = given.pop(("", 0), [])
    reader = _Reader(path.resolve().parent, given)
    found = list(reader.read(path.resolve()))
    if given:
        raise BadInput(f"{notes} speaks of {':'.join(map(str, min(given)))}, but no formula stands there or after it")
    # What a note says of the whole text may use any of its macros.
    return [
        *(reader._math(x, str(notes and notes.name), 0, is_directive=True) for x in first),
        Mark("paragraph"),
        *found,
    ]
