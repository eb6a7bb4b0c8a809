PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Several test processes share the cores, so each keeps its linear algebra to one thread.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest

# Tests are chosen by the markers that pyproject.toml describes.
QUICK := not (browser or stan or slow)
EVERYDAY := ($(QUICK)) or essential or journey
# In `make test test-all`, the second target leaves out what the first has run.
ALL := not wine $(if $(filter test,$(MAKECMDGOALS)),and not ($(EVERYDAY)))

.PHONY: run quick test test-all lint

# Open the dashboard. Streamlit's flags go in ARGS, as in: make run ARGS="--server.port 8600"
run: $(VENV)/.installed
	$(BIN)/metadid $(ARGS)

# The tests that need no browser and no Stan. Stan is hidden, so a test that tries to use it fails.
quick: $(VENV)/.installed-dev
	METADID_CACHE=$(VENV)/no-stan METADID_DOWNLOAD_STAN=0 CMDSTAN= \
	$(PYTEST) -n auto --dist worksteal -m "$(QUICK)" $(ARGS)

# The tests to run before each commit. pytest's arguments go in ARGS, as in: make test ARGS=tests/system
test: $(VENV)/.installed-dev
	$(PYTEST) -n auto --dist worksteal -m "$(EVERYDAY)" $(ARGS)

# Every test but those under Wine, which .ci/windows runs. The browser tests run one at a time, because some
# wait for the dashboard's background fits, which have the lowest priority and stall while every core is busy.
test-all: $(VENV)/.installed-dev
	$(PYTEST) -n auto --dist worksteal -m "$(ALL) and not browser" $(ARGS)
	$(PYTEST) -m "$(ALL) and browser" $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -r requirements.txt
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/.installed
