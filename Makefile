PYTHON ?= python3
BIN := .venv/bin
# These race a search or its deadline, and need the machine to themselves. The rest share it, a core each.
ALONE := $(addprefix tests/,cli/test_commands.py cli/test_interruptions.py searching/test_cluster.py \
	searching/test_pretrained.py searching/test_search.py test_workers.py)

.PHONY: setup demo test lint

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/archfront search digits --budget 60s

test: setup
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(addprefix --ignore=,$(ALONE))
	$(BIN)/pytest $(ALONE)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
