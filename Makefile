PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

export PREFECT_SERVER_ANALYTICS_ENABLED := false
export DO_NOT_TRACK := 1

.PHONY: demo test lint benchmark constraints

demo: .venv/.installed
	$(BIN)/ivusflow demo

test: lint
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

benchmark: .venv/.installed
	$(INSTALL) '.[benchmark]'
	$(BIN)/python benchmarks/speed.py

# Pins each library that pyproject.toml names at the version that is installed.
constraints:
	$(BIN)/pip list --format=freeze --exclude-editable | while IFS== read -r name _ version; do \
	    grep -qiE "\"$$name(\[[a-z]+\])?>=" pyproject.toml && echo "$$name==$$version"; done > constraints.txt; true

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,dicom-sr]'
	touch $@ .venv/.installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv
