# The controller. On Linux it is linked statically, because its image holds nothing else. The flag
# goes to the last crate alone, so that all others are shared with ordinary release builds.
CA_SYNC_LINK := $(if $(filter Linux,$(shell uname -s)),-C target-feature=+crt-static)

.PHONY: dist/picket-ca-sync bench-ca-sync bench-ca-sync-throttled
dist: dist/picket-ca-sync
bench: bench-ca-sync bench-ca-sync-throttled

dist/picket-ca-sync: | rust
	cargo rustc --locked --release -p picket-ca-sync --bin picket-ca-sync -- $(CA_SYNC_LINK)
	mkdir -p dist
	install -m 755 "$(TARGET_DIR)/release/picket-ca-sync" $@

bench-ca-sync: dist/picket-ca-sync | rust tools
	@cargo bench --locked --quiet -p picket-testkit --bench ca_sync

bench-ca-sync-throttled: dist/picket-ca-sync | rust tools
	@cargo bench --locked --quiet -p picket-testkit --bench ca_sync -- throttled
