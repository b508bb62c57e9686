PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install serve test test-external openapi

install: .venv/.service

serve: .venv/.service
	$(BIN)/lasso-service serve

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# Needs PostgreSQL, PgBouncer, nginx, Java, Node.js, Chromium, Firefox, geckodriver, Poppler and SeaweedFS; .ci/run installs them.
test-external: .venv/.dev
	$(BIN)/pytest -m external

openapi: .venv/.service
	$(BIN)/lasso-service openapi > openapi/openapi.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.service: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
