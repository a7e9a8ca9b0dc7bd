# `make` runs the experiment in params.yaml, `make table1` one of its targets, and `make test` the checks.
# Each sets up .venv first.
PYTHON ?= python3
CORES ?= all
TARGET ?= all
TORCH ?= torch==2.13.0

export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: all setup lint test

all: setup
	.venv/bin/snakemake --cores $(CORES) $(TARGET)

# Any other name is a target of the workflow.
.DEFAULT:
	@$(MAKE) --no-print-directory all TARGET=$@

# A virtual environment holds absolute paths, so one that has moved is made again.
STAMP := .venv/.installed-$(firstword $(shell pwd | cksum))

setup: $(STAMP)

$(STAMP): pyproject.toml
	test -e $@ || $(PYTHON) -m venv --clear .venv
	.venv/bin/pip install --quiet "$(TORCH)" --editable ".[dev]"
	touch $@

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

test: lint
	.venv/bin/pytest --numprocesses auto --dist worksteal $(PYTEST_ARGS)
