PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PROGRAMS := .venv/.programs
PYTEST := $(BIN)/pytest --numprocesses=logical --maxprocesses=4 --dist=worksteal

.PHONY: demo test test-all test-versions benchmarks benchmarks-quick docs setup lint format mini tiny medium detector scorers browser

demo: $(READY)
	$(BIN)/glyphsmith demo --whole

test: lint browser $(PROGRAMS)
	$(PYTEST) -m "not full_size"

test-all: lint browser $(PROGRAMS)
	$(PYTEST)

test-versions: $(PROGRAMS)
	$(BIN)/python tests/versions.py lowest
	$(BIN)/python tests/versions.py newest

benchmarks: $(READY)
	$(BIN)/python -m benchmarks.tables $(SETS) $(OPTIONS)

benchmarks-quick: $(READY)
	$(BIN)/python benchmarks/quick.py $(SETS) $(OPTIONS)

mini tiny medium detector scorers: $(READY)
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[train,pretrain]"
	$(BIN)/python -m pretraining.$@ $(OPTIONS)

docs: $(READY)
	$(BIN)/python -m tools.reference
	$(BIN)/zensical build --clean --strict

setup: $(READY)

# The pages' tests drive the system's Chromium and Firefox, or else Playwright's own.
browser: $(READY)
	command -v chromium || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium; } \
		|| $(BIN)/playwright install chromium
	command -v firefox-esr || command -v firefox \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq --yes --no-install-recommends firefox-esr; } \
		|| $(BIN)/playwright install firefox

$(PROGRAMS): $(READY) tests/programs.py examples/package.json
	$(BIN)/python tests/programs.py
	touch $@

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
