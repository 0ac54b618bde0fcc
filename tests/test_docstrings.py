"""`help()` is the manual that people read first."""

import ast
import doctest
import importlib
import inspect
import re
import shutil
import sys

import pytest

from tests.support import ROOT

PACKAGES = ["theory", "theory.sparse", "montecarlo", "checks", "reports", "icltrain"]


def has_any(exported):
    """In a function's signature or a class's fields, as written. A record's values may be anything."""
    (node,) = ast.parse(inspect.getsource(exported)).body
    if isinstance(node, ast.ClassDef):
        written = [x.annotation for x in node.body if isinstance(x, ast.AnnAssign)]
    else:
        written = [node.args, node.returns]
    return any(re.search(r"(?<!\[str, )\bAny\b", ast.unparse(x)) for x in written)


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
        faults += [f"{name} has an Any"] * has_any(exported)
        for test in doctest.DocTestFinder().find(exported, name, globs=dict(home)):
            faults += [f"the example of {test.name} fails"] * bool(runner.run(test).failed)
    assert not faults
