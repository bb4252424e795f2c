PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile
RUNNABLE := .venv/.runnable
INSTALLED := .venv/.installed

.PHONY: install run test test-slow lint viz benchmark

install: $(INSTALLED)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo needs none of the tools for development.
$(RUNNABLE): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,viz]"
	@# A reference in one test. It works with pandas 3, but its metadata says otherwise.
	$(BIN)/python -m pip install --quiet --no-deps sdmetrics==0.32.0 copulas==0.14.1
	touch $@ $(RUNNABLE)

run: $(RUNNABLE)
	$(BIN)/kedro run

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

viz: install
	$(BIN)/kedro viz run

# Takes hours. DATABASES=FOLDER adds your own.
benchmark: install
	$(BIN)/python benchmarks/reproduce.py build/benchmarks $(if $(DATABASES),--databases $(DATABASES))
