BENCH_READY := $(VENV)/.bench-ready
BENCH_OPTIONS = $(if $(RECORDINGS),--recordings "$(RECORDINGS)") $(ARGS)
PARTS ?= accuracy speed latency server
# SGLang's dependencies clash with vLLM's, and its detectors need none of them.
SGLANG := build/sglang/sglang-1.0.1.dist-info

.PHONY: bench bench-docs scaling

$(BENCH_READY): $(VENV_READY)
	$(UV) pip install --quiet --python $(PYTHON) --requirement requirements/bench.txt
	touch $@

$(SGLANG): | $(VENV_READY)
	$(UV) pip install --quiet --python $(PYTHON) --no-deps --target build/sglang sglang==1.0.1

bench: $(BENCH_READY) $(SGLANG) ## Compare accuracy and speed with the peers; takes PARTS, RECORDINGS=DIR
	$(PYTHON) -m benchmarks $(PARTS) $(BENCH_OPTIONS)

bench-docs: ## Run `bench` and write its figures and plots into docs/benchmarks.md
	$(MAKE) bench ARGS=--docs

scaling: $(BENCH_READY) ## Check that time and memory grow linearly on repetitive input
	$(PYTHON) -m benchmarks scaling $(ARGS)
