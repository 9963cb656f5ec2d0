PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RUN := cd demo && $(abspath $(BIN))/vqtools

.PHONY: demo test

demo: $(VENV)/installed
	$(BIN)/python examples/make_samples.py demo
	$(RUN) quantize photo.png -o photo-64.png --report quantize.html --force
	$(RUN) dedup digits.npy --threshold 0.98 -o keep.csv --report dedup.html --force
	$(RUN) outliers readings.csv -o outliers.csv --report outliers.html --force
	$(RUN) drift readings.csv readings-later.csv -o drift.csv --report drift.html --force
	$(RUN) cluster readings.csv -o groups.csv --report cluster.html --force
	$(RUN) compress digits.npy --bytes 16 -o digits.faiss --report compress.html --force
	@echo
	@echo "The results are in $(CURDIR)/demo. Open any of its .html files in a browser."

test: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@
