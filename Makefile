PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup
INSTALL = $(BIN)/python -m pip install --quiet --editable

.PHONY: demo docs lint test quick long

demo: $(VENV)/installed-plain
	$(BIN)/covbandit compare

docs: $(VENV)/installed-docs
	$(BIN)/mkdocs build

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

test: lint docs
	$(PYTEST)

quick: lint
	$(PYTEST) -m "not slow"

long: $(VENV)/installed
	$(PYTEST) benchmarks/regret

# Three sizes of install share the venv. Each marks the smaller ones as done.
$(VENV)/installed-plain: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/installed-docs: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[docs]"
	touch $@ $(VENV)/installed-plain

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ $(VENV)/installed-plain $(VENV)/installed-docs

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
