"""This module cuts a manuscript into sentences, and their formulas into statements, which are chains of relations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from checks.manuscript.parts import NOTHING, is_enclosed
from checks.manuscript.source import Mark, Math, Piece
from theory.inputs.formulas import Text
from theory.inputs.reader import latex, marks, vocabulary
from theory.inputs.reader.latex import Token
from theory.inputs.reader.macros import argument
from theory.inputs.reader.scope import Scope
from theory.models.errors import BadInput

MAX_LENGTH = 30_000  # characters of one formula
MAX_DEPTH = 100  # of its braces
_END = re.compile(  # of a sentence. One that starts with "Here" explains the last, as a "where" would
    r"(?<!\bi\.e)(?<!\be\.g)(?<!\bi\.i\.d)(?<!\bEq)(?<!\bw\.r\.t)(?<!\bcf)[.?!](?=\s|$)(?!\s+Here\b(?! is\b| are\b))"
)
_CONTINUES = {*vocabulary.RELATIONS, "+", "-", "*", "/"}
_LOGIC = ("and", "or", "forall", "implies", "Rightarrow", "iff", "Longrightarrow")
_GOES_ON = re.compile(r"(\s|\\begin\{\w+\*?\}|\\q?quad)*([-+=<>&(]|\\(times|cdot|[lg]eq?|to|approx|left)\b)")
_FULL_STOP = re.compile(r"(?<!\\right)\.\W*(\\(end|tag|label)\{[^}]*\}\W*)*$")
_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"  # up to three braces deep
_ABOVE = re.compile(rf"\\(?:overset|stackrel)\s*({_GROUP}|\\\w+|\S)\s*({_GROUP}|\\\w+|\S)")
_WORDS = re.compile(rf"\\(?:text|textrm|textit|mbox|intertext|shortintertext)\s*(?=\{{[^}}]*[{{$\\])({_GROUP})")
_LOOSELY = re.compile(r"(\\[a-z]+|[{} ])*([dDpPL?!]|law|dist\w*)[{} .]*")  # over a sign, as for equality in law
_OWN_LEFT_SIDE = re.compile(r"\\\\(?=\s*[-+](?:(?!\\\\)[^&=])*&\s*(?:[=<>]|\\(?:[lg]e|to|approx|prec|succ)))")


@dataclass(frozen=True)
class Relation:
    """This is one sign of a statement, with the sides round it."""

    left: Text
    sign: str
    right: Text
    line: int
    is_first: bool
    written: str  # the sign in the author's LaTeX

    def __str__(self) -> str:
        return f"{self.left} {self.written} {self.right}"

    @property
    def is_limit(self) -> bool:
        """Tell whether it only says what tends where, as n → ∞ and η → 0 do."""
        is_small = self.sign == "→" and len(self.right.tokens) <= 3 and re.fullmatch(r"\\?[a-z]+(_\w)?", str(self.left))
        return bool(is_small) or "infty" in [x.text for x in self.right.tokens[:2]]


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement is a chain of sides. A lone side may be a name that the sentence says something about."""

    sides: list[Text]
    relations: list[Relation]
    math: Math
    problem: str  # why it is not judged
    before: str  # the words of its sentence that come first
    labels: list[tuple[Text, Text]]  # what stands under or over a brace, and what that holds
    sentence: Sequence[str] = ()  # all its words

    @property
    def left(self) -> Text:
        return self.sides[0]

    @property
    def words(self) -> str:
        return " ".join(self.sentence).lower()

    @property
    def is_directive(self) -> bool:
        return self.math.kind == "directive"


def _sign_alone(match: re.Match[str]) -> str:
    above, sign = match[1], argument(match[2], 0)[0].strip()
    if sign == "=":
        sign = ":=" if re.search("def|Delta|triangle", above) else "≈" if _LOOSELY.fullmatch(above) else sign
    return f" {sign} " + "\n" * match[0].count("\n")


def _without_layout(text: str) -> str:
    """Drop what stands over a sign, make a remark plain words, and set apart a row that starts before its &."""
    text = _WORDS.sub(lambda x: r"\text{" + re.sub(r"[^A-Za-z\n]", " ", x[1]) + "}", _ABOVE.sub(_sign_alone, text))
    return _OWN_LEFT_SIDE.sub(r"\\\\ ;", text)


def _tokenized(source: str) -> Text:
    return Text(source, marks.joined(latex.tokens(source), source, Scope(is_lenient=True)))


def _labels(source: str, tokens: list[Token]) -> Iterator[tuple[Text, Text]]:
    """Yield the label and the content of each brace that opens among some tokens."""
    for brace in re.finditer(r"\\(?:under|over)brace\s*", source):
        body, end = argument(source, brace.end())
        script = re.compile(r"\s*[_^]").match(source, end)
        if script and any(brace.start() <= x.start < end for x in tokens):
            yield _tokenized(argument(source, script.end())[0].strip(" =:")), _tokenized(body)


def _columns(text: Text) -> Iterator[list[Token]]:
    """Yield the tokens of each column of an alignment. A row's second & starts a column, unless a formula goes on."""
    tokens, columns, column, tabs = text.tokens, defaultdict[int, list[Token]](list), 0, 0
    for at, stop in pairwise([*latex.outermost(tokens), len(tokens)]):
        token, previous = tokens[at], tokens[at - 1] if at else NOTHING
        _, new_row, gap = text.source[previous.end : token.start].rpartition("\\\\")
        if new_row:
            column = tabs = 0
        tabs += gap.count("&")
        if "&" in gap and (_CONTINUES.isdisjoint([token.sign, previous.sign]) or tabs // 2 in columns):
            column = tabs // 2
        columns[column] += tokens[at:stop]
    for run in columns.values():  # a remark may stand in brackets
        yield run[1:-1] if len(run) > 2 and is_enclosed(run) and run[1].kind == "text" else run


def _runs(tokens: list[Token], source: str) -> Iterator[tuple[list[Token], str]]:
    """Yield each run of tokens that is one statement, with the words before it."""
    places, start, words, has_sign = latex.outermost(tokens), 0, "", False
    rows = {at for at in places[1:] if re.search(r"\\\\|\$", source[tokens[at - 1].end : tokens[at].start])}
    signs = {at for at in places if tokens[at].sign in vocabulary.RELATIONS}
    for at in places:
        token, previous = tokens[at], tokens[at - 1].sign if at else ""
        is_words = (token.kind == "text" or token.text in _LOGIC) and previous not in ("_", "^")
        is_cut = is_words or (token.sign in (",", ";", ".") and has_sign)
        # A new row, or a wide space, starts a statement only if a relation follows in the row. Else a product goes on.
        is_apart = (at in rows or token.apart) and has_sign and _CONTINUES.isdisjoint([token.sign, previous])
        if is_cut or (is_apart and min((x for x in signs | rows if x > at), default=0) in signs - rows):
            if at > start:
                yield tokens[start:at], words
                words = ""
            start, has_sign = at + is_cut, False
            if is_words:
                words += f" {token.text}"
        has_sign |= at in signs
    yield tokens[start:], words


def _statements(math: Math) -> Iterator[Statement]:
    try:
        depth = max(accumulate({"{": 1, "}": -1}.get(x, 0) for x in math.text), default=0)
        if len(math.text) > MAX_LENGTH or depth > MAX_DEPTH:
            raise BadInput("it is too long, or nested too deeply")
        text, problem = _tokenized(_without_layout(math.text)), math.problem
    except BadInput as error:  # its signs are kept, so that each of its steps counts as skipped
        text, problem = _tokenized(" ".join(re.findall(r"=|\\[lg]eq?\b|\n", math.text))), str(error)
    source = text.source
    for tokens, words in (run for column in _columns(text) for run in _runs(column, source)):
        sides, signs = text.part(tokens).sides()
        relations = []
        for k, sign in enumerate(signs):
            line = math.line + source.count("\n", 0, sign.start)
            relations.append(Relation(sides[k], sign.text, sides[k + 1], line, k == 0, source[sign.start : sign.end]))
        yield Statement(sides, relations, math, problem, words, list(_labels(source, tokens)))


def _goes_on(one: Math, other: Math) -> bool:
    if one.file != other.file or "directive" in (one.kind, other.kind) or len(one.text + other.text) > MAX_LENGTH:
        return False
    end = one.text[-200:]
    is_open = re.search(r"(?:[-+=]|\\times|\\cdot)\s*(\\end\{\w+\*?\}\s*)?$", end)
    return bool(is_open or (_GOES_ON.match(other.text) and not _FULL_STOP.search(end)))


def _joined(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Join formulas with nothing between them, as one may go on in the next. A blank line there ends no paragraph."""
    last: Piece = ""
    gap: list[Piece] = []
    for piece in pieces:
        if not piece.strip() if isinstance(piece, str) else piece.kind in ("paragraph", "label"):
            gap.append(piece)
        elif isinstance(last, Math) and isinstance(piece, Math) and _goes_on(last, piece):
            breaks = "\n" * (piece.line - last.line - last.text.count("\n"))
            last, gap = replace(last, text=f"{last.text} \\\\{breaks} {piece.text}"), []
        else:
            yield from (last, *gap)
            last, gap = piece, []
    yield from (last, *gap)


def sentences(pieces: Sequence[Piece]) -> Iterator[list[Statement] | Mark]:
    """Yield each sentence's statements, of which there may be none, and the marks between the sentences."""
    sentence, words, skips = list[Statement](), list[str](), False
    stop = ""  # the full stop that ends a formula, which belongs with the words after it
    for piece in _joined(pieces):
        if isinstance(piece, Math):
            statements = list(_statements(piece))
            if piece.kind == "directive":
                skips |= piece.text.strip() == "skip"
            elif skips and any(x.relations for x in statements):
                statements, skips = [replace(x, problem="a comment says to skip it") for x in statements], False
            for statement in statements:
                words.append(statement.before)
                if statement.relations or statement.left.tokens:
                    sentence.append(replace(statement, before=" ".join(words).lower(), sentence=words))
            stop = ". " if _FULL_STOP.search(piece.text[-200:]) and piece.kind != "directive" else ""
        elif isinstance(piece, str):
            (end, *later), stop = _END.split(stop + piece), ""
            words.append(end)
            if later:
                yield sentence
                sentence, words = [], later[-1:]
        elif piece.kind == "label":
            yield piece
        # A blank line within a sentence, as round a display, ends nothing.
        elif piece.kind != "paragraph" or not re.search(r"[a-z,:]$", "".join(words[-3:]).strip()):
            yield from (sentence, piece)
            sentence, words = [], []
    yield sentence
