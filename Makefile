PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install run test lint viz

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,viz]"
	@# A reference in one test. It works with pandas 3, but its metadata says otherwise.
	$(BIN)/python -m pip install --quiet --no-deps sdmetrics==0.32.0 copulas==0.14.1
	touch $@

run: install
	$(BIN)/kedro run

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

viz: install
	$(BIN)/kedro viz run
