# `picket import` and `picket apply`.

.PHONY: bench-migrate
bench: bench-migrate

bench-migrate: dist/picket | rust tools
	@cargo run --locked --quiet --package picket-cli --example bench_migrate -- dist/picket
