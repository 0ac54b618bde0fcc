"""Learn from the relations that declare a name: its set, its law, its definition, or the loss that it stands for."""

import re
from dataclasses import replace
from pathlib import Path

import sympy as sp

from checks.manuscript import doubts
from checks.manuscript.notation import (
    COUNTS,
    INDICES,
    Hypothesis,
    Notation,
    head_of,
    likeliest,
    only_name,
    read,
    readings,
    split,
)
from checks.manuscript.statements import Statement
from checks.sizes import example_counts
from theory import expand, symbols
from theory.inputs import documents
from theory.inputs.formulas import Text
from theory.inputs.reader import remainders, scripts
from theory.inputs.reader.latex import closing, outermost
from theory.losses.exact import closed_form
from theory.losses.series import where_defined
from theory.models import Gaussian, nodes
from theory.models.errors import BadInput


def _declared(text: Text, notation: Notation) -> tuple[list[tuple[str, bool]], Notation]:
    """List the names in x_1, …, x_n, x_q, and whether each is a family. The index after the dots is the count."""
    items, found = split(text), []
    dots = next((k for k, x in enumerate(items) if re.fullmatch(r"\\\w*dots\w?|\.\.\.|…", str(x))), None)
    for k, item in list(enumerate(items))[0 if dots is None else dots + 1 :]:
        if item.tokens and item.tokens[0].sign == "\\{":  # {x_i}_{i=1}^n
            item = item.part(item.tokens[1 : closing(item.tokens, 0)])
        if (name := only_name(item, notation)) is None:
            raise BadInput(f"{item} is no name")
        stem, _, index = name.rpartition("_")
        if k - 1 == dots and stem and index.isalpha():
            notation = replace(notation, count=notation.scope.number(index))
        is_family = bool(stem) and (k - 1 == dots or index in INDICES)
        found.append((f"{stem}_i" if is_family else name, is_family))
        notation = replace(notation, spellings={**notation.spellings, name: str(item)})
    return found, notation


def _size(text: Text, notation: Notation) -> sp.Expr:
    size = read(text, notation).expr
    return size.xreplace({x: sp.Symbol(x.name, positive=True, integer=True) for x in size.free_symbols})


def with_set(left: Text, right: Text, notation: Notation) -> Notation:
    """Learn from `A ∈ ℝ^{d×d}` and its like."""
    tokens = right.tokens
    if not tokens or not re.fullmatch("[RS](bb|bold|cal)?|Re|Nbb", tokens[0].text):
        raise BadInput(f"the set {right} is not read")
    start = next((at + 1 for at in outermost(tokens)[:-1] if tokens[at].sign == "^"), None)
    exponent = (
        []
        if start is None
        else tokens[start + 1 : closing(tokens, start)]
        if tokens[start].sign == "{"
        else [tokens[start]]
    )
    is_signed, is_symmetric = (
        "+" in scripts.spelt([x for x in tokens if x not in exponent or len(exponent) == 1]),
        tokens[0].text[0] == "S",
    )
    sizes = (
        [_size(x, notation) for x in split(right.part(exponent), "*")]
        if exponent and scripts.spelt(exponent) != "+"
        else []
    )
    if len(sizes) > 2 or (is_symmetric and not (sizes and sizes[0].is_Symbol)):
        raise BadInput(f"the set {right} is not read")
    shape = (sizes * 2)[:2] if is_symmetric else [*sizes, 1][:2]
    names, notation = _declared(left, notation)
    for name, is_family in names:
        old, whole = (
            notation.value(name),
            {"integer": True, "positive": True} if tokens[0].text == "Nbb" else {"real": True},
        )
        value = sp.MatrixSymbol(name, *shape) if sizes else sp.Symbol(name, **whole)
        notation = replace(notation, declared=notation.declared | {name})
        if is_signed and not sizes:
            value = sp.Symbol(name, positive=True)
        if old is None or not (
            isinstance(old, nodes.RANDOM) and getattr(old, "shape", None) == getattr(value, "shape", None)
        ):
            notation = notation.with_name(name, value, is_family=is_family)
        notation = replace(
            notation,
            hypotheses=tuple(
                x for x in notation.hypotheses if name not in x.names or x.is_certain or x.is_near > x.lasts
            ),
        )
        if is_symmetric or (is_signed and sizes):
            word = "positive definite" if is_signed and is_symmetric else "symmetric" if is_symmetric else "nonnegative"
            notation = notation.assuming(
                Hypothesis(f"{name} is {word}", frozenset([name]), word=word, is_certain=is_symmetric)
            )
    return notation


def with_law(left: Text, right: Text, notation: Notation) -> Notation:
    """Learn from `x_i ∼ N(0, Σ)`. A name with any other law is no longer known."""
    tokens = right.tokens
    is_normal = (
        len(tokens) > 2 and re.fullmatch("N(cal|bb|sf)?|Normal", tokens[0].text) and tokens[1].sign in ("(", "[")
    )
    parts = (
        split(right.part(tokens[2 : closing(tokens, 1)])) if is_normal and closing(tokens, 1) == len(tokens) - 1 else []
    )
    names, notation = _declared(left, notation)
    for name, is_family in names:
        stem, _, index = name.rpartition("_")
        is_entry = index.replace(",", "") in ("ij", "jk") and getattr(notation.value(stem), "is_Matrix", False)
        name, old = (stem, notation.value(stem)) if is_entry else (name, notation.value(name))
        try:
            if len(parts) != 2:
                raise BadInput(f"the law {right} is not Gaussian")
            size = old.shape[old.cols != 1] if old is not None and old.is_Matrix else symbols.d
            if (letter := only_name(parts[1], notation)) and notation.value(letter) is None and letter[0].isupper():
                notation = notation.with_name(letter, sp.MatrixSymbol(letter, size, size))
                notation = replace(notation, spellings={**notation.spellings, letter: str(parts[1])})
            covariance = parts[1].parsed(replace(notation.scope, default_size=size))
            if (letter := only_name(parts[0], notation)) and notation.value(letter) is None and covariance.is_Matrix:
                notation = notation.with_name(letter, sp.MatrixSymbol(letter, covariance.rows, 1))
            shape = (
                old.shape
                if old is not None and old.is_Matrix and old.cols != 1
                else covariance.rows
                if covariance.is_Matrix
                else size
                if getattr(old, "is_Matrix", False)
                else None
            )
            mean = (
                sp.S.Zero
                if re.fullmatch(r"(\\\w+|\W)*0\W*(_\W*\w\W*)?", str(parts[0]))
                else read(parts[0], notation).expr
            )
            notation = notation.with_name(
                name, Gaussian(name, shape, covariance=covariance, mean=mean), is_family=is_family
            )
            if covariance.is_Symbol and covariance.name.startswith("sigma"):
                notation = notation.assuming(Hypothesis(f"{parts[1]} may be a standard deviation", frozenset([name])))
        except BadInput as error:
            notation = notation.forgetting(name, str(error))
    return notation


def defined_side(statement: Statement, k: int, notation: Notation) -> int | None:
    """Return 0 if step k defines its left side, 1 if it defines its right side, and None if it defines nothing."""
    sign, sides = statement.signs[k].text, statement.sides[k : k + 2]
    left, right = head_of(sides[0], notation) if k == 0 else None, head_of(sides[1], notation)
    if sign in (":=", "=:"):
        return 0 if left and sign == ":=" else 1 if right else None
    if sign == "==" and left and left[0] not in COUNTS:
        name, parameters = left
        if notation.value(name) is None:
            return None if doubts.is_conditional(statement) and not notation.names_in(sides[1]) else 0
        if not notation.is_free(name):
            is_again = len(parameters) == len(notation.functions.get(name, ())) and doubts.is_supposed(statement)
            return 0 if is_again else None
        is_random = any(
            x.expr.has(*nodes.RANDOM) and not x.expr.has(*nodes.MEANS) for x in likeliest(sides[1:], notation)
        )
        is_set = name.endswith("_i") or statement.math.is_directive or (is_random and not notation.is_random(name))
        return 0 if is_set and not parameters and name not in notation.names_in(sides[1]) else None
    # In "… = c", a new small letter is more often given a value than a meaning.
    is_new = right and right[0] not in COUNTS and notation.value(right[0]) is None
    return 1 if sign == "==" and right and is_new and (k > 0 or right[0][0].isupper()) else None


def _named(head: Text, value: sp.Expr, notation: Notation) -> Notation:
    name, parameters = head_of(head, notation) or ("", ())
    arguments = tuple(notation.scope.number(x) for x in parameters)
    if not all(hasattr(x, "name") for x in arguments):
        raise BadInput(f"a parameter of {name} has a definition of its own")
    notation = notation.with_name(name, value, arguments)
    return replace(notation, spellings={**notation.spellings, name: str(head).partition("(")[0]})


def with_definition(head: Text, body: Text, notation: Notation) -> Notation:
    """Learn from `h := …` or `R(η) := …`. A name whose definition cannot be read is no longer known."""
    name, _ = head_of(head, notation) or ("", ())
    try:
        first, *others = readings(body, notation).found
        if others and not first.expr.has(*nodes.MEANS):
            raise BadInput("it can be read in several ways")
        if name in nodes.names_in(first.expr) or (first.remainder and (first.expr.is_Matrix or first.expr == 0)):
            raise BadInput("it is defined by itself, or only roughly")
        rest = [remainders.term(first.remainder.big, first.remainder.rate, 0)] if first.remainder else []
        return _named(head, sum(rest, first.expr), notation)
    except BadInput as error:
        return notation.forgetting(name, f"its definition is not read: {str(error).rpartition('is not read: ')[2]}")


def with_loss(head: Text, folder: Path, file: str, notation: Notation) -> Notation:
    """Learn from `L = loss(model.toml)`, which names the loss of the model and the task in a file."""
    if not (path := (folder / file.strip(" \"'")).resolve()).is_relative_to(folder):
        raise BadInput(f"{file} lies outside the manuscript's folder")
    document = documents.read(path)
    if (loss := closed_form(document.model, document.task)) is not None:
        loss, regime = sp.piecewise_fold(loss).args[0] if loss.has(sp.Piecewise) else (loss, sp.true)
        conditions = regime & where_defined(loss)[1]
    else:
        series = expand(document.model, document.task)
        loss, conditions = (
            series.expr + remainders.term(False, 1 / sp.Min(*example_counts(document.task)), 0),
            series.conditions,
        )
    for x in sorted(loss.free_symbols, key=str):
        notation = notation.with_name(x.name, x) if notation.value(x.name) is None else notation
    said = (x for x in sp.And.make_args(conditions) if x.free_symbols)
    hypotheses = (Hypothesis(str(x), frozenset(nodes.names_in(x)), x, is_certain=True) for x in said)
    return _named(head, loss, notation).assuming(*hypotheses)
