.PHONY: test-doctor test-install

test-doctor: $(VENV_READY) ## Run the command against more misconfigured servers
	$(PYTHON) -m pytest -m slow tests/integration/server/test_doctor_command.py

test-install: $(VENV_READY) ## Install the wheel and the last commit into empty environments
	UV=$(abspath $(UV)) $(PYTHON) -m pytest -m slow tests/integration/hosts/test_install.py
