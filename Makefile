PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test

demo: $(VENV)/installed
	$(BIN)/python examples/make_samples.py demo
	$(BIN)/vqtools quantize demo/photo.png -o demo/photo-64.png --force
	$(BIN)/vqtools dedup demo/digits.npy --threshold 0.98 --search clusters --cluster-size 20 -o demo/keep.csv --force
	$(BIN)/vqtools outliers demo/readings.csv -o demo/outliers.csv --force
	$(BIN)/vqtools drift demo/readings.csv demo/readings-later.csv -o demo/drift.csv --force
	$(BIN)/vqtools cluster demo/readings.csv -o demo/groups.csv --force
	@echo
	@echo "The results are in $(CURDIR)/demo: photo-64.png, keep.csv, outliers.csv, drift.csv and groups.csv"

test: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto --maxprocesses 4

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@
