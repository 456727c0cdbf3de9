FUZZ_READY := $(VENV)/.fuzz-ready
FUZZ_INPUTS ?= 1000000
PROPERTY_EXAMPLES ?= 5000
EXACT_SYNTAX_SCALE ?= 10

.PHONY: record-events properties fuzz seeded-bugs coverage

$(FUZZ_READY): $(VENV_READY)
	$(UV) pip install --quiet --python $(PYTHON) --requirement requirements/fuzz.txt
	touch $@

record-events: $(VENV_READY) ## Rewrite the fixtures' recorded events, after a change of behaviour
	$(PYTHON) -m tests.unit.test_recorded_events

properties: $(VENV_READY) ## Run the properties, also against the stock parsers, on large samples
	PROPERTY_EXAMPLES=$(PROPERTY_EXAMPLES) EXACT_SYNTAX_SCALE=$(EXACT_SYNTAX_SCALE) $(PYTHON) -m pytest \
		tests/properties tests/integration/parser_layer/test_differential.py $(ARGS)

fuzz: $(FUZZ_READY) properties ## Run `properties`, then atheris on FUZZ_INPUTS inputs
	$(PYTHON) -m tests.properties.fuzz -runs=$(FUZZ_INPUTS)

seeded-bugs: $(VENV_READY) ## Check that each property catches a seeded bug
	$(PYTHON) -m tests.properties.seeded_bugs

coverage: $(VENV_READY) ## Check that tests cover at least 95% of the core's lines and branches
	$(PYTHON) -m pytest tests/unit tests/properties \
		--cov=robust_parsers.core --cov-branch --cov-report=term-missing --cov-fail-under=95
