import doctest
import re
import shlex
import shutil

import pytest

from checks import suite
from iclverify.main import main
from reports import verdicts
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    session = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(session).failed
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("iclverify"):
            # Of a command that takes minutes or needs a cluster, only the flags are parsed.
            only_flags = ["--help"] * bool(re.search("# .*(minute|hour|cluster|IPython)", line))
            assert main(shlex.split(line, comments=True)[1:] + only_flags) == 0, line
    for link in re.findall(r"\]\(([^)#:]+)[)#]", re.sub(r"(?s)```.*?```", "", page.read_text())):
        assert (page.parent / link).exists(), link


@pytest.mark.slow
def test_the_audit_in_the_readme_is_an_excerpt_of_what_it_prints(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    ((command, *shown),) = map(str.splitlines, blocks(ROOT / "README.md", "console"))
    assert main(shlex.split(command)[2:]) == 1
    assert doctest.OutputChecker().check_output("...".join(shown) + "\n", capsys.readouterr().out, doctest.ELLIPSIS)


@pytest.mark.slow
def test_the_table_of_verdicts_is_current():
    table = verdicts.render(suite.by_paper(suite.run(suite.CLAIMS, 0)), "markdown")
    assert (ROOT / "docs" / "findings.md").read_text().endswith(table), "run `make findings`"


@pytest.mark.slow
def test_the_tour_notebook_runs(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    kinds = {kind for cell in notebook.cells for output in cell.get("outputs", ()) for kind in output.get("data", ())}
    assert {"text/latex", "image/png", "text/html"} <= kinds
