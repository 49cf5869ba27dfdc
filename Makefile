PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: install quickstart smoke test test-install test-operations lint format

install: .venv/.installed

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tsloom needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@

quickstart smoke: install
	$(BIN)/tsloom run $@

test: install
	$(BIN)/python -m pytest

test-install: install
	$(BIN)/python -m pytest -m install

test-operations: install
	$(BIN)/python -m pytest -m operations

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
