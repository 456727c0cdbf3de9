AGENTS_DIRECTORY ?= build/agents
AGENT_TESTS := tests/integration/clients/agents
AGENTS_PATH = $(abspath $(AGENTS_DIRECTORY))/node/bin:$$PATH
# Qwen Code needs Node.js 22. This version is installed only if the one on PATH is older.
NODE_VERSION := 22.22.3

.PHONY: test-agents

$(AGENTS_DIRECTORY)/node/.ready:
	node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null \
		|| micromamba create --quiet --yes --prefix $(abspath $(@D)) \
			--channel conda-forge nodejs=$(NODE_VERSION) \
		|| { echo "test-agents needs Node.js 22 or later, or micromamba to install it."; exit 1; }
	mkdir -p $(@D)
	touch $@

# The only install script that is needed is opencode's, which links the platform's executable.
$(AGENTS_DIRECTORY)/npm/.ready: $(AGENT_TESTS)/package.json $(AGENT_TESTS)/package-lock.json \
		| $(AGENTS_DIRECTORY)/node/.ready
	mkdir -p $(@D)
	cp $^ $(@D)
	export PATH="$(AGENTS_PATH)" && cd $(@D) \
		&& npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error \
		&& HOME="$$PWD/home" node node_modules/opencode-ai/postinstall.mjs
	touch $@

$(AGENTS_DIRECTORY)/python/.ready: requirements/agents.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(BASE_PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python --requirement $<
	touch $@

AGENTS_READY := $(AGENTS_DIRECTORY)/npm/.ready $(AGENTS_DIRECTORY)/python/.ready

test-agents: $(VENV_READY) $(AGENTS_READY) ## Drive coding agents and agent frameworks on loopback
	PATH="$(AGENTS_PATH)" AGENTS_DIRECTORY=$(abspath $(AGENTS_DIRECTORY)) \
		$(PYTHON) -m pytest -m slow $(AGENT_TESTS) $(ARGS)
