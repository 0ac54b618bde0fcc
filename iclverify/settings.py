"""The commands `loss` and `optimum` take one setting, from flags or a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from iclverify.terminal import Json, Prompts, say, show_json

if TYPE_CHECKING:
    from theory import AnyTask, Predictor


def _value(*names: str, text: str) -> Any:
    return typer.Option(*names, metavar="X", help=text)


File = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="A TOML file with a [model], and maybe a [task]."),
]
Heads = Annotated[int | None, typer.Option(help="The paper's 1 or 2 heads. Default: 2 if --c is given, else 1.")]
V = Annotated[str | None, _value("--v", "-v", text="The value weight v.")]
C = Annotated[str | None, _value("--c", "-c", text="Two heads have A = c/v and (mc - 1)/(nv).")]
M = Annotated[str | None, _value("--m", text="The first head's value is m*v. Default: 2.")]
N = Annotated[str | None, _value("--n", text="The second head's value is -n*v. Default: 1.")]
Dimension = Annotated[str | None, _value("--d", "-d", "--dim", text="The dimension. Default: 5.")]
Examples = Annotated[str | None, _value("--D", "-D", "--examples", text="Examples in a prompt. Default: 1000.")]
Noise = Annotated[str | None, _value("--noise", text="Standard deviation of the label noise.")]
Prior = Annotated[str | None, _value("--prior", text="Length of the prior mean.")]
Scale = Annotated[str | None, _value("--prior-scale", text="Spread of theta about the prior mean. Default: 1.")]
Local = Annotated[str | None, _value("--local", text="Draw examples around the query, with this deviation.")]
Features = Annotated[str | None, typer.Option(metavar="LAW", help="gaussian (the default), uniform or rademacher.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=X", help="Give any symbol or field a value. Repeatable.")
]

_NAMES = ("v", "c", "m", "n", "d", "noise_std", "prior_mean", "prior_scale", "local_std", "features")


def _read_flags(flags: dict[str, Any], **options: Any) -> "tuple[Predictor, AnyTask]":
    from theory.inputs.setting import assignments, read_setting

    texts = {name: flags[name] for name in _NAMES} | {"D": flags["examples"]} | assignments("--set", flags["others"])
    return read_setting(flags["file"], flags["heads"], texts, **options)


def _show_route(route: str, value: str, note: str) -> None:
    say(f"{route:<11}{value:<24} {note}".rstrip())


def _show_derived(found: dict[str, Any]) -> None:
    from theory.losses.series import inverse_power
    from theory.plumbing import digits

    order, exact = found["order"], found["exact"]
    for route in ("limit", "formula", "exact"):
        text, note = "none" if found[route] is None else f"{found[route]:.9g}", found["notes"].get(route, "")
        if route == "formula":
            note = f"order {order}: " + (note or f"up to o({inverse_power(order)})")
        if route == "exact" and not note and digits.significant(exact, found["exact_error"], 9) < 9:
            text = digits.with_bound(exact, found["exact_error"], 9)
        _show_route(route, text, note)


def loss(
    v: V = None,
    c: C = None,
    m: M = None,
    n: N = None,
    heads: Heads = None,
    d: Dimension = None,
    examples: Examples = None,
    noise_std: Noise = None,
    prior_mean: Prior = None,
    prior_scale: Scale = None,
    local_std: Local = None,
    features: Features = None,
    file: File = None,
    others: Set = None,
    prompts: Prompts = None,
    seed: int = 0,
    method: Annotated[str, typer.Option(help="auto, direct, reduced, plain or denoised.")] = "auto",
    rtol: Annotated[float | None, typer.Option(help="Simulate until this relative error.")] = None,
    order: Annotated[int, typer.Option(help="Take the formula up to this power of 1/D.")] = 1,
    as_json: Json = False,
) -> None:
    """Give one setting's loss by formula, exactly, and by simulation."""
    model, task = _read_flags(locals())
    from theory.models.errors import BadInput

    if names := sorted({x.name for x in model.free_symbols | task.free_symbols}):
        raise BadInput(
            f"loss needs a value for {', '.join(names)}: give a flag such as --v or --set NAME=X, or one value in the "
            "[grid] of --model"
        )
    from montecarlo import limits, simulate
    from montecarlo.estimate import columns, with_error
    from montecarlo.samplers.choice import Method
    from reports import losses
    from theory.models import values

    count = None if prompts is None else limits.prompts(prompts)
    values.choice("method", method, get_args(Method))  # refused before anything is printed
    found = losses.derived(model, task, order)
    if not as_json:  # at once, since the first simulation waits for its kernel to compile
        say(model, task)
        _show_derived(found)
        print(end="", flush=True)
    estimate = simulate(model, task, prompts=count, seed=seed, method=method, rtol=rtol)  # type: ignore[arg-type]
    found |= columns(vars(estimate))
    found["simulated"] = found.pop("mean")
    warnings = [f"the simulation: {estimate.note}"] if estimate.note else []
    if losses.is_far_off(found):
        warnings.append(f"the {losses.formula_name(order)} is far from the loss; it holds only for a larger D")
    if as_json:
        show_json({"model": repr(model), "task": repr(task)} | found | {"warnings": warnings})
    else:
        how = f"{estimate.prompts:,} prompts, {estimate.method}" + ("" if estimate.reliable else ", unreliable")
        _show_route("simulated", with_error(estimate.mean, estimate.stderr), how)
    say(*(f"warning: {text}." for text in warnings), error=as_json)


def optimum(
    heads: Heads = None,
    v: V = None,
    c: C = None,
    m: M = None,
    n: N = None,
    d: Dimension = None,
    examples: Examples = None,
    noise_std: Noise = None,
    prior_mean: Prior = None,
    prior_scale: Scale = None,
    local_std: Local = None,
    features: Features = None,
    file: File = None,
    others: Set = None,
    bound: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LOW:HIGH", help="Search only there. Repeatable.")
    ] = None,
    exact: Annotated[
        bool | None, typer.Option(help="Minimise the loss at this D, or for large D. By default, at a D that you gave.")
    ] = None,
    digits: int = 15,
    as_json: Json = False,
) -> None:
    """Find the best values of the parameters that are left free."""
    flags = dict(locals())
    model, task = _read_flags(flags)
    from theory import optimize
    from theory.inputs.setting import intervals
    from theory.optima.objective import is_exact_by_default

    if exact is None:  # the usual D = 1000 is no value that the user gave
        exact = is_exact_by_default(*_read_flags(flags, usual={}))
    best = optimize(model, task, bounds=intervals(bound), exact=exact, digits=digits)
    if as_json:
        show_json({"task": repr(task)} | best._as_dict(digits))
    else:
        say(task, *best._lines(digits))
