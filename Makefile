# `make run` and `make test` need only Python 3.11 or newer, and make their own environment.
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run test test-slow test-browser test-agents stress lint format docs screenshots

run: .venv/installed
	@$(BIN)/calibtui $(ARGS)

# Compiled first, since many tests start calibtui afresh. Many also wait, hence three even on two cores.
test: lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q -n 3 --dist worksteal -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest -q -n 3 --dist worksteal -m slow

# It needs Chromium, and fails without.
test-browser: .venv/installed-dev
	$(BIN)/pytest -q -n 2 tests/web/real

# The real agents, pinned, in a folder of their own. They run with no network but loopback.
AGENTS := .venv/agents
test-agents: .venv/installed-dev $(AGENTS)/installed
	PATH="$(CURDIR)/$(AGENTS)/bin:$$PATH" bwrap --unshare-net --dev-bind / / \
		$(BIN)/pytest -q -n 2 tests/agents/real

$(AGENTS)/installed: tests/agents/real/npm.txt tests/agents/real/pip.txt | $(BIN)/pip
	npm install --silent --ignore-scripts --no-audit --no-fund --prefix $(AGENTS) $$(cat $<)
	$(PYTHON) -m venv $(AGENTS)/mini
	$(AGENTS)/mini/bin/pip install --quiet --disable-pip-version-check -r tests/agents/real/pip.txt
	mkdir -p $(AGENTS)/bin
	cd $(AGENTS)/bin && ln -sf ../node_modules/.bin/* ../mini/bin/mini .
	@touch $@

stress: .venv/installed-dev
	$(BIN)/pytest -q tests/stress

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

docs: .venv/installed
	$(BIN)/python docs/commands.py

screenshots: .venv/installed
	$(BIN)/python docs/screenshots.py

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "calibtui needs Python 3.11 or newer. Install it, or set PYTHON."; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[report]'
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/installed
