PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/archfront search digits --budget 60s

test: setup
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not alone'
	$(BIN)/pytest -m alone

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	printf '%s\n' linux darwin win32 | xargs -P 3 -I % $(BIN)/mypy --platform % --cache-dir .mypy_cache/%
	$(BIN)/lint-imports
