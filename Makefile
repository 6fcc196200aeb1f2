PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
OLDEST ?= $(VENV)/oldest
# For example, make test TESTS="tests/sources -k votes"
TESTS ?=
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(TESTS)
# Packages are compiled as they are first imported, and without the result each test process would do it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint gpu-check

demo: $(INSTALLED)
	@$(BIN)/python examples/digits.py

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

test-oldest: $(OLDEST)/.installed
	OMP_NUM_THREADS=1 $(OLDEST)/bin/python $(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

gpu-check: $(INSTALLED)
	@$(BIN)/python benchmarks/gpu_check.py

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --no-compile --editable ".[dev]"
	touch $@

$(OLDEST)/.installed: $(INSTALLED) pyproject.toml .ci/oldest.py
	$(BIN)/python -m venv --clear $(OLDEST)
	$(BIN)/python .ci/oldest.py $(OLDEST)
	touch $@
