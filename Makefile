# `make study` and `make test` each build .venv first, from the pinned requirements.

PYTHON ?= python$(shell cat .python-version)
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

.venv/installed: .python-version requirements.txt pyproject.toml
	@$(PYTHON) -c "" || { echo "bnpsim needs Python $$(cat .python-version): make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv --clear .venv
	$(PIP) -r requirements.txt
	$(PIP) --no-deps --no-build-isolation --editable .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	touch $@
