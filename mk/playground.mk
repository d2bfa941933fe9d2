# The playground. See docs/playground.md.

.PHONY: playground playground-bindings test-playground lint-playground bench-playground node
dist: playground
test: test-playground
lint: lint-playground
bench: bench-playground

export PATH := $(CURDIR)/.tools/node/bin:$(PATH)
PLAYGROUND := crates/playground
PLAYGROUND_PACKAGES := $(PLAYGROUND)/node_modules/.package-lock.json
PLAYGROUND_RUN := npm --prefix $(PLAYGROUND) run --silent
WITH_CHROMIUM := CHROMIUM=$$(scripts/setup-browser chromium) && export CHROMIUM &&

playground: playground-bindings $(PLAYGROUND_PACKAGES)
	@$(PLAYGROUND_RUN) build
	@echo "Open dist/playground/index.html in a browser." >&2

# A build of its own: built together with the modules, it would share its features with them.
playground-bindings: | rust
	@scripts/build-wasm picket-playground
	@cargo run --locked --quiet --package picket-playground-bindgen -- \
		"$(TARGET_DIR)/wasm32-unknown-unknown/module/picket_playground.wasm" $(PLAYGROUND)/bindings

$(PLAYGROUND_PACKAGES): $(PLAYGROUND)/package-lock.json | node
	@cd $(PLAYGROUND) && npm ci --include=dev >&2

# This builds `picket` just as `make test` does, so that nothing is compiled twice.
test-playground: playground | tools
	cargo test --locked --workspace --no-run --quiet
	@$(WITH_CHROMIUM) PICKET="$(abspath $(TARGET_DIR))/debug/picket" $(PLAYGROUND_RUN) test

lint-playground: playground-bindings $(PLAYGROUND_PACKAGES)
	$(PLAYGROUND_RUN) lint

bench-playground: playground
	@$(WITH_CHROMIUM) $(PLAYGROUND_RUN) bench

node:
	@scripts/setup-browser node
