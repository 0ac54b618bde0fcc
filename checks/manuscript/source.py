"""This module reads a manuscript into words and formulas. TeX is never run, and no file outside its folder is read."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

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
_COMMENT = re.compile(r"(?<!\\)((?:\\\\)*)%(?!%*[ \t]*iclverify:).*")
_DIRECTIVE = re.compile(r"(?:%+|<!--)[ \t]*iclverify:(?P<directive>.*?)(?:-->|$)", re.MULTILINE)
_BODY = r"(?>\\(?:text\w*|mbox)\s*\{[^{}]*\}|\\.|[\s\S])*?"  # a $ inside \text does not end it
_NEXT = re.compile(  # the last group of each branch names its kind
    rf"""\\[\\$%] | {_DIRECTIVE.pattern}
    | \\begin\{{(?P<raw>verbatim|comment|lstlisting|minted|tikzpicture|algorithmic|thebibliography)\*?\}}
        [\s\S]*? \\end\s*\{{(?P=raw)\*?\}}
    | \\iffalse\b[\s\S]*?\\(?:fi|else)\b | ```[\s\S]*?``` | \\verb\b\*?(?P<mark>.).*?(?P=mark)
    | \$\$(?P<dollars>{_BODY})\$\$ | \\\[(?P<brackets>{_BODY})\\\]
    | \\begin\s*\{{(?P<name>{_DISPLAYS})\}} (?P<rows>{_BODY}) \\end\s*\{{(?P=name)\}}
    | \$(?P<inline>(?>\\(?:text\w*|mbox)\s*\{{[^{{}}]*\}}|\\.|[^$\n]|\n(?![ \t]*\n))+)\$ | \\\((?P<round>{_BODY})\\\)
    | \\(?P<side>begin|end)\s*\{{(?P<environment>[\w-]+)\*?\}} (?:\s*\[(?P<title>[^\]]*)\])?
    | \\(?P<load>input|include|subfile|usepackage|RequirePackage|documentclass|LoadClass)(?![A-Za-z])
        \s*(?:\[[^\]]*\])?\s* (?P<files>\{{[^}}]*\}}|[\w./-]+)
    | \\label\s*\{{(?P<label>[^}}]*)\}} | (?P<section>\\(?:chapter|section)\b|^\#{{1,2}}\s) | (?P<paragraph>\n[ \t]*\n)
    | \\(?P<call>[A-Za-z]+)""",
    re.VERBOSE | re.MULTILINE,
)
DISPLAYED = ("dollars", "brackets", "rows")
_WRAPPER = re.compile(rf"\s*(?:\\(?:begin|end)\s*\{{{_DISPLAYS}\}}|\\[][])")
_NOTE = re.compile(  # one that starts with `main.tex:12:` stands before that line, and any other at the start
    r"^[ \t]*+(?:([^:\s]+\.\w+):(\d{1,9}):)?+[ \t]*+(?:%[ \t]*iclverify:)?+[ \t]*+([^%#\n].*)", re.MULTILINE
)
_PACKAGES = {"usepackage": ".sty", "RequirePackage": ".sty", "documentclass": ".cls", "LoadClass": ".cls"}


@dataclass(frozen=True)
class Math:
    """This is a formula with its macros written out, or what an `iclverify:` comment says."""

    text: str
    file: str
    line: int
    kind: str  # "directive", or how it is set off from the words
    problem: str = ""  # why its macros could not be written out


@dataclass(frozen=True)
class Mark:
    """A section or a paragraph starts, a result or a proof starts or ends, a label stands, or a file is missing."""

    kind: str
    name: str = ""  # of the file or the label, or the label of the result which a proof is for


Piece = str | Math | Mark


@dataclass
class _Reader:
    folder: Path
    macros: dict[str, Macro] = field(default_factory=dict)
    wrappers: dict[str, Macro] = field(default_factory=dict)  # the macros that open or close a display
    sizes: list[int] = field(default_factory=list)  # of the files so far

    def math(self, text: str, file: str, line: int, kind: str = "directive") -> Math:
        try:
            return Math(macros.expanded(text, self.macros), file, line, kind)
        except macros.MacroLoop as error:
            raise BadInput(f"{file}:{line}: {error}") from None
        except BadInput as error:
            return Math(text, file, line, kind, str(error))

    def _define(self, definition: re.Match[str]) -> int:
        """Learn a macro, and return where its definition ends."""
        new, end = macros.definition(definition, self.macros)
        self.macros |= new
        self.wrappers |= {name: x for name, x in new.items() if _WRAPPER.match(x.body)}
        return end

    def _formula(self, body: str, file: str, line: int, kind: str) -> Iterator[Math]:
        for said in _DIRECTIVE.findall(body):
            yield self.math(said, file, line)
        body = macros.COMMENT.sub(r"\1", body)
        while definition := macros.DEFINITION.search(body):  # as Markdown defines its macros
            start, end = definition.start(), self._define(definition)
            body = body[:start] + "\n" * body.count("\n", start, end) + body[end:]
        yield self.math(body, file, line, kind)

    def _find(self, name: str, suffix: str) -> Path | None:
        paths = filter(os.path.isfile, (self.folder / f"{name.strip()}{x}" for x in (suffix, "")))
        return next((x for x in map(Path.resolve, paths) if x.is_relative_to(self.folder)), None)

    def _loaded(self, command: str, names: str, opened: list[Path]) -> Iterator[Piece]:
        if command not in _PACKAGES:
            path = self._find(names, ".tex")
            yield from self.read(path, opened) if path else [Mark("missing", names)]
            return
        for name in names.split(","):
            if (path := self._find(name, _PACKAGES[command])) and path not in opened:
                list(self.read(path, opened))  # only its macros count

    def _text(self, path: Path) -> str:
        text = read_text(path, MAX_BYTES)
        self.sizes.append(len(text))
        if len(self.sizes) > MAX_FILES or sum(self.sizes) > MAX_BYTES:
            raise BadInput(f"a manuscript may have up to {MAX_FILES} files, and {MAX_BYTES // 2**20} MiB in all")
        if path.suffix.lower() in (".md", ".markdown", ".qmd", ".rmd"):
            return text.replace("\\_", "_")
        return _COMMENT.sub("\\1\N{NO-BREAK SPACE}", text)  # a line with only a comment is no blank line

    def read(self, path: Path, opened: list[Path]) -> Iterator[Piece]:
        """Yield the pieces of a file. Those in `opened` are waiting for it."""
        name = path.relative_to(self.folder).as_posix()
        if path in opened:
            raise BadInput(f"{name} includes itself, through {' and '.join(x.name for x in opened)}")
        text, at, line = self._text(path), 0, 1
        while match := _NEXT.search(text, at):
            start, kind = match.start(), match.lastgroup
            yield text[at:start]
            line, at = line + text.count("\n", at, start), match.end()
            if kind == "directive":
                yield self.math(match[kind], name, line)
            elif kind in (*DISPLAYED, "inline", "round"):
                yield from self._formula(match[kind], name, line, kind)
            elif kind == "files":
                yield from self._loaded(match["load"], match[kind].strip("{}"), [*opened, path])
            elif definition := macros.DEFINITION.match(text, start):
                at = self._define(definition)
            elif match["call"] in self.wrappers:
                paragraph, blank, rest = text[start:].partition("\n\n")
                text, at, start = macros.expanded(paragraph, self.wrappers) + blank + rest, 0, 0
            elif match[0] == r"\end{document}":
                return
            else:
                yield from _marks(match)
            line += text.count("\n", start, at)
        yield text[at:]


def _marks(match: re.Match[str]) -> Iterator[Piece]:
    environment = (match["environment"] or "").lower()
    if environment == "proof" or _RESULTS.fullmatch(environment):
        label = "".join(re.findall(r"ref\*?\{([^}]*)\}", match[0])[:1])
        yield Mark(f"{match['side']} {'proof' if environment == 'proof' else 'result'}", label)
    elif match.lastgroup in ("label", "section", "paragraph"):
        yield Mark(match.lastgroup, match["label"])
    elif match["title"]:
        yield match["title"]


def pieces(path: Path, notes: Path | None = None) -> list[Piece]:
    """List the words, formulas and marks of a manuscript in their order, with a referee's notes among them."""
    reader = _Reader(path.parent)
    found = [Mark("paragraph"), *reader.read(path, [])]
    for file, line, said in reversed(_NOTE.findall(read_text(notes, MAX_BYTES) if notes else "")):
        later = (k for k, x in enumerate(found) if isinstance(x, Math) and x.file == file and x.line >= int(line))
        if (place := next(later, None) if file else 0) is None:
            raise BadInput(f"{notes} speaks of {file}:{line}, but no formula stands there or after it")
        found.insert(place, reader.math(said, file or path.name, int(line or 0)))
    return found
