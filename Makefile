PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test quick lint

run: .venv/installed
	$(BIN)/dialsweep run

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

quick: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
