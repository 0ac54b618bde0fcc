"""This module learns what a sentence says in words: "a symmetric d×d matrix", or "with i.i.d. N(0, 1) entries"."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from checks.manuscript import declarations
from checks.manuscript.notation import OTHER_LIMIT, Hypothesis, Notation, shape_of
from checks.manuscript.parts import first, split
from checks.manuscript.reading import names_in, only_name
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
_USABLE: dict[str | None, str] = {"definite": "positive definite", "symmetric": "symmetric"}
_DESCRIBES = re.compile(r"\W*((be|is|are)\b((?!\b(?:for|with|if|when|but|while|then|so)\b)[\w\s,-])*)?")
_INTRODUCES = re.compile(r"(\W+(and|real|square|matri\w+|positive|(semi)?-?definite|symmetric))*\s*")
_DEPENDENT = re.compile(r"\bcorrelat(ion|ed with)|\bdependent|not (necessarily )?independent|jointly")


@dataclass
class _Mention:
    """A sentence mentions these sides together. The words go back to the last mention, and on to the next."""

    before: str = ""
    after: str = ""
    sides: list[Text] = field(default_factory=list)
    sizes: list[Text] = field(default_factory=list)  # these and the laws stand among the words after it
    laws: list[Text] = field(default_factory=list)
    is_declared: bool = False


def _listed(sides: Sequence[Text], notation: Notation) -> frozenset[str]:
    """Return the names between the commas of some sides. What is no name counts as an empty one."""
    return frozenset(only_name(x, notation) for side in sides for x in split(side))


def _mentions(sentence: Sequence[Statement], notation: Notation) -> list[_Mention]:
    """List each run of names, such as "$A$ and $B$", and each formula. The first has only the opening words."""
    found, words, is_in_run = [_Mention()], "", False
    for statement in (x for x in sentence if not x.is_directive):
        last, side, signs = found[-1], statement.left, [x.sign for x in statement.relations]
        gap, words = statement.before.removeprefix(words), statement.before
        last.after += gap
        is_names, is_law = signs in ([], ["∈"]) and all(_listed([side], notation)), first(side).text in ("N", "Ncal")
        if not (signs or is_names) and (is_law or len(split(side, "*")) == 2):
            (last.laws if is_law else last.sizes).append(side)
            last.is_declared = True
        else:
            if not (is_in_run and is_names and re.fullmatch(r"\W*(and)?\W*", gap)):
                found.append(last := _Mention(before=last.after))
            last.sides.append(side)
            last.after, last.is_declared = "", not {"∈", "∼"}.isdisjoint(signs)
        is_in_run = is_names
    found[-1].after += sentence[0].words.removeprefix(words)
    return found


def _learn_shape_and_law(side: Text, mention: _Mention, notation: Notation) -> None:
    words = f"{mention.before} {mention.after}"
    if re.search("matri|vector", words):
        for size in mention.sizes:
            declarations.learn_set(side, Text.of(rf"\mathbb{{R}}^{{{size}}}", notation.scope), notation)
    name, laws = only_name(side, notation), mention.laws
    if re.search("standard (gaussian|normal)", mention.after):
        laws = [*laws, Text.of("N(0, 1)", notation.scope)]
    is_anew = re.search(r"\blet\W*$", mention.before) and re.match(r"\W*(be|denote)\b", mention.after)
    if is_anew and not (laws or mention.is_declared) and notation.is_random(name):
        notation.forget(name, "the text declares it anew in words")
    is_whole = re.search("entries|rows", words) and re.search(r"i\W*i\W*d|independent", words) and "column" not in words
    if len(laws) == 1 and is_whole and shape_of(notation.value(name)):
        declarations.learn_law(side, laws[0], notation)


def _properties(sentence: Sequence[Statement], mentions: list[_Mention], notation: Notation) -> Iterator[Hypothesis]:
    """Yield each property for the names that it describes. If that is not clear, it only excuses any of them."""
    everyone = names_in(notation, *(x.left for x in sentence))
    for earlier, later in zip_longest(mentions, mentions[1:]):
        words = earlier.after
        for match in (x for x in _PROPERTY.finditer(words) if not x["denied"]):
            follows = _DESCRIBES.fullmatch(words[: match.start()]) and earlier.sides and earlier
            precedes = _INTRODUCES.fullmatch(words[match.end() :]) and later
            meant = precedes or follows if match[0] == "covariance" else follows or precedes
            is_denied = re.search(r"\b(not|without|no longer)\b", sentence[0].words.partition(match[0])[0])
            word = _USABLE.get(match.lastgroup)
            if word and meant and not is_denied and all(names := _listed(meant.sides, notation)):
                said = f"{', '.join(map(str, meant.sides))} is {word}"
                yield Hypothesis(said, names, word=word, lasts=meant.is_declared)
            else:
                yield Hypothesis(f"'{match[0]}', in a sentence on {', '.join(sorted(everyone))}", everyone)


def _remarks(sentence: Sequence[Statement], notation: Notation) -> Iterator[Hypothesis]:
    """Yield what is said without a relation sign: u ⊥ v, or in a comment "A is symmetric"."""
    for statement in sentence:
        side, match = statement.left, _PROPERTY.search(statement.math.text)
        if "perp" in [token.text for token in side.tokens]:
            yield Hypothesis(str(side), names_in(notation, side))
        elif statement.is_directive and not statement.relations and match and not match["denied"]:
            subject = statement.math.text[: match.start()].partition(" is ")[0]
            names = names_in(notation, side.part([x for x in side.tokens if x.start < len(subject)]))
            yield Hypothesis(str(side), names, word=_USABLE.get(match.lastgroup, ""), is_certain=True)


def learn(sentence: Sequence[Statement], notation: Notation) -> None:
    """Add to the notation what the words of a sentence say, and the limit that it takes."""
    mentions = _mentions(sentence, notation)
    for mention in mentions:
        for side in mention.sides:
            with contextlib.suppress(BadInput):
                _learn_shape_and_law(side, mention, notation)
    if _DEPENDENT.search(sentence[0].words):
        for name in sorted(filter(notation.is_random, names_in(notation, *(x.left for x in sentence)))):
            notation.forget(name, "the text says that it may depend on others")
    notation.assume(*_properties(sentence, mentions, notation), *_remarks(sentence, notation))
    if limits := [x for statement in sentence for x in statement.relations if x.is_limit and len(statement.sides) == 2]:
        is_plain = len(limits) == 1 and "infty" in str(limits[0].right)
        notation.growing = (is_plain and only_name(limits[0].left, notation)) or OTHER_LIMIT
