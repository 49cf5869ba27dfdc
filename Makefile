PYTHON ?= python3
TORCH ?= torch==2.13.0
JOBS ?= 2
BIN := .venv/bin
# A file's tests stay together and in order, since some share a lake.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n $(JOBS) --dist loadfile --no-loadscope-reorder --durations 10

.PHONY: install quickstart smoke test test-install test-operations bench lint format

install: .venv/.installed

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tsloom needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@

quickstart smoke: install
	$(BIN)/tsloom run $@

test: install
	$(PYTEST)

test-install: install
	$(PYTEST) -m install

# The cluster's tests run alone: Ray's workers have a low priority, and starve beside other tests.
test-operations: install
	$(PYTEST) -m operations --ignore tests/operations/test_cluster.py
	$(PYTEST) -m operations -n 0 tests/operations/test_cluster.py

# uni2ts's own pins conflict with ours, so it goes into a folder of its own, without them.
.venv/peers: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable '.[chronos]'
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $@ uni2ts==2.0.0 einops jaxtyping wadler_lindig
	touch $@

bench: .venv/peers
	@PYTHONPATH=.venv/peers OMP_NUM_THREADS=1 $(BIN)/python benchmarks/speed $(PARTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
