PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CBLEARN := $(VENV)-cblearn/bin/python
.DELETE_ON_ERROR:

.PHONY: run test test-manual test-oldest bench lint format

run: $(VENV)/.installed
	$(BIN)/hke run

test: lint
	$(BIN)/pytest -q -n 2 --dist loadfile

# The manual's commands and snippets, the notebooks, its multilingual model, and installation into clean environments.
test-manual: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m manual

test-oldest:
	PIP_CONSTRAINT=$(CURDIR)/.ci/oldest.txt $(MAKE) VENV=$(VENV)-oldest $(VENV)-oldest/.installed-dev
	$(VENV)-oldest/bin/pytest -q -n 2 --dist loadfile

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
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed

$(VENV)/.installed-bench: benchmarks/requirements.txt $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --requirement $<
	touch $@

# cblearn needs NumPy 1.
$(CBLEARN):
	$(PYTHON) -m venv --copies $(VENV)-cblearn
	$@ -m pip install --quiet cblearn "numpy<2"
