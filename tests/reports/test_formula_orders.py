"""The order of the formula in tables and plots."""

import re

import pytest

from reports import loss_table, plot_error_map, plot_landscape, plot_loss
from reports.losses import derived
from theory import Task, single_head
from theory.symbols import D, v

SECOND = 32.1331902981 / 100 - 131.544019874 / 100**2  # at v = 5, d = 5 and D = 100


def test_a_table_has_the_order_that_was_asked_for_or_the_reason():
    frame = loss_table(single_head(v), Task(5, 100), {v: [3, 5]}, order=2, prompts=1000)
    assert frame.formula.isna().tolist() == [True, False]
    assert frame.formula[1] == pytest.approx(SECOND)
    assert "no 1/D^2 coefficient" in frame.attrs["notes"]["formula"]
    found = derived(single_head(3), Task(5, 100), 2)
    assert (found["limit"], found["formula"], found["notes"]) == (0, None, frame.attrs["notes"])


@pytest.mark.parametrize("plot", [plot_loss, plot_landscape, plot_error_map])
def test_a_plots_data_says_where_its_order_is_missing(plot):
    _, data = plot(single_head(v), Task(5, D), {v: [3, 5], D: [100, 200]}, order=2, prompts=1000)
    assert data.formula.isna().tolist() == [True, True, False, False]
    assert data.formula[2] == pytest.approx(SECOND)
    assert re.search("no 1/D\\^2 coefficient|order 2 needs", data.attrs["notes"]["formula"])


def test_legends_and_colour_bars_name_the_order():
    def legend(ax):
        return [x.get_text() for x in ax.get_legend().get_texts()]

    setting, options = (single_head(8), Task(2, D), {D: [100, 200]}), {"prompts": 5000}
    ax, _ = plot_loss(*setting, order=2, **options)
    assert legend(ax)[0] == "formula of order 2"
    plot_loss(*setting, ax=ax, **options)
    lines = dict(zip(legend(ax), (x.get_linestyle() for x in ax.get_legend().get_lines()), strict=True))
    assert (lines["formula of order 2"], lines["formula"]) == ("-.", "--")
    for plot in (plot_landscape, plot_error_map):
        ax, _ = plot(single_head(v), Task(2, D), {v: [7, 8], D: [100, 200]}, order=2)
        assert "formula of order 2" in ax.figure.axes[1].get_ylabel()
