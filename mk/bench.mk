# The benchmarks of the modules, and of admission as a whole. See docs/performance.md.

.PHONY: bench-modules bench-admission

bench: bench-modules bench-admission

# With POLICY_SERVER set, only that process is timed, so the driver need not be optimised.
bench-modules: modules dist/picket
	@scripts/build-wasm baseline
	@cargo run --quiet --locked --package xtask --bin bench $(if $(POLICY_SERVER),,--release) -- \
		"$(TARGET_DIR)/wasm32-unknown-unknown/module/baseline.wasm" dist/picket

# Without POLICY_SERVER, the embedded host answers the webhooks from the driver's own process.
bench-admission: modules | tools
	@cargo run --quiet --locked --package xtask --bin bench-admission $(if $(POLICY_SERVER),,--release)
