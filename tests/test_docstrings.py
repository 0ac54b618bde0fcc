"""`help()` is the manual that people read first."""

import doctest
import importlib
import inspect
import re
import shutil
import sys

import pytest

from tests.support import ROOT

PACKAGES = ["theory", "theory.sparse", "montecarlo", "checks", "reports", "icltrain"]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_exported_name_has_real_types_and_an_example_that_runs(package, tmp_path, monkeypatch):
    if package == "icltrain":
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    module, faults = importlib.import_module(package), []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for name in module.__all__:
        exported = getattr(module, name)
        home = vars(sys.modules[exported.__module__])
        if not re.search(r"Examples\n *-{8}\n *>>>", inspect.getdoc(exported) or ""):
            faults.append(f"{name} has no example")
        if not issubclass(exported if inspect.isclass(exported) else object, Exception):
            faults += [f"{name} has an Any"] * bool(
                re.search(r"(?<!\[str, )(?<!\[str, typing\.)\bAny\b", str(inspect.signature(exported)))
            )
        for test in doctest.DocTestFinder().find(exported, name, globs=dict(home)):
            faults += [f"the example of {test.name} fails"] * bool(runner.run(test).failed)
    assert not faults
