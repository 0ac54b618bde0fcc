import pytest

from reports import plot_flow
from theory import BadInput, GradientDescent, Task, gradient_flow
from theory.symbols import v


@pytest.fixture(scope="module")
def flow():
    return gradient_flow(GradientDescent(v, 1), Task(4, 20), {v: 0}, [0.01, 0.1, 1, 4])


def test_a_run_lies_over_the_flow(flow):
    ax, data = plot_flow(flow, run=[(100, 0.5), (200, 0.25)], time_per_step=0.01, levels=[0.2])
    line, run, level = ax.lines
    assert line.get_xydata().T.tolist() == [flow.times.tolist(), flow.loss.tolist()]
    assert run.get_xydata().tolist() == [[1, 0.5], [2, 0.25]]
    assert level.get_ydata() == [0.2, 0.2]
    assert data.curve.tolist()[-3:] == ["gradient flow", "training", "training"]
    assert ax.get_xscale() == "log"


def test_names_stay_text(flow):
    ax, _ = plot_flow({"$a": flow, "b$": flow})
    assert [x.get_text() for x in ax.get_legend().texts] == [r"\$a", r"b\$"]


@pytest.mark.parametrize("options", [{"run": [0.5, 0.2]}, {"run": []}, {"run": [(1, 1)], "time_per_step": 0}])
def test_a_bad_run_is_refused(flow, options):
    with pytest.raises(BadInput, match=list(options)[-1]):
        plot_flow(flow, **options)
