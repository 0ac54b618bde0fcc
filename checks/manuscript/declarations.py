"""This module learns from the relations that declare a name: its set, its law, its definition, or its loss."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import sympy as sp

from checks.manuscript import doubts
from checks.manuscript.notation import COUNTS, EXAMPLES, MEMBER, Hypothesis, Notation, shape_of
from checks.manuscript.parts import first, is_enclosed, opening, split
from checks.manuscript.reading import Head, head_of, likeliest, names_in, only_name, readings
from checks.manuscript.statements import Relation, Statement
from checks.sizes import example_counts
from theory import expand, symbols
from theory.inputs import documents
from theory.inputs.formulas import Text, bounded
from theory.inputs.reader import remainders
from theory.losses.exact import closed_form
from theory.models import Gaussian, nodes
from theory.models.errors import BadInput


def _declared(text: Text, notation: Notation) -> list[str]:
    """List the names in x_1, …, x_n, x_q, which are x_i and x_q. The index after the dots is the count."""
    names, follows_dots = list[str](), False
    for item in split(text):
        name = only_name(opening(item) if first(item).sign == "\\{" else item, notation)  # {x_i}_{i=1}^n
        stem, _, index = name.rpartition("_")
        if follows_dots and stem and index.isalpha():
            notation.define(EXAMPLES, notation.scope.number(index))
        names.append(f"{stem}_i" if stem and (follows_dots or MEMBER.fullmatch(name)) else name)
        if follows_dots := bool(re.fullmatch(r"\\\w*dots\w?|\.\.\.|…", str(item))):
            names = []
    if not all(names):
        raise BadInput(f"{text} is no list of names")
    return names


def _read(text: Text, notation: Notation) -> sp.Expr:
    return bounded(lambda: text.read(notation.scope)).expr


def _size(text: Text, notation: Notation) -> sp.Expr:
    size = _read(text, notation)
    return size.xreplace({x: sp.Symbol(x.name, positive=True, integer=True) for x in size.free_symbols})


def learn_set(left: Text, right: Text, notation: Notation) -> None:
    """Learn from `A ∈ ℝ^{d×d}` and its like."""
    kind, (_, *powers) = first(right).text, split(right, "^")
    sizes = [_size(x, notation) for power in powers[:1] for x in split(opening(power), "*") if str(x) != "+"]
    is_symmetric, is_whole = kind.startswith("S"), kind == "Nbb" or None
    is_signed = bool(re.search(r"[_^][{\s]*(\+|>|\\ge)", str(right)))
    is_sphere = is_symmetric and not (sizes and sizes[0].is_Symbol)
    if not re.fullmatch("[RS](bb|bold|cal)?|Re|Nbb", kind) or len(sizes) > 2 or is_sphere:
        raise BadInput(f"the set {right} is not read")
    for name in _declared(left, notation):
        if sizes:
            value = sp.MatrixSymbol(name, *[*sizes, sizes[0] if is_symmetric else 1][:2])
        else:
            value = sp.Symbol(name, real=True, positive=is_signed or is_whole, integer=is_whole)
        if not notation.is_random(name) or shape_of(notation.value(name)) != shape_of(value):
            notation.define(name, value)
        notation.declared |= {name}
        notation.hypotheses = tuple(  # what was said of an earlier name no longer counts
            x for x in notation.hypotheses if name not in x.names or x.is_certain or (x.is_near and not x.lasts)
        )
        if is_symmetric or (is_signed and sizes):
            word = "nonnegative" if not is_symmetric else "positive definite" if is_signed else "symmetric"
            notation.assume(Hypothesis(f"{name} is {word}", frozenset([name]), word=word, is_certain=is_symmetric))


def _gaussian(name: str, law: Text, notation: Notation) -> sp.Expr:
    """Return the Gaussian with a law. A new letter for its covariance or its mean gets the shape that fits."""
    parts = split(law.part(law.tokens[2:-1]))
    if not (re.fullmatch("N(cal|bb|sf)?|Normal", first(law).text) and is_enclosed(law.tokens[1:]) and len(parts) == 2):
        raise BadInput(f"the law {law} is not Gaussian")
    rows, columns = shape_of(notation.value(name)) or (None, 1)
    size = (rows or symbols.d) if columns == 1 else columns
    mean, spread = (only_name(x, notation) for x in parts)
    letters = {x: notation.value(x) for x in sorted(names_in(notation, parts[1]) - COUNTS | {spread})}
    if not any(map(shape_of, letters.values())):  # a new capital is the matrix in Σ/d, but a number in R²I
        for letter in (x for x, value in letters.items() if x[:1].isupper() and value is None):
            notation.define(letter, sp.MatrixSymbol(letter, size, size))
    covariance = parts[1].parsed(replace(notation.scope, default_size=size))
    if covariance.is_Matrix and mean and notation.value(mean) is None:
        notation.define(mean, sp.MatrixSymbol(mean, covariance.rows, 1))
    if spread.startswith("sigma"):
        notation.assume(Hypothesis(f"{parts[1]} may be a standard deviation", frozenset([name])))
    shape = (rows, columns) if columns != 1 else covariance.rows if covariance.is_Matrix else rows
    is_centred = re.fullmatch(r"(\\\w+|\W)*0\W*(_\W*\w\W*)?", str(parts[0]))
    return Gaussian(name, shape, covariance=covariance, mean=0 if is_centred else _read(parts[0], notation))


def learn_law(left: Text, right: Text, notation: Notation) -> None:
    """Learn from `x_i ∼ N(0, Σ)`. A name with any other law is no longer known."""
    for name in _declared(left, notation):
        if shape_of(notation.value(matrix := re.sub("_(i,?j|j,?k)$", "", name))):  # its entries have the law
            name = matrix
        try:
            notation.define(name, _gaussian(name, right, notation))
        except BadInput as error:
            notation.forget(name, str(error))


def learn(sentence: Sequence[Statement], notation: Notation) -> None:
    """Learn the shapes in a sentence and then the laws, which use them. They may stand after their use in it."""
    for sign, learner in {"∈": learn_set, "∼": learn_law}.items():
        for statement in sentence:
            for relation in (x for x in statement.relations if x.sign == sign):
                left = statement.left if sign == "∼" else relation.left
                try:
                    learner(left, relation.right, notation)
                except BadInput:
                    notation.assume(Hypothesis(str(relation), names_in(notation, left)))


def _defines_left(head: Head, statement: Statement, body: Text, notation: Notation) -> bool:
    """Tell whether "head = body" is a definition."""
    name = head.name
    if notation.value(name) is None:
        return not doubts.is_conditional(statement) or bool(names_in(notation, body))
    if notation.is_defined(name):
        return len(head.parameters) == len(notation.scope.functions.get(name, ())) and doubts.is_supposed(statement)
    formulas = (x.expr for x in likeliest([body], notation))
    is_drawn = not notation.is_random(name) and any(x.has(*nodes.RANDOM) and not x.has(*nodes.MEANS) for x in formulas)
    is_set = name.endswith("_i") or statement.is_directive or is_drawn
    return is_set and not head.parameters and name not in names_in(notation, body)


def definition(statement: Statement, relation: Relation, notation: Notation) -> tuple[Head, Text] | None:
    """Return what a relation defines and by which side, or None if it defines nothing."""
    left, right = head_of(relation.left, notation) if relation.is_first else None, head_of(relation.right, notation)
    if left and relation.sign == ":=":
        return left, relation.right
    if left and relation.sign == "==" and left.name not in COUNTS:
        return (left, relation.right) if _defines_left(left, statement, relation.right, notation) else None
    if not right:
        return None
    # In "… = c", a new small letter is more often given a value than a meaning.
    is_new = right.name not in COUNTS and notation.value(right.name) is None
    is_named = relation.sign == "==" and is_new and (not relation.is_first or right.name[0].isupper())
    return (right, relation.left) if is_named or relation.sign in (":=", "=:") else None


def _name(head: Head, value: sp.Expr, notation: Notation) -> None:
    if any(map(notation.is_defined, head.parameters)):
        raise BadInput(f"a parameter of {head.name} has a definition of its own")
    notation.define(head.name, value, tuple(map(notation.scope.number, head.parameters)))


def learn_definition(head: Head, body: Text, notation: Notation) -> None:
    """Learn from `h := …` or `R(η) := …`. A name whose definition cannot be read is no longer known."""
    try:
        reading, *others = readings(body, notation).found
        value, rest = reading.expr, reading.remainder
        if others and not value.has(*nodes.MEANS):
            raise BadInput("it can be read in several ways")
        if head.name in nodes.names_in(value) or (rest and (value.is_Matrix or value == 0)):
            raise BadInput("it is defined by itself, or only roughly")
        _name(head, value + remainders.term(rest.big, rest.rate, 0) if rest else value, notation)
    except BadInput as error:
        notation.forget(head.name, f"its definition is not read: {str(error).rpartition('is not read: ')[2]}")


def learn_loss(head: Head, folder: Path, file: str, notation: Notation) -> None:
    """Learn from `L = loss(model.toml)`, which names the loss of the model and the task in a file."""
    if not (path := (folder / file.strip(" \"'")).resolve()).is_relative_to(folder):
        raise BadInput(f"{file} lies outside the manuscript's folder")
    document = documents.read(path)
    if (loss := closed_form(document.model, document.task)) is not None:
        loss, conditions = sp.piecewise_fold(loss).args[0] if loss.has(sp.Piecewise) else (loss, sp.true)
    else:
        series = expand(document.model, document.task)
        loss = series.expr + remainders.term(False, 1 / sp.Min(*example_counts(document.task)), 0)
        conditions = series.conditions
    notation.know(loss.free_symbols)
    _name(head, loss, notation)
    for x in sp.And.make_args(conditions):
        notation.assume(Hypothesis(str(x), frozenset(nodes.names_in(x)), x, is_certain=True))
