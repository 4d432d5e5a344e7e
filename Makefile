BIN := .venv/bin
UV := PATH="$(CURDIR)/.tools/bin:$$PATH" uv

.PHONY: setup demo test test-outside lint bench wheel

setup:
	@scripts/setup.sh

demo: setup
	$(BIN)/tuyere demo

test:
	@scripts/setup.sh test
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

# Against other Postgres versions, PgBouncer, a second Prefect, Dask and Docker Compose.
test-outside:
	@scripts/outside.sh $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ARGS names the comparisons and data files: make bench ARGS=--help
bench: setup
	$(UV) sync --locked --inexact --group bench
	$(BIN)/python -m benchmarks $(ARGS)

wheel: setup
	$(UV) build --wheel
