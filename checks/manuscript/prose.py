"""Learn what a sentence says of its names in words: "a symmetric d×d matrix", or "with i.i.d. N(0, 1) entries"."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from checks.manuscript import declarations
from checks.manuscript.notation import Hypothesis, Notation, name_in, only_name, split
from checks.manuscript.statements import Statement
from theory.inputs.formulas import Text
from theory.models.errors import BadInput

_PROPERTY = re.compile(
    r"(?P<denied>\b(?:not|non(?!-zero))\b(?:[\s-]+\w+ly)?[\s-]*)?"
    r"(?:(?P<other>(?:skew|anti|negative)[\w-]*(?: \w*definite| symmetric)?)"
    r"|(?P<definite>positive[\s-]+(?:semi[\s-]*)?definite|\bpsd\b|covariance)|\b(?P<symmetric>symmetric|hermitian)"
    r"|diagonal|ortho(?:gonal|normal)|unitary|commut|\bunit\b|normali[sz]ed|project(?:ion|or)|idempotent|eigen"
    r"|singular value|rank[\s-]|isotropic|m(?:in|ax)imi[sz]er|optimal|stationary|solution|\bcorrelated"
    r"|bounded|non-?zero|distinct|sparse|permutation|triangular)"
)
_USABLE = {"definite": "positive definite", "symmetric": "symmetric"}
_DESCRIBES = re.compile(r"\W*((be|is|are)\b((?!\b(?:for|with|if|when|but|while|then|so)\b)[\w\s,-])*)?")
_INTRODUCES = re.compile(r"(\W+(and|real|square|matri\w+|positive|(semi)?-?definite|symmetric))*\s*")
_DEPENDENT = re.compile(r"\bcorrelat(ion|ed with)|\bdependent|not (necessarily )?independent|jointly")
_STANDARD = re.compile(r"standard (gaussian|normal)")


@dataclass(frozen=True)
class _Mention:
    """Some names in a sentence, with the words up to the next names and back to the last."""

    sides: list[Text]
    before: str
    after: str
    others: list[Text]  # the sizes and laws that stand among the words after it
    is_declared: bool


def _is_names(statement: Statement, notation: Notation) -> bool:
    is_declaration = [x.text for x in statement.signs] in ([], ["∈"])
    return is_declaration and all(only_name(x, notation) for x in split(statement.sides[0]))


def _mentions(sentence: Sequence[Statement], notation: Notation) -> Iterator[_Mention]:
    """Yield each run of names, such as "$A$ and $B$", and each formula."""
    words, runs = sentence[0].words, list[list[Statement]]()
    for statement in (x for x in sentence if x.sides and not x.math.is_directive):
        is_names, last = _is_names(statement, notation), runs[-1][-1] if runs else None
        is_joined = last and re.fullmatch(r"\W*(and)?\W*", statement.before[len(last.before) :])
        if last and ((is_joined and _is_names(last, notation)) if is_names else not statement.signs):
            runs[-1].append(statement)
        else:
            runs.append([statement])
    ends = [0, *(len(run[-1].before) for run in runs)]
    starts = [*(len(run[0].before) for run in runs), len(words)]
    for k, run in enumerate(runs):
        named = [x for x in run if x is run[0] or _is_names(x, notation)]
        after = words[len(named[-1].before) : starts[k + 1]]
        others = [x.sides[0] for x in run[len(named) :]]
        is_declared = any(x.text in "∈∼" for x in named[-1].signs) or bool(others)
        yield _Mention([x.sides[0] for x in named], words[ends[k] : starts[k]], after, others, is_declared)


def _with_shape_and_law(mention: _Mention, notation: Notation) -> Notation:
    words = f"{mention.before} {mention.after}"
    for side in (x for x in mention.sides if all(only_name(y, notation) for y in split(x))):
        with contextlib.suppress(BadInput):
            for size in (x for x in mention.others if len(split(x, "*")) == 2 and re.search("matri|vector", words)):
                notation = declarations.with_set(side, Text.of(rf"\mathbb{{R}}^{{{size}}}", notation.scope), notation)
            laws = [x for x in mention.others if x.tokens[0].text in ("N", "Ncal")]
            laws += [Text.of("N(0, 1)", notation.scope)] if _STANDARD.search(mention.after) else []
            is_anew = (
                re.search(r"\blet\W*$", mention.before)
                and re.match(r"\W*(be|denote)\b", mention.after)
                and not (laws or mention.is_declared)
            )
            if is_anew and notation.is_random(name := str(only_name(side, notation))):
                notation = notation.forgetting(name, "the text declares it anew in words")
            is_matrix = getattr(notation.value(str(only_name(side, notation))), "is_Matrix", False)
            is_whole = re.search(r"entries|rows", words) and re.search(r"i\W*i\W*d|independent", words)
            if len(laws) == 1 and is_matrix and is_whole and "column" not in words:
                notation = declarations.with_law(side, laws[0], notation)
    return notation


def _properties(sentence: Sequence[Statement], mentions: list[_Mention], notation: Notation) -> Iterator[Hypothesis]:
    """Yield each property for the names that it describes. If that is not clear, it only excuses any of them."""
    everyone = notation.names_in(*(side for x in sentence for side in x.sides[:1]))
    for k, words in enumerate([*(x.before for x in mentions[:1]), *(x.after for x in mentions)]):
        for match in (x for x in _PROPERTY.finditer(words) if not x["denied"]):
            word = _USABLE.get(match.lastgroup or "", match[0])
            follows = k > 0 and word in _USABLE.values() and _DESCRIBES.fullmatch(words[: match.start()])
            precedes = k < len(mentions) and _INTRODUCES.fullmatch(words[match.end() :])
            if re.search(r"\b(not|without|no longer)\b", sentence[0].words[: sentence[0].words.find(match[0])]):
                follows = precedes = None
            if follows and not (precedes and match[0] == "covariance"):
                meant = mentions[k - 1]
            elif precedes and word in _USABLE.values():
                meant = mentions[k]
            else:
                yield Hypothesis(f"'{match[0]}', in a sentence on {', '.join(sorted(everyone))}", everyone)
                continue
            names = frozenset(name for x in meant.sides for y in split(x) if (name := only_name(y, notation)))
            said = f"{', '.join(map(str, meant.sides))} is {word}"
            unclear = Hypothesis(said, notation.names_in(*meant.sides))
            yield Hypothesis(said, names, word=word, lasts=meant.is_declared) if names else unclear


def learnt(sentence: Sequence[Statement], notation: Notation) -> Notation:
    """Return the notation with what the words of a sentence add to it."""
    mentions = list(_mentions(sentence, notation))
    for mention in mentions:
        notation = _with_shape_and_law(mention, notation)
    if _DEPENDENT.search(sentence[0].words):
        for name in sorted(filter(notation.is_random, notation.names_in(*(x for y in mentions for x in y.sides)))):
            notation = notation.forgetting(name, "the text says that it may depend on others")
    notation = notation.assuming(*_properties(sentence, mentions, notation))
    for statement in (x for x in sentence if x.math.is_directive and x.sides and not x.signs):
        if (match := _PROPERTY.search(statement.math.text)) and (named := name_in(statement.sides[0], notation)):
            word = _USABLE.get(match.lastgroup or "", match[0])
            said = Hypothesis(statement.math.text.strip(), frozenset(named[:1]), word=word, is_certain=True)
            notation = notation if match["denied"] else notation.assuming(said)
    return notation
