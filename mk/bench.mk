.PHONY: bench-modules

bench: bench-modules

# With POLICY_SERVER set, only that process is timed, so the driver need not be optimised.
bench-modules: modules
	@scripts/build-wasm baseline
	@cargo run --quiet --locked --package xtask --bin bench $(if $(POLICY_SERVER),,--release) -- \
		"$(TARGET_DIR)/wasm32-unknown-unknown/module/baseline.wasm"
