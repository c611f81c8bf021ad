PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-slow lint gallery schema digests setup

demo: setup
	$(BIN)/python scripts/demo.py

test: setup
	$(PYTEST) -m "not slow"

test-slow: setup
	$(PYTEST) -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 --follow-imports silent client core
	$(BIN)/lint-imports

gallery: setup
	$(BIN)/python docs/gallery.py

# Run it after any change to the scene's models; a test notices if it is forgotten.
schema: setup
	$(BIN)/python scripts/schema.py > client/rayfarm/scene.schema.json

# Run it only after a change that is meant to alter pixels.
digests: setup
	PYTHONPATH=tests $(BIN)/python -m support.pinned_pixels

# The only step that needs the network. Bytecode halves the time that Ray takes to start.
setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable ".[all]" --group dev
	$(BIN)/python -m compileall -q client core service worker
	touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rayfarm needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
