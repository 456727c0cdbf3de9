.PHONY: round-trips

# Make reads bench.mk, which defines BENCH_READY, before this file.
round-trips: $(BENCH_READY) ## Parse real files written as calls, with syntax errors; takes ARGS=--list
	$(PYTHON) -m benchmarks.round_trips $(ARGS)
