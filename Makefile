PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint kafka bench sweep quality chaos pins

demo: .venv/.runtime  ## three streams go wrong; no broker needed
	$(BIN)/drift-monitor demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/.runtime  ## a real broker on loopback; needs Java and Maven
	$(BIN)/python deploy/kafka/broker.py

bench: .venv/.dev  ## speed and memory, beside a hand-written River consumer
	$(BIN)/python -m benchmarks.speed $(ARGS)

sweep: .venv/.dev  ## each interface on small, wide and large inputs
	$(BIN)/python -m benchmarks.sweep $(ARGS)

quality: .venv/.dev  ## false alarms and delay, beside River's detectors and K-S
	$(BIN)/python -m benchmarks.drift $(ARGS)

chaos: .venv/.dev  ## faults against the real broker
	$(BIN)/python -m benchmarks.chaos $(ARGS)

pins:  ## refresh constraints.txt; needs uv
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.runtime
