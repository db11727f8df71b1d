PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint types setup

demo: $(VENV)/.has-core
	$(BIN)/cycletap demo --out demo

test: $(VENV)/.has-test
	$(BIN)/pytest

lint: setup types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=build/types $(BIN)/mypy -p cycletap
	PYTHONPATH=build/types $(BIN)/lint-imports --no-cache

# Every extra, for the tests that otherwise skip.
setup: $(VENV)/.has-test,lint,mf4,fleet,simulators

# Static checkers cannot follow the package mapping in pyproject.toml, so they get the installed layout.
types:
	rm -rf build/types && mkdir -p build/types/cycletap
	cp -R stream/. decoders dbc build/types/cycletap/

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
