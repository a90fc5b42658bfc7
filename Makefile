PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := $(VENV)-oldest
PYTEST := pytest -q -n 2 --dist worksteal
# Python compiles the few modules that it imports.
INSTALL := pip install --quiet --no-compile
EXTRAS ?= dev,torch
CBLEARN := $(VENV)-cblearn/bin/python
.DELETE_ON_ERROR:

.PHONY: run test test-manual test-oldest install install-oldest bench lint format

run: $(VENV)/.installed
	$(BIN)/hke run

test: lint
	$(BIN)/$(PYTEST)

# The manual's commands and snippets, the notebooks, its multilingual model, and installation into a clean environment.
test-manual: $(VENV)/.installed-dev
	$(BIN)/$(PYTEST) -m manual

# The tests marked `oldest`, at the lower bounds.
test-oldest: install-oldest
	$(OLDEST)/bin/$(PYTEST) -m oldest

install: $(VENV)/.installed-dev

install-oldest:
	PIP_CONSTRAINT=$(CURDIR)/.ci/oldest.txt $(MAKE) VENV=$(OLDEST) EXTRAS=dev install

bench: $(VENV)/.installed-bench $(CBLEARN)
	HKE_CBLEARN_PYTHON=$(CBLEARN) $(BIN)/python -m benchmarks $(PARTS) $(if $(DATA),--data=$(DATA))

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m $(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m $(INSTALL) --constraint .ci/constraints.txt --editable ".[$(EXTRAS)]"
	touch $@ $(VENV)/.installed

$(VENV)/.installed-bench: benchmarks/requirements.txt $(VENV)/.installed
	$(BIN)/python -m $(INSTALL) --requirement $<
	touch $@

# cblearn needs NumPy 1.
$(CBLEARN):
	$(PYTHON) -m venv --copies $(VENV)-cblearn
	$@ -m $(INSTALL) cblearn "numpy<2"
