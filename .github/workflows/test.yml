name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lint

  test:
    name: ${{ matrix.system }}, ${{ matrix.versions }} dependencies
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: ubuntu-latest, versions: newest }
          - { system: macos-latest, versions: newest }
          - { system: windows-latest, versions: newest }
          - { system: ubuntu-latest, versions: lowest }
    env:
      UV_TORCH_BACKEND: cpu # the runners have no GPU, and the CUDA build takes gigabytes
      UV_COMPILE_BYTECODE: 1 # or the first imports eat into the budgets of searches
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.11"
          activate-environment: true
      - name: Pin each dependency to its lower bound
        if: matrix.versions == 'lowest'
        run: >
          uv pip compile pyproject.toml --extra cluster --extra heif --resolution lowest-direct --no-deps
          --output-file constraints.txt
      - run: uv pip install --constraint constraints.txt --editable ".[dev]"
      - run: pytest --numprocesses 2 --dist worksteal -m "not alone"
      - run: pytest -m alone
