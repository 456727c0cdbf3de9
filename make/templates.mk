.PHONY: test-templates

# Only TRL's copies of the official chat templates are used, so its dependencies are left out.
build/trl: | $(VENV_READY)
	$(UV) pip install --quiet --python $(PYTHON) --no-deps --target $@ trl==1.16.0

test-templates: $(VENV_READY) build/trl ## Compare the chat templates with Qwen's and Llama's own
	$(PYTHON) -m pytest -m slow tests/unit/templates
