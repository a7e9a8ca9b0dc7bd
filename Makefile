# `make` runs the experiment in params.yaml, `make table1` one of its targets, and `make test` the checks.
# Each sets up .venv first.
PYTHON ?= python3
CORES ?= all
TARGET ?= all
WORKERS ?= auto
TORCH ?= $(shell grep ^torch== constraints.txt)

export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: all setup lint pytest test digests gpu-check

all: setup
	.venv/bin/snakemake --cores $(CORES) $(TARGET)

# Any other name is a target of the workflow.
.DEFAULT:
	@$(MAKE) --no-print-directory all TARGET=$@

# A virtual environment holds absolute paths, so one that has moved is made again.
STAMP := .venv/.installed-$(firstword $(shell pwd | cksum))

setup: $(STAMP)

$(STAMP): pyproject.toml constraints.txt
	@test -e $@ || $(PYTHON) --version | grep -qE '^Python 3\.1[123]\.' || { echo "exposure-bias needs Python 3.11, \
	3.12 or 3.13, not $$($(PYTHON) --version). Name one, as in: make PYTHON=python3.12" >&2; exit 1; }
	test -e $@ || $(PYTHON) -m venv --clear .venv
	grep -v ^torch== constraints.txt > .venv/constraints.txt
	.venv/bin/pip install --quiet --constraint .venv/constraints.txt "$(TORCH)" --editable ".[dev]"
	touch $@

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# `make test SLOW=1` adds the slow scenarios.
test: setup
	@$(MAKE) --no-print-directory --jobs 2 --output-sync lint pytest

pytest: setup
	PYTHONDONTWRITEBYTECODE= .venv/bin/pytest --numprocesses $(WORKERS) --dist worksteal $(if $(SLOW),--slow) $(PYTEST_ARGS)

# After a change to the code behind a job. See docs/development.md.
digests: setup
	.venv/bin/python tests/renew_digests.py $(DIGESTS_ARGS)

# It sets nothing up. It uses .venv if there is one, and otherwise the libraries that Python has.
DEVICE ?= cuda
STEPS ?= 200
gpu-check: CHECKER = $(or $(wildcard .venv/bin/python),$(PYTHON))
gpu-check:
	$(CHECKER) -m pytest --quiet --confcutdir tests/gpu tests/gpu
	PYTHONPATH=src$${PYTHONPATH:+:$$PYTHONPATH} $(CHECKER) -m exposure_bias gpu-check --device $(DEVICE) --steps $(STEPS)
