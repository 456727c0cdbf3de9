# Every target sets up what it needs, given Python 3.11+ and make.
BASE_PYTHON ?= python3
VENV ?= .venv
PYTHON := $(VENV)/bin/python
UV := .venv-uv/bin/uv
VENV_READY := $(VENV)/.ready

# Importing vLLM takes more than twice as long without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help demo serve test lint test-server load

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(UV):
	$(BASE_PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet uv==0.14.0

$(VENV_READY): pyproject.toml $(wildcard requirements/*.txt) | $(UV)
	test -x $(PYTHON) || $(UV) venv --quiet --python $(BASE_PYTHON) $(VENV)
	$(UV) pip install --quiet --python $(PYTHON) --requirement requirements/dev.txt --editable .
	touch $@

demo: $(VENV_READY) ## Show the stock parser and ours on malformed outputs, in real servers
	@$(PYTHON) scripts/demo.py

PARSER ?= robust_hermes
PORT ?= 8000
serve: $(VENV_READY) ## Serve MODEL on a GPU, else a small CPU model; also PARSER, PORT, ARGS
	@if [ -n "$(MODEL)" ] && nvidia-smi >/dev/null 2>&1; then \
		VLLM_NO_USAGE_STATS=1 PATH="$(abspath $(VENV))/bin:$$PATH" exec vllm serve "$(MODEL)" \
			--host 127.0.0.1 --port $(PORT) --enable-auto-tool-choice \
			--tool-parser-plugin parsers/$(PARSER).py --tool-call-parser $(PARSER) $(ARGS); \
	fi; \
	[ -z "$(MODEL)" ] || echo "No NVIDIA GPU found: serving a small CPU model in place of $(MODEL)."; \
	exec $(PYTHON) -m robust_parsers.testing --generate --parser $(PARSER) --port $(PORT) $(ARGS)

# Each file runs on one worker, so that a server which belongs to the file starts only once.
WORKERS ?= 2
test: $(VENV_READY) ## Run the tests in WORKERS processes; ARGS go to pytest
	$(PYTHON) -m pytest --numprocesses $(WORKERS) --dist loadfile $(ARGS)

lint: $(VENV_READY) ## Check style, formatting and types
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

test-server: $(VENV_READY) ## Run the slower tests against real servers
	$(PYTHON) -m pytest -m slow tests/integration/server tests/docs/test_deploy_docs.py \
		--ignore tests/integration/server/test_load.py \
		--ignore tests/integration/server/test_doctor_command.py

load: $(VENV_READY) ## Run 200 concurrent streams against real servers
	$(PYTHON) -m pytest -m slow -s tests/integration/server/test_load.py

include $(wildcard make/*.mk)
