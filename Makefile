PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
SPARK_3 := .local/venv-spark-3
SERVICES := $(BIN)/python -m tests.services

.PHONY: demo demo-full test test-slow test-spark-3 lint bench services-up services-down lock java

demo: $(INSTALLED)
	$(BIN)/ebbline demo

demo-full: services-up
	. .local/services/env && EBBLINE_WAREHOUSE__URL="$$MYSQL_URL" \
		$(BIN)/ebbline demo ebbline-demo-full --hbase "$$HBASE_URL" --use-environment

test: lint .venv/warm
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

test-slow: .venv/warm
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[kerberos]"
	$(BIN)/pytest -m slow

test-spark-3: $(INSTALLED)
	$(PYTHON) -m venv $(SPARK_3)
	grep -Ev '^(pyspark|py4j)==' requirements.lock | $(BIN)/uv pip install --quiet --compile-bytecode \
		--python $(SPARK_3)/bin/python --requirement - 'pyspark==3.5.*' --editable .
	-$(SPARK_3)/bin/ebbline warm-up
	$(SPARK_3)/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ONLY)

services-up: $(INSTALLED)
	$(SERVICES) up

services-down: $(INSTALLED)
	$(SERVICES) down

lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header \
		--no-annotate pyproject.toml --output-file requirements.lock

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" --version 2>/dev/null | head -1 \
		| grep -Eq '^[^ ]+ (1[7-9]|[2-9][0-9])' || { \
		echo "ebbline needs Java 17 or later: apt install openjdk-17-jre-headless," \
			"or brew install openjdk@17. Then put java on PATH, or set JAVA_HOME." >&2; exit 1; }

$(INSTALLED): pyproject.toml requirements.lock | java
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirement requirements.lock --editable .
	touch $@

# Optional: the tests start Spark often, and pass without it.
.venv/warm: $(INSTALLED)
	-$(BIN)/ebbline warm-up
	touch $@
