import inspect
import io
import re
from functools import partial

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from reports import catalogue, figures, page, plot_error_map, plot_landscape, plot_loss, training
from reports.tables import TABLES
from theory import OLS, BadInput, Ridge, Task, single_head, two_head
from theory.symbols import D, c, v


def test_plots_draw_their_data_on_the_callers_axes():
    left, middle, right = Figure().subplots(1, 3)
    ax, data = plot_loss(single_head(v), Task(5, D), {"D": [10, 20], "v": [1, 3]}, ax=left, prompts=2000)
    assert ax is left
    assert data.exact[:2].tolist() in [list(line.get_ydata()) for line in left.lines]
    plot_landscape(two_head(c, v), Task(5, 100), {"c": [0, 0.3, 1], "v": [1, 1.2, 3]}, ax=middle)
    assert middle.lines[0].get_xydata().tolist() == [[0.3, 1.2]]  # the optimum is at (0.309, 1.174)
    data = plot_error_map(single_head(v), Task(5, D), {"v": [1, 5], "D": [100, 1000]}, ax=right).data
    assert data.error.tolist()[2:] == pytest.approx([-0.051, -0.005], abs=1e-3)
    with pytest.raises(ValueError, match="vary two symbols"):
        plot_error_map(single_head(v), Task(5, 10), {"v": [2, 3]})


SETTING = Task(2, D, noise_std=1), {D: [10, 20]}


def test_calls_on_the_same_axes_are_told_apart_and_named():
    ax, _ = plot_loss(single_head(3), *SETTING, label="first", prompts=2000)
    for model in (OLS(), Ridge(1)):
        plot_loss(model, *SETTING, label=str(model), ax=ax, prompts=2000)
    legend = ax.get_legend()
    keys = legend.get_lines()[:3]
    assert [x.get_text() for x in legend.get_texts()[:3]] == ["first", "OLS()", "Ridge(penalty=1)"]
    assert len({x.get_color() for x in keys}) == len({x.get_marker() for x in keys}) == 3
    assert [x.get_linestyle() for x in keys] == ["-", "-", ":"]  # as drawn: ridge has no exact loss
    ax.figure.draw_without_rendering()
    assert 0 <= legend.get_window_extent().y0 < legend.get_window_extent().y1 < ax.xaxis.label.get_window_extent().y0


def test_calls_over_different_names_share_the_scale_of_the_axis():
    ax, _ = plot_loss(OLS(), Task(2, 10), {"noise_std": [0, 1]}, prompts=100)
    plot_loss(OLS(), Task(2, D, noise_std=1), {D: [10, 200]}, ax=ax, prompts=100)
    assert ax.get_xscale() == "linear"


@pytest.mark.parametrize("own_axes", [False, True])
@pytest.mark.slow
def test_no_usual_way_of_saving_gives_type_3_fonts(tmp_path, own_axes):
    plt.switch_backend("agg")
    before = dict(plt.rcParams)
    ax, _ = plot_loss(OLS(), *SETTING, ax=plt.subplots()[1] if own_axes else None, prompts=100)
    ax.figure.savefig(tmp_path / "a.pdf")
    ax.figure.savefig(tmp_path / "b.eps")
    with PdfPages(tmp_path / "c.pdf") as pages:
        pages.savefig(ax.figure)
    if own_axes:
        plt.savefig(tmp_path / "d.pdf")
    plt.close("all")
    assert not [x.name for x in tmp_path.iterdir() if re.search(b"/Type3|FontType 3 ", x.read_bytes())]
    assert b"/CIDFontType2" in (tmp_path / "a.pdf").read_bytes()
    assert dict(plt.rcParams) == before
    assert before["pdf.fonttype"] == 3  # Matplotlib's own default, after all our imports


def test_a_matrix_in_a_grid_is_refused_with_the_way_round():
    with pytest.raises(BadInput, match="covariance has a vector or a matrix; put that into the model or the task"):
        plot_loss(OLS(), Task(2, D), {"covariance": [[[1, 0], [0, 2]]], D: [10, 20]})


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_a_figure_is_written_with_its_data(tmp_path, suffix, start):
    image, data = figures.write(catalogue.figure("train-heads")[0], *figures.destination("f", str(tmp_path), suffix))
    assert image.read_bytes().startswith(start)
    assert pd.read_csv(data).loss.tolist() == pytest.approx([x["loss"] for x in training.best()["train-heads"].rows])


def drawn_once(ax, kind):
    """A real PDF, but without the layout and the TrueType fonts, which take most of the time and are tested above."""
    buffer = io.BytesIO()
    ax.figure.set_layout_engine(None)
    Figure.savefig(ax.figure, buffer, format=kind)
    return buffer.getvalue()


@pytest.mark.slow
def test_the_report_is_whole_and_offline(tmp_path, claims, monkeypatch):
    monkeypatch.setattr(figures, "saved", drawn_once)
    monkeypatch.setattr(page, "saved", lambda ax, kind: f"<{kind}/>".encode())  # the same figure again
    for known in (figures.FIGURES, TABLES):
        for name, (build, caption) in known.items():
            if "prompts" in inspect.signature(build).parameters:
                monkeypatch.setitem(known, name, (partial(build, prompts=100), caption))
    path, results = page.write(tmp_path, None, 0)
    html = path.read_text()
    assert all(each.claim.id in html for each in results)
    assert not re.search(r'(src|href)="(http|//)|<script', html)
    links = re.findall(r'href="([^#"]+)"', html)
    assert all((tmp_path / link).stat().st_size for link in links)
    assert {f"figures/{name}.pdf" for name in [*figures.FIGURES, *training.best()]} <= set(links)
    opening = html.partition("<section")[0]
    for row in catalogue.table("experiments")[0].itertuples():
        assert re.findall(rf'id="{row.id}">\s*<span[^>]*>([^<]*)', html) == [row.verdict]
        assert re.findall(r'"verdict [^>]*>([^<]*)', opening.partition(f'href="#{row.id}"')[0])[-1] == row.verdict
    images = re.findall(r'<img [^>]*src="([^"]*)"', html)
    assert images == ["data:image/svg+xml;base64,PHN2Zy8+"] * (len(figures.FIGURES) + len(training.best()))
