"""The best parameters of a `LinearStack` at its own D, where they lie in several layers."""

import mpmath as mp
import sympy as sp

from theory.losses.exact import closed_form
from theory.losses.stacks import loss as stacks
from theory.losses.stacks import scalars, spectrum
from theory.models import LinearStack, Unsupported
from theory.models.moments import noise_in_loss, plain_components
from theory.optima import ranges, search, valleys
from theory.optima.ordered import Solution
from theory.optima.reporting import Question, optimum, pointing_to_tune, settle
from theory.optima.result import Optimum
from theory.optima.surfaces import Polynomial, Squares, Surface

_MOST_SYMBOLS = 4  # of the task, in a closed form that is still quick to factor


def has_many_valleys(question: Question[LinearStack]) -> bool:
    """Whether the loss is a polynomial in several variables, which holds products of them."""
    variables = list(question.bounds)
    varied = [x for layer in stacks.layers_of(question.model) for x in layer if x.has(*variables)]
    entries = [entry for x in varied for entry in (x if x.is_Matrix else [x])]
    return len(variables) > 1 and len(varied) > 1 and all(x.is_polynomial(*variables) for x in entries)


def _two_steps(question: Question[LinearStack]) -> Optimum | None:
    """Two steps of descent. The loss is a parabola in their sum and their product, so they solve a quadratic."""
    layers, variables = stacks.layers_of(question.model), list(question.bounds)
    if len(variables) != 2 or len(layers) != 2 or set(layers) != {(x, sp.S.Zero) for x in variables}:
        return None
    if any(part.noise_std != 0 for _, part in plain_components(question.task)):
        return None  # the best sum and product may then belong to no real steps
    with pointing_to_tune():
        formula = sp.Poly(closed_form(question.model, question.task), *variables)
    if formula.has(sp.Float) or len(formula.free_symbols_in_domain) > _MOST_SYMBOLS:
        return None

    def term(*powers: int) -> sp.Expr:
        return sp.factor(formula.coeff_monomial(powers))

    # formula = constant + slope·(sum, product) + (sum, product)ᵀ·curvature·(sum, product)
    slope, cross = sp.Matrix([term(1, 0), term(1, 1) - 2 * term(2, 0)]), term(2, 1) / 2
    curvature = sp.Matrix([[term(2, 0), cross], [cross, term(2, 2)]])
    determinant = sp.factor(term(2, 0) * term(2, 2) - cross**2)
    total, product = (sp.factor(-x / determinant / 2) for x in curvature.adjugate() * slope)
    square = sp.factor(total**2 - 4 * product)
    if determinant == 0 or not ranges.always_between(square, sp.S.Zero, sp.oo, ranges.known_ranges(question.task)):
        return None
    outside = sp.Mul(*(x ** (power // 2) for x, power in square.as_powers_dict().items() if not x.is_number))
    roots = [total / 2 + sign * outside * sp.sqrt(square / outside**2) / 2 for sign in (-1, 1)]
    solution = settle(Solution([dict(zip(variables, x, strict=True)) for x in (roots, roots[::-1])]), question)
    first, second = solution.points[0].values()
    change = sp.Matrix([[1, 1], [second, first]])
    loss = sp.factor(term(0, 0) + slope.dot([total, product]) / 2)
    return optimum(question, solution, loss, (sp.zeros(2, 1), 2 * change.T * curvature * change))


def _surface(question: Question[LinearStack]) -> tuple[Surface, sp.Expr]:
    """And the constant that it leaves out of the loss."""
    model, task, variables, digits = question.model, question.task, list(question.bounds), 3 * question.digits + 60
    closed_form(question.model_at(dict.fromkeys(variables, sp.S.One)), task)  # it refuses what no rule claims whole
    if (rules := spectrum.rules(model, task, digits)) is None:
        return Polynomial(sp.Poly(closed_form(model, task), *variables), digits), sp.S.Zero
    scalars.Residual(stacks.layers_of(model))  # it refuses a fit with too many terms
    noise = sp.Add(*(weight * noise_in_loss(part) for weight, part in plain_components(task)))
    return Squares(stacks.layers_of(model), variables, rules, digits), noise


def best_layers(question: Question[LinearStack]) -> Optimum:
    if others := (question.model.free_symbols | question.task.free_symbols) - set(question.bounds):
        if closed := _two_steps(question):
            return closed
        names = ", ".join(sorted(map(str, others)))
        raise Unsupported(
            f"no closed form is known for these layers' optimum, so it needs numbers for {names}; "
            "give them with .subs, or use exact=False for large D"
        )
    with pointing_to_tune():
        surface, constant = _surface(question)
    digits = question.digits
    solution = settle(valleys.minimise(surface, question.bounds, digits), question)
    with mp.workdps(surface.digits):
        x = [mp.mpf(value.evalf(mp.mp.dps)) for value in solution.points[0].values()]
        loss = (constant + surface.precisely(x)).evalf(digits)
        parts = search.derivatives(surface.precisely, x, mp.mpf(10) ** -(digits + 12))
        gradient, hessian = (sp.Matrix(part.tolist()).evalf(digits) for part in parts)
    return optimum(question, solution, loss, (gradient, hessian))
