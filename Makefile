PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: check test test-verdicts test-rest lint site findings

check: .venv/.core
	$(BIN)/python -m pytest checks/

# Two halves, so that `make -j2 test` uses two cores. The first shares one judging of the claims.
WITH_VERDICTS := tests/checks tests/reports tests/test_docs.py

test: test-verdicts test-rest

test-verdicts: .venv/.test
	$(BIN)/python -m pytest checks $(WITH_VERDICTS)

test-rest: .venv/.test
	$(BIN)/python -m pytest tests $(addprefix --ignore=,$(WITH_VERDICTS))

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

site: .venv/.site
	$(BIN)/mkdocs build

# The verdicts are the end of each page.
findings: .venv/.core
	{ sed '/^In all, /,$$d' docs/findings.md && $(BIN)/iclverify table claims --format markdown; } > docs/findings.new
	mv docs/findings.new docs/findings.md
	{ sed '/^| id | /,$$d' docs/experiments.md && $(BIN)/iclverify table experiments --format markdown; } > docs/experiments.new
	mv docs/experiments.new docs/experiments.md

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/.test .venv/.lint .venv/.site: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[$*]"
	touch $@
