# Each target sets up what it needs in .venv. ARGS goes to its command: make run ARGS="--port 9000"

BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python .venv --constraints requirements.lock --editable .
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
# Tests mostly wait for other processes, so there are more workers than a small machine has cores.
WORKERS ?= 3
SCRIPTS ?= 20000
IMAGE_PYTHON ?= $(shell sed -n 's/^FROM python:\([0-9.]*\).*/\1/p' Dockerfile | head -1)
# Without cached bytecode, each start spends seconds compiling libraries.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo test test-interop chaos test-lowest test-python lint bench lock

run: .venv/installed
	@exec $(BIN)/agent-registry serve $(ARGS)

demo: .venv/installed
	@exec $(BIN)/python examples/demo/demo.py

# Programs and environments come first, where sudo can ask for a password and no test's timeout runs.
test: .venv/installed-dev
	@$(BIN)/python -m tests.support.programs postgres pgbouncer chromium nginx
	@$(BIN)/python -m tests.support.environments
	$(BIN)/pytest -n $(WORKERS) $(ARGS)

# Against other frameworks, each in an environment of its own.
test-interop: .venv/installed-dev
	@$(BIN)/python -m tests.frameworks.prepare
	$(BIN)/pytest -n 2 --dist loadgroup tests/frameworks $(ARGS)

# With each library at the lowest version that pyproject.toml allows.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .cache/$@
	$(BIN)/uv pip compile --quiet --python .cache/$@ --resolution lowest-direct pyproject.toml > .cache/$@/lowest.txt
	$(call test-in,.cache/$@,.cache/$@/lowest.txt)

# On the Python of the Docker image. IMAGE_PYTHON names another, by its version or its path.
test-python: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(IMAGE_PYTHON) .cache/$@
	$(call test-in,.cache/$@,requirements.lock)

# The tests that need no browser and build no package, in the environment $(1) with the versions in $(2).
define test-in
$(BIN)/uv pip install --quiet --python $(1) --constraints $(2) --editable . --group dev
$(1)/bin/pytest -n $(WORKERS) --ignore tests/packaging --ignore tests/web/console/test_in_browser.py $(ARGS)
endef

# Thousands of scripted agents, and then ten minutes of kills, freezes and cut connections.
# Another mix, or a shorter one: make chaos SCRIPTS=1000 ARGS="--seed 2 --seconds 60"
chaos: .venv/installed-dev
	@$(BIN)/python -m tests.support.programs postgres
	$(BIN)/python -m tests.calling.promises --scripts $(SCRIPTS)
	$(BIN)/python -m tests.chaos $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# Keeps the versions that are already pinned, unless ARGS=--upgrade.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python .venv --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" --group dev pyproject.toml --output-file requirements.lock $(ARGS)

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	@echo "Installing Agent Registry into .venv"
	@$(INSTALL)
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/uv
	@echo "Installing Agent Registry and its development tools into .venv"
	@$(INSTALL) --group dev
	@touch $@ .venv/installed

$(BIN)/uv:
	$(if $(PYTHON),,$(error Python 3.11 or later is needed. Install it, or name it with PYTHON=/path/to/python))
	@echo "Creating .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock uv
