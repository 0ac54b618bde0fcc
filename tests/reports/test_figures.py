import re

import pandas as pd
import pytest
from matplotlib.figure import Figure

from reports import catalogue, figures, page, plot_error_map, plot_landscape, plot_loss, training
from theory import Task, single_head, two_head
from theory.symbols import D, c, v


def test_plots_draw_their_data_on_the_callers_axes():
    left, middle, right = Figure().subplots(1, 3)
    ax, data = plot_loss(single_head(v), Task(5, D), {"D": [10, 20], "v": [1, 3]}, ax=left, prompts=2000)
    assert ax is left
    assert data.exact[:2].tolist() in [list(line.get_ydata()) for line in left.lines]
    plot_landscape(two_head(c, v), Task(5, 100), {"c": [0, 0.5, 1], "v": [1, 2, 3]}, ax=middle)
    assert middle.lines[0].get_xydata()[0] == pytest.approx([0.30903, 1.17437], abs=1e-5)
    data = plot_error_map(single_head(v), Task(5, D), {"v": [1, 5], "D": [100, 1000]}, ax=right).data
    assert data.error.tolist()[2:] == pytest.approx([-0.051, -0.005], abs=1e-3)
    with pytest.raises(ValueError, match="vary two symbols"):
        plot_error_map(single_head(v), Task(5, 10), {"v": [2, 3]})


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_a_figure_is_written_with_its_data(tmp_path, suffix, start):
    image, data = figures.write(catalogue.figure("train-heads")[0], tmp_path / f"f.{suffix}")
    assert image.read_bytes().startswith(start)
    assert 0.18983 in pd.read_csv(data).paper.tolist()


def test_the_report_is_whole_and_offline(tmp_path, claims):
    path, results = page.write(tmp_path, 0)
    html = path.read_text()
    assert all(each.claim.id in html for each in results)
    assert not re.search(r'(src|href)="(http|//)|<script', html)
    links = re.findall(r'href="([^#"]+)"', html)
    assert all((tmp_path / link).stat().st_size for link in links)
    assert {f"figures/{name}.pdf" for name in [*figures.FIGURES, *training.best()]} <= set(links)
