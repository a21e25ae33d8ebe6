PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test setup lint format mini

demo: $(READY)
	$(BIN)/glyphsmith demo

test: lint
	$(BIN)/pytest --numprocesses=logical --maxprocesses=4 --dist=worksteal

mini: $(READY)
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[train,pretrain]"
	$(BIN)/python -m pretraining.train $(OPTIONS)

setup: $(READY)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[train,dev]"
	touch $@
