import re
import shutil
import subprocess

import pytest

from checks import suite

QUICK = ("cui/thm4.2/condition", "cui/thm4.2/condition/corrected", "cui/thm5.4/rate")


@pytest.fixture
def claims(monkeypatch):
    """A few quick claims stand in for all."""
    monkeypatch.setattr(suite, "CLAIMS", [x for x in suite.CLAIMS if x.id in QUICK])
    return suite.CLAIMS


@pytest.fixture
def complaints(tmp_path):
    """What TeX finds too wide or too long in a document, which has to compile."""

    def compile_document(source):
        if not shutil.which("pdflatex"):
            pytest.skip("needs TeX")
        (tmp_path / "m.tex").write_text(source, "ascii")
        command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=batchmode", "m"]
        status = subprocess.run(command, cwd=tmp_path, capture_output=True).returncode
        log = (tmp_path / "m.log").read_text("latin-1")
        assert status == 0, log[-1500:]
        return re.findall(r"Overfull.*\n.*|Float too large.*", log)

    return compile_document


@pytest.fixture
def misfits(complaints):
    """TeX's complaints about some tables, with no packages but those of their first lines."""

    def compile_tables(tables, opening=r"\documentclass{article}"):
        packages = {x for table in tables for x in re.findall(r"\\usepackage\{\w+\}", table.splitlines()[0])}
        lines = [opening, *sorted(packages), r"\begin{document}", r"\clearpage".join(tables), r"\end{document}"]
        return complaints("\n".join(lines))

    return compile_tables
