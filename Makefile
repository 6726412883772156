# `make study` and `make test` each build .venv first, from the pinned requirements.

NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11 python; do $$p -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$p && break; done)
STUDY ?= config/config.yaml
RUN := .venv/bin/python -m
PIP := $(RUN) pip install --quiet --disable-pip-version-check

.PHONY: study compare test test-slurm lint

study: .venv/installed
	$(RUN) bnpsim run "$(STUDY)"

compare: .venv/installed
	$(RUN) bnpsim compare results/default --reference results/reference

test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(RUN) pytest -q -n auto --maxprocesses 4 --dist worksteal

# Needs root, and Debian's slurm-wlm, munge and iproute2.
test-slurm: .venv/installed-dev
	BNPSIM_TEST_SLURM=1 $(RUN) pytest -q tests/study/test_slurm.py

lint: .venv/installed-dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	.venv/bin/lint-imports

.venv/installed: requirements.txt pyproject.toml
	@test -n "$(PYTHON)" || { echo "bnpsim needs Python 3.11 or later: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv
	$(PIP) -r requirements.txt
	$(PIP) --no-deps --no-build-isolation --editable .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	touch $@
