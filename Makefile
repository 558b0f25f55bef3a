# Needs only Python 3.11+ and make. Everything else is installed into .venv, from the lock file.
PYTHON ?= python3
UV := .tools/uv
BIN := .venv/bin
SLOW_SUITES := test-browser test-compose test-faults test-interop test-load test-packaging test-slow test-speech

.PHONY: run demo install test lint bench settings-doc catalogue $(SLOW_SUITES)

run: install
	@exec $(BIN)/recado up

demo: install
	@exec $(BIN)/recado up --demo

test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile

test lint $(SLOW_SUITES): GROUPS := --group dev
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-browser: GROUPS += --group browser
$(SLOW_SUITES): test-%: install
	$(BIN)/pytest -m $* --timeout 3600 --capture no

# One part alone: make bench ONLY=voice
bench: GROUPS := --group dev --group bench
bench: install
	$(BIN)/python -m tests.bench $(ONLY)

settings-doc: install
	$(BIN)/python deploy/settings_doc.py > docs/settings.md

catalogue: install
	$(BIN)/python deploy/catalogue.py

install: $(UV)
	@$(UV) sync --frozen --inexact --no-default-groups --compile-bytecode --python $(PYTHON) $(GROUPS)

$(UV):
	$(PYTHON) deploy/get_uv.py $@
