PYTHON ?= python3
SCALE ?= 1
SEED ?= 1
BIN := .venv/bin
INSTALLED := .venv/installed
EXTRAS := .venv/extras
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable
# A test waits for one small Spark job after another, which leaves a second core idle.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal
FAULTS := tests/e2e/test_faults.py
CLUSTER := tests/e2e/test_cluster.py

.DEFAULT_GOAL := help
.PHONY: help install demo airflow test lint format test-slow test-release test-airflow test-faults test-cluster test-lowest bench bench-store bench-scaling bench-rank bench-files bench-http bench-presets bench-lookups lock clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' Makefile

install: $(INSTALLED) ## Install hitparade into .venv, and download Redis, Kafka and Spark's connectors
	@$(BIN)/hitparade setup

demo: install ## Run the whole pipeline on generated traffic; ARGS="--seconds 60" ends by itself
	@exec $(BIN)/hitparade demo $(ARGS)

airflow: install $(EXTRAS) ## Run a local Airflow with the DAGs loaded; ARGS="-c my.yaml" picks the deployment
	@exec $(BIN)/hitparade airflow $(ARGS)

test: install $(EXTRAS) ## Run the tests on real Spark, Delta, Kafka and Redis; ARGS go to pytest
	$(PYTEST) -m "not slow and not release" $(ARGS)

lint: $(EXTRAS) ## Check style, types and the import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(EXTRAS) ## Format the code and sort its imports
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

test-slow: install $(EXTRAS) ## Run the longer tests, which CI runs too
	$(PYTEST) -m slow $(ARGS)

test-release: install $(EXTRAS) ## Test rarer cases, upkeep, hot boards, secure Kafka, the page in Chromium, and installing
	$(PYTEST) -m release --ignore tests/dags --ignore $(FAULTS) --ignore $(CLUSTER) $(ARGS)

test-airflow: install $(EXTRAS) ## Run each DAG for real: alone, on a Spark cluster, and under a scheduler
	$(BIN)/pytest -m release tests/dags $(ARGS)

test-faults: install $(EXTRAS) ## Run 50 random faults against real processes under traffic; SEED=2 picks others
	@# In a namespace of its own, where it may mount a small disk to fill.
	FAULT_SEED=$(SEED) unshare --map-root-user --mount $(BIN)/pytest --capture=no $(FAULTS) $(ARGS)

test-cluster: install $(EXTRAS) ## Run the built wheel on machines that share no folder, and lose some of them
	PYTHONPATH=tests $(BIN)/python $(CLUSTER)
	unshare --map-root-user --net --mount $(BIN)/pytest --capture=no $(CLUSTER) $(ARGS)

test-lowest: install ## Run the tests of `make test` on the lowest versions that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --compile-bytecode --python build/lowest/bin/python --resolution lowest-direct \
		--editable '.[confluent,dev,notebooks,service]'
	@# This has no Airflow, and another pydantic words the JSON Schema otherwise.
	build/lowest/bin/pytest --numprocesses 2 --dist worksteal -m "not slow and not release" \
		--ignore tests/dags --ignore tests/e2e/test_installation.py \
		--deselect tests/config/test_json_schema.py::test_the_committed_schema_is_current $(ARGS)

bench: install $(EXTRAS) build/flink/installed build/clickhouse/installed ## Measure beside Flink, ClickHouse and DuckDB, in several hours; SCALE=0.1 is a tenth
	$(BIN)/python -m benchmarks.run --scale $(SCALE) $(ARGS)

bench-store: install $(EXTRAS) ## Measure the hourly job and the stream with 50 million keys, in half an hour
	$(BIN)/python -m benchmarks.store --scale $(SCALE)

bench-scaling: install $(EXTRAS) ## Measure one executor against two, and 2, 8 and 32 shards, in twenty minutes
	$(BIN)/python -m benchmarks.scaling $(ARGS)

bench-rank: install $(EXTRAS) ## Measure `rank` on ten rows and on ten million, beside DuckDB, in four minutes
	$(BIN)/python -m benchmarks.rank

bench-files: install $(EXTRAS) ## Measure the reading of files at two sizes, beside DuckDB, in three minutes
	$(BIN)/python -m benchmarks.files

bench-http: install $(EXTRAS) ## Measure one worker of the service with wrk, in five minutes
	$(BIN)/python -m benchmarks.http.run $(ARGS)

bench-presets: install $(EXTRAS) ## Measure a sketch, limits, 100,000 scopes, music and refunds, in half an hour
	$(BIN)/python -m benchmarks.presets.run $(ARGS)

bench-lookups: install $(EXTRAS) ## Measure ranks among 5 million players, and counters, in forty minutes
	$(BIN)/python -m benchmarks.lookups.run --scale $(SCALE) $(ARGS)

lock: $(BIN)/uv ## Pin indirect dependencies in constraints.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate --output-file constraints.txt pyproject.toml

clean: ## Remove .venv and build output
	rm -rf .venv build dist .mypy_cache .ruff_cache .pytest_cache .import_linter_cache

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hitparade needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv==0.13.15

# PyFlink's pins conflict with PySpark's.
build/flink/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/flink
	$(BIN)/uv pip install --quiet --python build/flink/bin/python apache-flink==2.3.0
	@touch $@

# chdb is large, and only the benchmark needs it.
build/clickhouse/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/clickhouse
	$(BIN)/uv pip install --quiet --python build/clickhouse/bin/python chdb==4.4.0 chdb-core==26.9.0
	@touch $@

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) '.[service]'
	@touch $@

# Apart, so that the demo does not wait for them.
$(EXTRAS): $(INSTALLED)
	$(INSTALL) '.[airflow,bench,confluent,dev,notebooks,service]'
	@touch $@
