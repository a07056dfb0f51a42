PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python
export PATH := $(PATH):$(CURDIR)/.venv/programs/bin

.PHONY: demo test programs lint benchmarks pins

demo: .venv/installed
	$(BIN)/ab-assets demo demo

test: programs
	$(BIN)/pytest --numprocesses auto --dist worksteal

programs: .venv/installed-for-tests
	$(BIN)/python tests/programs.py .venv/programs

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: programs .venv-peers/installed
	$(BIN)/python benchmarks/scorecards/main.py
	$(BIN)/python benchmarks/scorecards/designs.py
	$(BIN)/python benchmarks/scorecards/sources.py
	$(BIN)/python benchmarks/scorecards/outputs.py
	$(BIN)/python benchmarks/posteriors.py

pins: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) $(BIN)/python --constraint constraints.txt --editable .
	touch $@

.venv/installed-for-tests: .venv/installed
	$(INSTALL) $(BIN)/python --constraint constraints.txt --editable ".[spark,dev]"
	touch $@

# tea-tasting 2 needs Python 3.12.
.venv-peers/installed: benchmarks/peers-requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python ">=3.12" .venv-peers
	$(INSTALL) .venv-peers/bin/python --requirement $<
	touch $@
