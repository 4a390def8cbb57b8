PYTHON ?= python3
BIN := .venv/bin
# These start no search, so they can share the cores. A search plans by the clock, and needs the machine to itself.
UNTIMED := tests/data tests/networks tests/optimize tests/training

.PHONY: setup demo test lint

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/archfront search digits --budget 60s

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal $(UNTIMED)
	$(BIN)/pytest $(addprefix --ignore=,$(UNTIMED))

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
