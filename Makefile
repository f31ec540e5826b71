PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install

# Works on a copy, so that the shipped example stays as it is.
demo: .venv/.local
	rm -rf outputs/demo && mkdir -p outputs && cp -R examples/demo outputs/demo
	cd outputs/demo && ../../$(BIN)/apo

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -n auto

install: .venv/.local

.venv/.local .venv/.test: .venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
