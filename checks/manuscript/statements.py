"""Cut a manuscript's formulas into statements: chains of relations, each with the words of its sentence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from checks.manuscript.source import Mark, Math, Piece
from theory.inputs.formulas import Text
from theory.inputs.reader import latex, marks, vocabulary
from theory.inputs.reader.latex import Token
from theory.inputs.reader.macros import argument
from theory.inputs.reader.scope import Scope
from theory.models.errors import BadInput

_LENIENT = Scope(is_lenient=True)
_END = re.compile(r"(?<!\bi\.e)(?<!\be\.g)(?<!\bi\.i\.d)(?<!\bEq)(?<!\bw\.r\.t)(?<!\bcf)[.?!](?=\s|$)")
_CONTINUES = {*vocabulary.RELATIONS, "+", "-", "*", "/"}
_LOGIC = ("and", "or", "forall", "implies", "Rightarrow", "iff", "Longrightarrow")
_ABOVE = re.compile(r"\\(?:overset|stackrel)\s*")
_LATEX = {"==": "=", "<=": r"\le", ">=": r"\ge", "!=": r"\ne", "→": r"\to", "≈": r"\approx", "∈": r"\in"}
_LATEX |= {"∼": r"\sim", "⪯": r"\preceq", "⪰": r"\succeq", "≺": r"\prec", "≻": r"\succ"}
_WORDS = re.compile(r"\\(?:text|textrm|textit|mbox|intertext|shortintertext)\s*(?=\{)")


@dataclass(frozen=True)
class Sign:
    text: str
    file: str
    line: int


@dataclass
class Statement:
    """Sides with relation signs between them. A lone side may be a name that the sentence says something about."""

    sides: list[Text]
    signs: list[Sign]
    math: Math
    before: str = ""  # the words of its sentence that come first
    sentence: list[str] = field(default_factory=list)  # all of them; it is shared by the sentence's statements
    problem: str = ""
    labels: list[tuple[Text, Text]] = field(
        default_factory=list
    )  # what stands under or over a brace, and what it holds

    @property
    def words(self) -> str:
        return " ".join(self.sentence).lower()

    def shown(self, k: int) -> str:
        """Return step k in LaTeX."""
        return f"{self.sides[k]} {_LATEX.get(self.signs[k].text, self.signs[k].text)} {self.sides[k + 1]}"

    def is_limit(self, k: int) -> bool:
        """Say whether step k only tells what tends to infinity."""
        return not self.problem and "infty" in [x.text for x in self.sides[k + 1].tokens[:2]]


def _blanked(text: str, start: int, end: int, keep: str = "") -> str:
    """Put spaces in place of a part, so that all other places and lines stay."""
    return text[:start] + keep + re.sub(r"[^\n]", " ", text[start + len(keep) : end]) + text[end:]


def _without_layout(text: str) -> str:
    """Drop what stands over a relation sign, and make a remark with formulas in it one group of words."""
    while match := _ABOVE.search(text):
        above, middle = argument(text, match.end())
        sign, end = argument(text, middle)
        text = _blanked(
            text,
            match.start(),
            end,
            ":=" if sign.strip() == "=" and re.search("def|Delta|triangle", above) else f"{sign} ",
        )
    for match in list(_WORDS.finditer(text)):
        words, end = argument(text, match.end())
        if re.search(r"[{$\\]", words):
            text = _blanked(text, match.start(), end, "\\text{" + re.sub(r"[^A-Za-z ]", " ", words) + "}")
    return text


def _labels(text: Text, raw: list[Token]) -> Iterator[tuple[Text, Text]]:
    for at, token in enumerate(raw[:-1]):
        if (
            token.text in ("underbrace", "overbrace")
            and (end := latex.closing(raw, at + 1)) + 2 < len(raw)
            and raw[end + 1].sign in "_^"
        ):
            stop = latex.closing(raw, end + 2)
            label = [
                x
                for x in raw[end + 2 + (stop > end + 2) : stop + (stop == end + 2)]
                if x.sign not in ("==", ":=", "=:")
            ]
            yield (
                text.part(marks.joined(label, text.source, _LENIENT)),
                text.part(marks.joined(raw[at + 2 : end], text.source, _LENIENT)),
            )


def _columns(text: Text) -> Iterator[list[Token]]:
    """Yield the tokens of each column of an alignment. A row's second & starts a column, unless a formula goes on."""
    tokens, columns, column, tabs = text.tokens, defaultdict[int, list[Token]](list), 0, 0
    for at, stop in pairwise([*latex.outermost(tokens), len(tokens)]):
        _, new_row, gap = text.source[tokens[at - 1].end if at else 0 : tokens[at].start].rpartition("\\\\")
        column, tabs = (0, 0) if new_row else (column, tabs)
        tabs += gap.count("&")
        goes_on = tokens[at].sign in _CONTINUES or (at and tokens[at - 1].sign in _CONTINUES)
        if "&" in gap and (not goes_on or tabs // 2 in columns):
            column = tabs // 2
        columns[column] += tokens[at:stop]
    for run in columns.values():  # a remark may stand in brackets
        is_bracketed = run[0].sign == "(" and latex.closing(run, 0) == len(run) - 1 and run[1].kind == "text"
        yield run[1:-1] if is_bracketed else run


def _runs(tokens: list[Token], source: str) -> Iterator[tuple[list[Token], str]]:
    """Yield each run of tokens that is one statement, with the words before it."""
    places, start, words, has_sign = latex.outermost(tokens), 0, "", False
    rows = [at for at in places[1:] if re.search(r"\\\\|\$", source[tokens[at - 1].end : tokens[at].start])]
    signs = [at for at in places if tokens[at].sign in vocabulary.RELATIONS]
    for at in places:
        token, previous = tokens[at], tokens[at - 1].sign if at else ""
        is_words = (token.kind == "text" or token.text in _LOGIC) and previous not in ("_", "^")
        is_stop = token.sign in (",", ";", ".") and has_sign
        # A new row, or a wide space, starts a statement only if a relation follows in the row. Else a product goes on.
        is_apart = (at in rows or token.apart) and has_sign and _CONTINUES.isdisjoint([token.sign, previous])
        end = next((x for x in rows if x > at), len(tokens)) if is_apart else at
        if is_words or is_stop or any(at <= x < end for x in signs):
            if at > start:
                yield tokens[start:at], words
                words = ""
            start, has_sign = at + (is_words or is_stop), False
            words += f" {token.text}" if is_words else ""
        has_sign |= token.sign in vocabulary.RELATIONS
    yield tokens[start:], words


def _of_math(math: Math) -> Iterator[Statement]:
    try:
        if math.problem or len(math.text) > 10 * 10_000:
            raise BadInput(math.problem or "it is too long")
        source = _without_layout(math.text)
        raw = latex.tokens(source)
        text = Text(source, marks.joined(raw, source, _LENIENT))
    except BadInput as error:
        lines = (math.line + math.text.count("\n", 0, x.start()) for x in re.finditer(r"=|\\[lg]eq?\b", math.text))
        yield Statement([], [Sign("==", math.file, line) for line in lines], math, problem=str(error))
        return
    labels = list(_labels(text, raw))
    for tokens, words in (run for column in _columns(text) for run in _runs(column, source)):
        sides, signs = text.part(tokens).sides()
        found = [Sign(x.text, math.file, math.line + source.count("\n", 0, x.start)) for x in signs]
        own = [
            x for x in labels if tokens and x[1].tokens and tokens[0].start <= x[1].tokens[0].start <= tokens[-1].end
        ]
        yield Statement(sides, found, math, words, labels=own)


def paragraphs(pieces: Sequence[Piece]) -> Iterator[list[Statement] | Mark]:
    """Yield each paragraph's statements, and the marks between them. A chain may go on in the next display."""
    found, sentence, chain = list[Statement](), list[str](), None
    for piece in [*pieces, Mark("paragraph")]:
        if isinstance(piece, str):
            first, *later = _END.split(piece)
            sentence.append(first)
            sentence = [later[-1]] if later else sentence
            chain = None if re.search("[A-Za-z]{2}", piece) else chain
        elif isinstance(piece, Math):
            for statement in _of_math(piece):
                sentence.append(statement.before)
                if chain and statement.signs and statement.sides and not statement.sides[0].tokens:
                    chain.sides += statement.sides[1:]
                    chain.signs += statement.signs
                    chain.labels += statement.labels
                elif statement.problem or any(x.tokens for x in statement.sides):
                    found.append(replace(statement, before=" ".join(sentence).lower(), sentence=sentence))
                    chain = (
                        found[-1]
                        if piece.is_display and not statement.problem and not (chain and statement.before)
                        else chain
                    )
            sentence = (
                [] if re.search(r"\.\W*(\\end\{\w+\*?\}\W*)?$", piece.text) and not piece.is_directive else sentence
            )
        elif piece.kind == "label" or (
            piece.kind == "paragraph"
            and (chain or "".join(sentence).strip().endswith(tuple("abcdefghijklmnopqrstuvwxyz,:")))
        ):
            yield from [piece] if piece.kind == "label" else []  # a blank line round a display ends no paragraph
        else:
            yield from [found] if found else []
            yield piece
            found, sentence, chain = [], [], None
    yield from [found] if found else []
