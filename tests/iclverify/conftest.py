import shlex

import pytest

from iclverify.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """A command's status, output and errors. It runs in an empty folder, with `file` as f.toml."""
    monkeypatch.chdir(tmp_path)

    def command(line, file=""):
        (tmp_path / "f.toml").write_text(file)
        return main(shlex.split(line)), *capsys.readouterr()

    return command
