PROMETHEUS_ENV := build/prometheus
# An installed Prometheus, such as Debian's, or else conda-forge's.
PROMETHEUS ?= $(or $(shell command -v prometheus),$(abspath $(PROMETHEUS_ENV))/bin/prometheus)
MONITORING_PYTEST = PROMETHEUS=$(PROMETHEUS) $(PYTHON) -m pytest -m slow $(ARGS)

.PHONY: test-monitoring test-migration

$(abspath $(PROMETHEUS_ENV))/bin/prometheus:
	@command -v micromamba >/dev/null || { echo "Install prometheus or micromamba." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $(PROMETHEUS_ENV)) --override-channels \
		--channel conda-forge prometheus

test-monitoring: $(VENV_READY) $(PROMETHEUS) ## Check the alerts and the dashboard on a real Prometheus
	$(MONITORING_PYTEST) tests/integration/monitoring/test_prometheus.py

test-migration: $(VENV_READY) $(PROMETHEUS) ## Follow docs/migration.md from an installed wheel
	UV=$(abspath $(UV)) $(MONITORING_PYTEST) tests/docs/test_migration_docs.py
