PYTHON ?= python3
TORCH ?= torch==2.13.0
# A TORCH of your own is installed as you give it.
BUILD := $(if $(filter file,$(origin TORCH)),fitting,given)
JOBS ?= 2
DRIVERS := psycopg2-binary 'psycopg[binary]'
BIN := .venv/bin
# A file's tests stay together and in order, since some share a lake.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n $(JOBS) --dist loadfile --no-loadscope-reorder --durations 10

.PHONY: install quickstart smoke test test-install test-operations test-harnesses test-services test-lowest
.PHONY: constraints bench bench-gpu lint format docs

install: .venv/.installed

.venv/.installed: pyproject.toml
	@scripts/make-venv '$(PYTHON)' .venv $(BUILD) '$(TORCH)'
	touch $@

quickstart smoke: install
	$(BIN)/tsloom run $@

test: install
	$(PYTEST)

test-install: install
	$(PYTEST) -m install

# One process more, since some of these sleep through a real outage or wait for cron.
test-operations: install
	$(PYTEST) -m 'install or operations' -n $(if $(filter 0,$(JOBS)),0,$$(($(JOBS) + 1)))

# Their pins would take pandas and the Hugging Face client back, so they get a folder of their own.
.venv/harnesses: .venv/.installed
	rm -rf $@
	grep -iE '^(numpy|pyarrow|pydantic|python-dateutil|scipy)=' cluster/constraints.txt > $@.txt
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --constraint $@.txt --target $@ \
	    $$(sed -nE 's/^(fev|gluonts) = \["(.*)"]/\2/p' pyproject.toml)
	touch $@

# The newer Hugging Face client names a pytest plug-in that the older one lacks.
test-harnesses: .venv/harnesses
	PYTHONPATH='$(CURDIR)/$<' $(PYTEST) -n 0 -p no:huggingface_hub -m harnesses tests/harnesses

# The releases that cluster/compose.yaml names.
.venv/services: cluster/compose.yaml | .venv/.installed
	@command -v micromamba >/dev/null || { echo "Install micromamba, which fetches PostgreSQL and SeaweedFS."; exit 1; }
	rm -rf $@
	micromamba create --yes --quiet --prefix '$(CURDIR)/$@' --override-channels --channel conda-forge \
	    $$(sed -nE 's/.*image: postgres:(.*)/postgresql=\1/p; s|.*image: .*/seaweedfs:(.*)|seaweedfs=\1|p' $<)
	$(BIN)/python -m pip install --quiet --constraint cluster/constraints.txt $(DRIVERS)
	touch $@

test-services: .venv/services
	PATH='$(CURDIR)/$</bin':"$$PATH" $(PYTEST) -n 0 -m services tests/services

# Each dependency at its lower bound. Those releases have wheels for Python 3.11.
.venv/lowest: pyproject.toml
	mkdir -p $@
	sed -nE '/^dependencies/,/^]/s/ *"([a-z0-9-]+)[^>]*>=([0-9.]+).*/\1==\2/p' $< > $@.txt
	@scripts/make-venv '$(PYTHON)' $@ fitting "$$(grep ^torch= $@.txt)" --constraint $@.txt || { rm -rf $@; exit 1; }
	touch $@

test-lowest: BIN := .venv/lowest/bin
test-lowest: .venv/lowest
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n $(JOBS) --dist loadfile $(TESTS)

# Pins the image to what .venv holds, which the tests ran on. Each build of torch names its own CUDA.
constraints: install
	@$(BIN)/python -V | grep -qF ' 3.11.' || { echo "The image has Python 3.11: rm -r .venv, and add PYTHON=python3.11"; exit 1; }
	$(BIN)/python -m pip install --quiet $(DRIVERS)
	{ echo '# Written by `make constraints`.'; $(BIN)/python -m pip list --format freeze --exclude-editable \
	    | sed -E '/^(pip=|cuda-|nvidia-[^m]|triton=)/d; s/\+.*//'; } > cluster/constraints.txt

# uni2ts's own pins conflict with ours, so it goes into a folder of its own, without them.
.venv/peers: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable '.[chronos]'
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $@ uni2ts==2.0.0 einops jaxtyping wadler_lindig
	touch $@

bench: .venv/peers
	@PYTHONPATH=.venv/peers OMP_NUM_THREADS=1 $(BIN)/python benchmarks/speed $(PARTS)

bench-gpu: install
	@$(BIN)/python benchmarks/gpu $(PARTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python scripts/key_tables.py

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
