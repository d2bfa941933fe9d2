# `make run` and `make test` set up all that they need. Each file in mk/ adds one part's targets.

.DEFAULT_GOAL := run
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: run test test-data test-oldest fuzz test-setup lint dist modules generate bench clean rust tools oldest xtask

export PATH := $(CURDIR)/.tools/rust/bin:$(CURDIR)/.tools/tools/bin:$(PATH)
# Through a shell, because some versions of make look programs up on their own PATH instead.
SHELL := /usr/bin/env bash
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
XTASK := $(TARGET_DIR)/debug/xtask

# Users' values reach recipes through the environment, unexpanded, so they stay text.
override POLICY := $(value POLICY)
override REQUEST := $(value REQUEST)
override SETTINGS := $(value SETTINGS)
export POLICY REQUEST SETTINGS

run: modules
	@"$(XTASK)" show $${POLICY:+--policy="$$POLICY"} $${REQUEST:+--request="$$REQUEST"} \
		$${SETTINGS:+--settings="$$SETTINGS"}

test: test-setup
	cargo test --locked --workspace
	XTASK="$(XTASK)" bats e2e.bats

# The tests that read third-party data, from the folder that PICKET_DATA names.
test-data: test-setup
	cargo test --locked --workspace --tests -- --ignored

# The match conditions, on the oldest Kubernetes that the chart accepts.
test-oldest: test-setup | oldest
	PATH="$(CURDIR)/.tools/oldest/bin:$$PATH" \
		cargo test --locked --workspace --test compliant --test chart outage

fuzz: modules | tools
	PICKET_FUZZ_CASES=100000 cargo test --locked --workspace --test modules --test yaml fuzz -- --nocapture

test-setup: modules annotated-policy.wasm | tools

lint: | rust tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --target wasm32-unknown-unknown --package pod-security -- -D warnings
	shellcheck .ci/run scripts/* e2e.bats

dist: modules

modules: xtask
	@scripts/build-modules "$(TARGET_DIR)" "$(XTASK)"

annotated-policy.wasm: modules
	@cp dist/pod-security.wasm $@

# Rewrites the committed files that are generated from the code.
generate: xtask
	@"$(XTASK)" generate

clean:
	rm -rf "$(TARGET_DIR)" dist annotated-policy.wasm crates/playground/{bindings,node_modules}

xtask: | rust
	@cargo build --locked --package xtask --bin xtask

rust tools oldest:
	@scripts/setup $@

include $(wildcard mk/*.mk)
