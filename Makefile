ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

.PHONY: run install test test-installs lint lock

run: install  ## The main job: a tested model of the 2000-bus grid, and its report
	$(BIN)/dsa transfer activsg2000 --cpu-minutes 11 --out results/activsg2000

install: .venv/installed

test: install
	$(BIN)/pytest -q --durations=10 -n 2 --dist loadgroup -m "not installs"

test-installs: install  ## A wheel, and an install from a git URL, each run the main job
	$(BIN)/pytest -q -m installs

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

lock:  ## After changing the dependencies in pyproject.toml
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock
