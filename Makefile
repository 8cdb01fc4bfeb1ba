# Every target first sets up .venv, which takes a minute or two once.
PYTHON ?= $(shell for python in python3.14 python3 python "$$(uv python find 3.14 2>/dev/null)"; do \
	"$$python" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' 2>/dev/null \
	&& echo "$$python" && break; done)
BIN := .venv/bin
OUT := reports/out
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile
# An editable install leaves this to the first run, which may be unable to write.
COMPILE := $(BIN)/python -m compileall -q analytic cli estimators models reports validation
# Benchmarks let OpenBLAS choose its own kernel.
STUDY := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python

.PHONY: demo test pytest test-all lint install-test bench calibration defaults scoreboard api constraints

demo: .venv/installed
	$(BIN)/python examples/eight_schools.py $(OUT)/solve
	$(BIN)/bayestwin coin data/co2_growth.csv --y above_1ppm --textbook --out $(OUT)/coin
	$(BIN)/bayestwin mean data/co2_growth.csv --y growth --textbook --out $(OUT)/mean
	$(BIN)/bayestwin regress data/co2.csv --x date --y co2 --poly 2 --fourier 6 --period 1y \
		--textbook --out $(OUT)/regress
	$(BIN)/bayestwin regress data/co2.csv --x date --y co2 --ahead 2y --out $(OUT)/forecast
	@printf '\nThe reports:\n'; printf '  $(OUT)/%s/report.html\n' solve coin mean regress forecast

# Pyright uses one core, so it runs beside the tests.
test: .venv/installed-dev
	$(MAKE) --no-print-directory --jobs 2 lint pytest

pytest: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-all: lint
	$(PYTEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYRIGHT_PYTHON_IGNORE_WARNINGS=1 $(BIN)/pyright

install-test: .venv/installed-dev
	$(BIN)/python tests/install_smoke_test.py

bench: .venv/installed-dev
	$(STUDY) benchmarks/library_comparison.py
	$(STUDY) benchmarks/solve_comparison.py
	$(STUDY) benchmarks/mixed_models.py
	$(STUDY) benchmarks/commands.py
	$(STUDY) benchmarks/scaling.py

calibration: .venv/installed-dev
	$(STUDY) benchmarks/error_rates.py

defaults: .venv/installed-dev
	$(STUDY) benchmarks/model_selection.py
	$(STUDY) benchmarks/period_detection.py

scoreboard: .venv/installed-dev
	$(STUDY) benchmarks/scoreboard.py

api: .venv/installed-dev
	$(BIN)/python docs/generate_api.py

constraints: .venv/installed-dev
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	$(if $(PYTHON),,$(error bayestwin needs Python 3.14: install it with `uv python install 3.14` or from python.org))
	"$(PYTHON)" -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	$(COMPILE)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(COMPILE)
	@touch $@ .venv/installed
