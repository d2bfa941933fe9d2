# Publishing, and the checks of the chart and the workflows. See docs/publishing.md.

.PHONY: publish artifacthub reproducible release-tool lint-chart lint-workflows
lint: lint-chart lint-workflows

RELEASE_TOOL := $(TARGET_DIR)/debug/release
ifeq ($(origin CA_SYNC),undefined)
CA_SYNC := dist/picket-ca-sync
CA_SYNC_BUILD := dist/picket-ca-sync
endif
RELEASE_DIR ?= dist

# Users' values reach recipes through the environment, unexpanded, so they stay text.
RELEASE_VARIABLES := REGISTRY CA_FILE COSIGN_KEY PLAIN_HTTP CA_SYNC EXPECTED_TAG RELEASE_DIR
$(foreach name,$(RELEASE_VARIABLES),$(eval override $(name) := $$(value $(name))))
export $(RELEASE_VARIABLES)

ifneq ($(filter publish artifacthub,$(MAKECMDGOALS)),)
$(if $(REGISTRY),,$(error Say where to publish, as in REGISTRY=registry.example.com/picket))
endif

publish: modules $(CA_SYNC_BUILD) release-tool | tools
	@"$(RELEASE_TOOL)" publish --registry="$$REGISTRY" --output="$$RELEASE_DIR" \
		$${CA_FILE:+--ca-file="$$CA_FILE"} $${PLAIN_HTTP:+--plain-http="$$PLAIN_HTTP"} \
		$${COSIGN_KEY:+--key="$$COSIGN_KEY"} $${CA_SYNC:+--ca-sync="$$CA_SYNC"} \
		$${EXPECTED_TAG:+--expected-tag="$$EXPECTED_TAG"}

artifacthub: release-tool
	@"$(RELEASE_TOOL)" artifacthub --registry="$$REGISTRY" --output="$$RELEASE_DIR"

release-tool: | rust
	@cargo build --locked --package xtask --bin release

reproducible: modules
	@scripts/check-reproducible "$(abspath $(XTASK))"

lint-chart: | tools
	for values in charts/picket/examples/*.yaml; do \
		helm lint --strict --quiet charts/picket --values "$$values" || exit; \
	done

lint-workflows: | tools
	actionlint
