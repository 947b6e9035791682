# Each target sets up what it needs. uv supplies the Python of .python-version; any python3 can install uv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := .uv/bin/uv
PYTHON_VERSION := $(shell cat .python-version)
# Wheels only, so that a missing build is an immediate error and nothing is compiled.
INSTALL := $(UV) pip install --quiet --python $(VENV) --only-binary :all: --no-binary hashbench \
	--constraint install/constraints.txt --editable
# On macOS, faiss and PyTorch each bring an OpenMP runtime, and one process cannot load both.
KERNEL_TESTS := -m "not (docker or slow)" -k "not backbone"
FAISS_TESTS := tests/search tests/algorithms/test_indexes.py tests/sources/test_features.py

.PHONY: demo docs test test-engines test-slow test-kernels test-arm lint

demo: $(VENV)/.installed
	$(BIN)/hashbench run --local --dataset digits --dataset digits-stream \
		--algorithm exact --algorithm lsh --algorithm isoh --algorithm bsplh --algorithm ibl --algorithm crc
	$(BIN)/hashbench site

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not (alone or engines or slow)"
	$(BIN)/pytest -m alone

test-engines: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m engines

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -m slow

test-kernels: $(VENV)/.installed-dev
	$(BIN)/pytest $(KERNEL_TESTS) $(FAISS_TESTS)
	$(BIN)/pytest $(KERNEL_TESTS) tests/scoring

test-arm: | $(UV)
	.ci/arm $(KERNEL_TESTS) $(FAISS_TESTS) $(addprefix tests/scoring/test_,metrics.py scores.py truth.py)

# Every plugin is called module.py, so mypy takes them one at a time.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy harness run.py
	for module in algorithms/*/module.py install/new-*/module.py; do $(BIN)/mypy --no-error-summary $$module || exit 1; done

# From another directory, since here pyenv's python3 would obey .python-version, and fail where that is not installed.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet --only-binary :all: uv

# --seed adds pip, so that `pip install` in the activated environment installs into it.
$(VENV)/.python-$(PYTHON_VERSION): | $(UV)
	$(UV) venv --quiet --clear --seed --python $(PYTHON_VERSION) $(VENV)
	touch $@

$(VENV)/.installed: pyproject.toml install/constraints.txt $(VENV)/.python-$(PYTHON_VERSION) | $(UV)
	$(INSTALL) . --compile-bytecode
	touch $@

$(VENV)/.installed-dev: pyproject.toml install/constraints.txt $(VENV)/.python-$(PYTHON_VERSION) | $(UV)
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.installed
