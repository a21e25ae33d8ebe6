PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test setup lint format mini browser

demo: $(READY)
	$(BIN)/glyphsmith demo

test: lint browser
	$(BIN)/pytest --numprocesses=logical --maxprocesses=4 --dist=worksteal

mini: $(READY)
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[train,pretrain]"
	$(BIN)/python -m pretraining.train $(OPTIONS)

setup: $(READY)

# The pages' tests drive the system's Chromium, or else Playwright's own.
browser: $(READY)
	command -v chromium || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium; } \
		|| $(BIN)/playwright install chromium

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
