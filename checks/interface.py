"""`verify`, `beats`, `optimal` and `holds` judge one claim of your own, as the papers' claims are judged."""

from collections.abc import Mapping, Sequence

import sympy as sp

from checks.cases import Condition, Grid
from checks.claim import Claim
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.holds import steps_of
from checks.kinds.optimal import Optimal
from checks.verdicts import Outcome
from theory.models import AnyTask
from theory.models.predictor import PredictorLike


def _judged(name: str, parts: Sequence[Kind], seed: int | None) -> Outcome:
    return Claim(str(name), "", "", parts, wording="").judge(seed)


def verify(
    formula: str | sp.Expr | float,
    model: PredictorLike,
    task: AnyTask,
    grid: Grid = None,
    *,
    kind: str | None = None,
    order: int | None = None,
    excess: bool | None = None,
    rtol: float | None = None,
    growing: str | sp.Symbol | None = None,
    where: Condition = None,
    preamble: str = "",
    name: str = "formula",
    seed: int | None = None,
) -> Outcome:
    r"""Judge whether a formula is the loss of a model on a task.

    Parameters
    ----------
    formula : str or SymPy expression
        A string may be plain or LaTeX. If it ends in a remainder such as `+ o(1/D)`, that is what is judged.
    model, task
        Their symbols are matched with the formula's by name.
    grid : dict, optional
        Values for each symbol but the one that grows. Every combination is tested. Matrix symbols, and their size
        d, need none: they are tested on random rational matrices of several sizes.
    kind : {"asymptotic", "limit", "exact", "upper", "lower"}, optional
        The formula is the loss up to o(1/D), or up to o(1), or exactly; or it bounds the exact loss. By default it is
        "exact" if it equals a closed form, and else "asymptotic". If it may mean either, and only one of them holds,
        the verdict is inconclusive.
    order : int, optional
        With "asymptotic": the formula is the loss up to o(1/D^order).
    excess : bool, optional
        True if the formula leaves out the label noise, and False if it includes it. By default it follows the task.
    rtol : float, optional
        With "exact": the formula may miss the loss by this share of the loss.
    growing : str or Symbol, optional
        The symbol that tends to infinity, by default the task's D. The sizes and parameters may depend on it.
    where : str or SymPy condition, optional
        The claim's hypothesis. Points that fail it are skipped, and a proof may use it.
    preamble : str
        LaTeX with the definitions of the formula's macros.
    name : str
        The outcome's id.
    seed : int, optional
        Of any simulation.

    Returns
    -------
    Outcome
        True only if the formula is confirmed.

    Examples
    --------
    >>> from theory import Task, single_head
    >>> from theory.symbols import D, d, v
    >>> printed = r"\frac{v^2 - 1}{D} \left(\frac{v^2}{v^2 - 2}\right)^{d/2 + 1} + o(1/D)"
    >>> outcome = verify(printed, single_head(v), Task(d, D), {d: [2, 5], v: 4})
    >>> outcome.verdict, outcome.proved, outcome.scope
    ('confirmed', True, 'all values with v**2 > 2')
    """
    claim = Formula(
        formula,
        model,
        task,
        grid,
        kind=kind,
        order=order,
        where=where,
        rtol=rtol,
        growing=growing,
        excess=excess,
        preamble=preamble,
    )
    return _judged(name, [claim], seed)


def beats(
    model: PredictorLike,
    rival: PredictorLike,
    task: AnyTask,
    grid: Grid = None,
    *,
    where: Condition = None,
    name: str = "comparison",
    seed: int | None = None,
) -> Outcome:
    """Judge whether a model has a strictly smaller loss than a rival.

    It uses exact losses where there are any, else simulation on shared prompts. If D has no value, the claim is
    about large D.

    Parameters
    ----------
    model, rival, task
        Two predictors or functions of (x, y, query), and the task of both.
    grid, where, name, seed
        As in `verify`.

    Returns
    -------
    Outcome
        True only if the model is better at every point of the grid.

    Examples
    --------
    >>> from theory import Task, single_head, two_head
    >>> beats(two_head(0.5, 3), single_head(3), Task(5, 100)).verdict
    'confirmed'
    """
    return _judged(name, [Beats(model, rival, task, grid, where=where)], seed)


def optimal(
    at: Mapping[str | sp.Symbol, str | sp.Expr | float],
    model: PredictorLike,
    task: AnyTask,
    grid: Grid = None,
    *,
    exact: bool = False,
    growing: str | sp.Symbol | None = None,
    stationary: bool = False,
    where: Condition = None,
    name: str = "optimum",
    seed: int | None = None,
) -> Outcome:
    """Judge whether given parameters are the best ones.

    Parameters
    ----------
    at : dict
        A formula for each of the model's symbols that is claimed to be best. The grid fixes the others.
    model, task
        As in `optimize`.
    exact : bool
        Insist that the claim is about the loss at a given D, as it is wherever D has a value. If D has none, it is
        about large D: the least limit, then the least coefficient of 1/D, and where both are level the next order.
    growing : str or Symbol, optional
        Claim only that the limit of the loss is least, as this symbol tends to infinity.
    stationary : bool
        Claim only that every slope vanishes at the point.
    grid, where, name, seed
        As in `verify`.

    Returns
    -------
    Outcome
        A refutation names a better point, or a slope.

    Examples
    --------
    >>> import sympy as sp
    >>> from theory import Attention, Head, Task
    >>> from theory.symbols import D, d
    >>> linear = Attention([Head(sp.Symbol("a"), 1)], activation="linear")
    >>> optimal({"a": "D/(D + d + 1)"}, linear, Task(d, D), {d: 2, D: 10}, exact=True).proved
    True
    """
    claim = Optimal(at, model, task, grid, exact=exact, where=where, growing=growing, stationary=stationary)
    return _judged(name, [claim], seed)


def holds(
    statement: str | sp.Rel,
    symbols: Sequence[sp.Basic] = (),
    where: Condition = None,
    grid: Grid = None,
    *,
    growing: str | sp.Symbol | None = None,
    preamble: str = "",
    name: str = "statement",
    seed: int | None = None,
) -> Outcome:
    r"""Judge an equality, an inequality or a chain of them, with no model or task.

    Each step is judged against the side before it, and a refutation names the first one that fails.

    Parameters
    ----------
    statement : str or SymPy relation
        A text may hold \mathbb{E}, \mathrm{Var}, conditioning, sums over examples, \to, and remainders such as O(1/n).
    symbols : list
        Its Gaussians, vectors and matrices. Those in the Gaussians' laws need not be listed, and other names are real
        numbers. For a Gaussian x, the x_i are independent copies.
    where : str or SymPy condition, optional
        The hypothesis, such as "n > 2 and A = A^T".
    grid : dict, optional
        Values for some symbols. The others get trial values of many sizes and scales.
    growing : str or Symbol, optional
        The symbol that tends to infinity, by default the one in the remainder.
    preamble : str
        LaTeX with the definitions of its macros.
    name, seed
        As in `verify`.

    Returns
    -------
    Outcome

    Examples
    --------
    >>> from theory import Gaussian
    >>> from theory.symbols import d
    >>> A, H = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d)
    >>> holds(r"\mathbb{E}[x^\top A x] = \mathrm{tr}(AH)", [Gaussian("x", d, covariance=H), A]).proved
    True
    """
    steps = steps_of(statement, symbols, preamble, where=[where], grid=grid, growing=growing and str(growing))
    return _judged(name, steps, seed)
