"""Cut a manuscript's formulas into statements: chains of relations, each with the words of its sentence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from checks.manuscript.source import Mark, Math, Piece
from theory.inputs.formulas import Text
from theory.inputs.reader import latex, marks, vocabulary
from theory.inputs.reader.latex import Token
from theory.inputs.reader.macros import argument
from theory.inputs.reader.scope import Scope
from theory.models.errors import BadInput

MAX_LENGTH = 30_000  # characters of one formula
MAX_DEPTH = 100  # of its braces
_LENIENT = Scope(is_lenient=True)
_END = re.compile(r"(?<!\bi\.e)(?<!\be\.g)(?<!\bi\.i\.d)(?<!\bEq)(?<!\bw\.r\.t)(?<!\bcf)[.?!](?=\s|$)")
_CONTINUES = {*vocabulary.RELATIONS, "+", "-", "*", "/"}
_LOGIC = ("and", "or", "forall", "implies", "Rightarrow", "iff", "Longrightarrow")
_GOES_ON = re.compile(r"(\s|\\begin\{\w+\*?\}|\\q?quad)*([-+=<>&(]|\\(times|cdot|[lg]eq?|to|approx|left)\b)")
_FULL_STOP = re.compile(r"(?<!\\right)\.\W*(\\(end|tag|label)\{[^}]*\}\W*)*$")
_ABOVE = re.compile(r"\\(?:overset|stackrel)\s*")
_LATEX = {"==": "=", "<=": r"\le", ">=": r"\ge", "!=": r"\ne", "→": r"\to", "≈": r"\approx", "∈": r"\in"}
_LATEX |= {"∼": r"\sim", "⪯": r"\preceq", "⪰": r"\succeq", "≺": r"\prec", "≻": r"\succ"}
_LOOSELY = re.compile(r"(\\[a-z]+|[{} ])*([dDpPL?!]|law|dist\w*)[{} .]*")  # over a sign, as for equality in law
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

    @property
    def is_ambiguous(self) -> bool:
        """Whether a row starts with a sign and has a relation of its own, so that it may or may not go on."""
        return bool(self.sides and re.search(r"\\\\\s*[-+][^&]*?(=|\\[lg]e)", self.sides[0].source))

    def shown(self, k: int) -> str:
        """Return step k in LaTeX."""
        return f"{self.sides[k]} {_LATEX.get(self.signs[k].text, self.signs[k].text)} {self.sides[k + 1]}"

    def is_limit(self, k: int) -> bool:
        """Say whether step k only tells what tends where, as n → ∞ and η → 0 do."""
        if self.problem:
            return False
        is_short = self.signs[k].text == "→" and all(0 < len(x.tokens) <= 3 for x in self.sides[k : k + 2])
        is_small = is_short and re.fullmatch(r"\\?[a-z]+(_\w)?", str(self.sides[k]))
        return bool(is_small) or "infty" in [x.text for x in self.sides[k + 1].tokens[:2]]


def _blanked(text: str, start: int, end: int, keep: str = "") -> str:
    """Put spaces in place of a part, so that all other places and lines stay."""
    return text[:start] + keep + re.sub(r"[^\n]", " ", text[start + len(keep) : end]) + text[end:]


def _without_layout(text: str) -> str:
    """Drop what stands over a relation sign, and make a remark with formulas in it one group of words."""
    while match := _ABOVE.search(text):
        above, middle = argument(text, match.end())
        sign, end = argument(text, middle)
        meant = ":=" if re.search("def|Delta|triangle", above) else "≈" if _LOOSELY.fullmatch(above) else sign
        text = _blanked(text, match.start(), end, f"{meant if sign.strip() == '=' else sign} ")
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
        is_bracketed = (
            len(run) > 2 and run[0].sign == "(" and latex.closing(run, 0) == len(run) - 1 and run[1].kind == "text"
        )
        yield run[1:-1] if is_bracketed else run


def _is_left_of_tab(tokens: list[Token], at: int, signs: list[int], source: str) -> bool:
    """Say whether a row starts before its &, and so with a left side of its own."""
    stop = next((tokens[x].start for x in signs if x > at), tokens[at].start)
    gap, _, rest = source[tokens[at - 1].end : stop + 4].rpartition("\\\\")[2].partition("&")
    return bool(rest and gap.strip())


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
        is_left = token.sign in ("+", "-") and at in rows and _is_left_of_tab(tokens, at, signs, source)
        is_apart = (
            (at in rows or token.apart) and has_sign and (is_left or _CONTINUES.isdisjoint([token.sign, previous]))
        )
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
        depth = max(accumulate({"{": 1, "}": -1}.get(x, 0) for x in math.text), default=0)
        if math.problem or len(math.text) > MAX_LENGTH or depth > MAX_DEPTH:
            raise BadInput(math.problem or "it is too long, or nested too deeply")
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


def _joined(pieces: Sequence[Piece]) -> list[Piece]:
    """Join formulas with nothing between them, as one may go on in the next. A blank line there ends no paragraph."""
    found: list[Piece] = []
    last = None  # the place of a formula that may go on
    for piece in pieces:
        first = None if last is None else found[last]
        if not isinstance(piece, Math):
            is_blank = not piece.strip() if isinstance(piece, str) else piece.kind in ("paragraph", "label")
            last = last if is_blank else None
        elif piece.is_directive or piece.problem:
            last = None
        elif last is not None and isinstance(first, Math) and _may_go_on(first, piece):
            breaks = "\n" * (piece.line - first.line - first.text.count("\n"))
            found[last:] = [replace(first, text=f"{first.text} \\\\{breaks} {piece.text}")]
            continue
        else:
            last = len(found)
        found.append(piece)
    return found


def _may_go_on(first: Math, second: Math) -> bool:
    is_open = re.search(r"(?:[-+=]|\\times|\\cdot)\s*(\\end\{\w+\*?\}\s*)?$", first.text[-200:])
    is_short = len(first.text) + len(second.text) <= MAX_LENGTH
    is_going = is_open or (_GOES_ON.match(second.text) and not _FULL_STOP.search(first.text[-200:]))
    return first.file == second.file and is_short and bool(is_going)


def paragraphs(pieces: Sequence[Piece]) -> Iterator[list[Statement] | Mark]:
    """Yield each paragraph's statements, and the marks between them."""
    found, sentence = list[Statement](), list[str]()
    for piece in _joined(pieces):
        if isinstance(piece, str):
            first, *later = _END.split(piece)
            sentence.append(first)
            sentence = [later[-1]] if later else sentence
        elif isinstance(piece, Math):
            for statement in _of_math(piece):
                sentence.append(statement.before)
                if statement.problem or any(x.tokens for x in statement.sides):
                    found.append(replace(statement, before=" ".join(sentence).lower(), sentence=sentence))
            sentence = [] if _FULL_STOP.search(piece.text[-200:]) and not piece.is_directive else sentence
        elif piece.kind == "label":
            yield piece
        elif piece.kind != "paragraph" or not re.search(r"[a-z,:]$", "".join(sentence[-3:]).strip()):
            yield from [found] if found else []  # a blank line within a sentence, as round a display, ends nothing
            yield piece
            found, sentence = [], []
    yield from [found] if found else []
