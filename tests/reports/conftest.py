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
def misfits(tmp_path):
    """TeX's complaints about some tables, with no packages but those of their first lines."""

    def compile_tables(tables, opening=r"\documentclass{article}"):
        if not shutil.which("pdflatex"):
            pytest.skip("needs TeX")
        packages = {x for table in tables for x in re.findall(r"\\usepackage\{\w+\}", table.splitlines()[0])}
        lines = [opening, *sorted(packages), r"\begin{document}", r"\clearpage".join(tables), r"\end{document}"]
        (tmp_path / "m.tex").write_text("\n".join(lines), "ascii")
        command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=batchmode", "m"]
        status = subprocess.run(command, cwd=tmp_path, capture_output=True).returncode
        log = (tmp_path / "m.log").read_text("latin-1")
        assert status == 0, log[-1500:]
        return re.findall(r"Overfull.*\n.*|Float too large.*", log)

    return compile_tables
