PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

# Open the dashboard. Streamlit's flags go in ARGS, as in: make run ARGS="--server.port 8600"
run: .venv/.installed
	$(BIN)/metadid $(ARGS)

# pytest's arguments go in ARGS, as in: make test ARGS=tests/system
test: .venv/.installed-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ .venv/.installed
