WEBUI_VERSION := 0.12.4
WEBUI_ENV ?= .venv-webui-$(WEBUI_VERSION)

.PHONY: test-webui measure-templates

$(WEBUI_ENV)/bin/open-webui: | $(UV)
	$(UV) venv --quiet --allow-existing --python $(BASE_PYTHON) $(WEBUI_ENV)
	$(UV) pip install --quiet --python $(WEBUI_ENV)/bin/python open-webui==$(WEBUI_VERSION)

test-webui: $(VENV_READY) $(WEBUI_ENV)/bin/open-webui ## Drive Open WebUI in headless Chromium
	$(UV) pip install --quiet --python $(PYTHON) --requirement requirements/webui.txt
	OPEN_WEBUI=$(abspath $(WEBUI_ENV))/bin/open-webui $(PYTHON) -m pytest -m slow \
		tests/integration/clients/test_open_webui.py $(ARGS)

measure-templates: $(VENV_READY) ## Count the repairs that each prompt causes on SmolLM2-1.7B
	mkdir -p build
	$(PYTHON) scripts/measure_templates.py record > build/template-outputs.jsonl
	$(PYTHON) scripts/measure_templates.py report build/template-outputs.jsonl
