PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# These draw whole reports, start processes or try many tables. `make quick LENGTHY=` includes them.
LENGTHY ?= export/test_report export/test_paper export/test_figures system/test_cli system/test_jobs \
	system/test_supervision system/test_toolchain studies/test_disguises studies/test_real_sheets

.PHONY: run quick test lint

# Open the dashboard. Streamlit's flags go in ARGS, as in: make run ARGS="--server.port 8600"
run: $(VENV)/.installed
	$(BIN)/metadid $(ARGS)

# The quick tests that need no browser and no Stan, on every core. Stan is hidden, so one that reaches for it fails.
quick: $(VENV)/.installed-dev
	METADID_CACHE=$(VENV)/no-stan METADID_DOWNLOAD_STAN=0 CMDSTAN= OPENBLAS_NUM_THREADS=1 \
	$(BIN)/pytest -n auto --dist worksteal -m "not browser and not stan and not slow" \
	$(LENGTHY:%=--ignore=tests/%.py) $(ARGS)

# Every test but those under Wine, which .ci/windows runs. pytest's arguments go in ARGS, as in: make test ARGS=tests/system
test: $(VENV)/.installed-dev
	$(BIN)/pytest -m "not wine" $(ARGS)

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
