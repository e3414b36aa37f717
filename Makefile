PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0
# Two workers with two threads each would spin while they wait for one another.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: run test quick lint

run: .venv/installed
	$(BIN)/dialsweep run

# The tests start Python hundreds of times, and the slowest files have the fewest tests.
test: .venv/installed
	$(BIN)/python -m compileall -q dialsweep
	$(PYTEST) --no-loadscope-reorder

quick: .venv/installed
	$(PYTEST) -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip fetches torch, so that its settings choose the build. uv installs the rest in seconds.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile $(TORCH) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(TORCH) --editable '.[dev]'
	touch $@
