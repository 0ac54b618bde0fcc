"""Who is blamed for an error, and how the program meets its surroundings."""

import errno
import io
import os
import subprocess
import sys
from importlib import metadata
from unittest.mock import Mock

import numpy as np
import pytest

from iclverify.main import main
from tests.support import ROOT
from theory.inputs import keys
from theory.inputs.reader import parser
from theory.models import description

SWEEP = "model.heads = [{ A = 'a', v = 2 }]\n[grid]\nd = 2\nD = 9\na = 1\n"
CLAIM = "formula = '1/D'\nmodel.heads = [{ A = 'a', v = 2 }]\n[grid]\nd = 2\na = 0.1\n"
RESULT = (ROOT / "tests" / "formats" / "result-1.json").read_text()


def test_version(run):
    assert run("--version") == (0, f"iclverify {metadata.version('iclverify')}\n", "")


@pytest.mark.parametrize("error", [ValueError, np.linalg.LinAlgError, EOFError])
@pytest.mark.parametrize("place", [(parser, "parse"), (keys, "operator"), (description.Description, "_replace")])
def test_a_fault_of_ours_is_not_blamed_on_the_user(run, monkeypatch, place, error):
    def fail(*_, **__):
        raise error("our slip")

    monkeypatch.setattr(*place, fail)
    for line, file in (("sweep f.toml", SWEEP), ("verify f.toml", CLAIM)):
        status, _, err = run(line, file)
        assert (status, "Traceback" in err, "our slip" in err) == (70, True, True)


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("sweep f.toml", f"seed = {'9' * 5000}"),
        ("sweep f.toml", f"{SWEEP}b = 0x{'f' * 5000}"),
        ("sweep f.toml", f"task.kind = 0x{'f' * 5000}\n{SWEEP}"),
        ("loss --v 'max(sqrt(-a^2 - 1), 1)'", ""),
        ("loss --v 'min(log(a), 1)' --set a=-1", ""),
        ("table r.json", RESULT.replace('"experiment": "heads"', '"experiment": []')),
        ("figure r.json", RESULT.replace('"stderr": ', '"stderr": -')),
        ("sweep 'a\0b'", ""),
        ("sweep f.toml --store 'a\0b'", SWEEP),
        ("loss --model 'a\0b'", ""),
        ("table 'a\0b.json'", ""),
        ("table r.json", "[" * 100_000),
        ("table r.json", '{"iclverify result": ' + "9" * 5000 + "}"),
        ("report -o 'a\0b'", ""),
    ],
    ids=lambda x: ascii(x[:20]),
)
def test_what_a_library_refuses_is_bad_input(run, tmp_path, line, file):
    (tmp_path / "r.json").write_text(file)
    status, _, err = run(line, file)
    assert (status, err.count("\n")) == (2, 1)


def command(line, cwd, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, "-m", "iclverify", *line.split()], cwd=cwd, env=environment, **options)


def test_redirected_text_is_utf_8(run, monkeypatch):
    redirected = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(redirected, "cp1252"))
    assert run("table train-noise --format markdown")[0] == 0
    assert "±" in redirected.getvalue().decode()


@pytest.mark.slow
def test_a_users_module_hides_none_of_ours_from_the_command(tmp_path):
    (tmp_path / "theory.py").write_text("raise SystemExit(9)")
    assert b"needs a value for v" in command("loss", tmp_path, capture_output=True).stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_behind_the_standard_output_is_one_line(tmp_path):
    with open("/dev/full", "w") as full:
        done = command("--version", tmp_path, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n"), b"No space left" in done.stderr) == (2, 1, True)


def test_a_closed_pipe_is_no_refutation(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = command("--help", tmp_path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("platform", "file", "status"), [("win32", None, 141), ("win32", "a?.tex", 2), ("linux", None, 2)]
)
def test_windows_calls_a_closed_pipe_an_invalid_argument(monkeypatch, platform, file, status):
    error = OSError(errno.EINVAL, os.strerror(errno.EINVAL), file)
    monkeypatch.setattr("iclverify.main.app", Mock(side_effect=error))
    monkeypatch.setattr("iclverify.main.sys", Mock(platform=platform, modules={}))
    assert main(["--version"]) == status
