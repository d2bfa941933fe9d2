# `picket fix`.

.PHONY: bench-fix
bench: bench-fix

bench-fix: dist/picket | rust
	@cargo run --locked --quiet --package picket-cli --example bench_fix -- dist/picket
