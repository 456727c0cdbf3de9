# Each host gets an environment of its own, without this package: the plugins need only the host.
HOSTS ?= vllm@0.24.0 vllm@0.30.0 vllm@0.36.0 aphrodite-engine@0.24.1
OLD_HOST := vllm@0.23.0
HOST_ENVS ?= .venv-hosts
HOST_TARGETS := $(HOSTS:%=test-host-%)
HOST_PYTEST = PYTHONPATH=parsers $(<D)/bin/python -m pytest -m ""

.PHONY: test-hosts test-old-host $(HOST_TARGETS)
.PRECIOUS: $(HOST_ENVS)/%/.ready

$(HOST_ENVS)/%/.ready: | $(UV)
	$(UV) venv --quiet --allow-existing --python $(BASE_PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python $(subst @,==,$*) \
		$(shell grep -E '^(pytest|transformers)==' requirements/dev.txt)
	touch $@

test-hosts: $(HOST_TARGETS) test-old-host ## Replay the fixtures through other vLLMs and Aphrodite

$(HOST_TARGETS): test-host-%: $(HOST_ENVS)/%/.ready
	$(HOST_PYTEST) tests/integration/parser_layer tests/integration/hosts/test_bare_host.py

test-old-host: $(HOST_ENVS)/$(OLD_HOST)/.ready
	$(HOST_PYTEST) tests/integration/hosts/test_old_host.py
