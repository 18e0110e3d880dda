# PARAMS=source=PATH,target=PATH and JOB=NAME go to `make run`.
# TORCH_INDEX=URL installs torch from one of PyTorch's own indexes, to choose a CUDA or a CPU-only build.
ON_WINDOWS = $(filter Windows_NT,$(OS))
PYTHON ?= $(if $(ON_WINDOWS),python,python3)
JOB ?= transfer_p3
SCRIPTS = $(if $(ON_WINDOWS),Scripts,bin)
BIN = .venv/$(SCRIPTS)
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock

.PHONY: run test lint viz benchmark lock

run: .venv/.installed
	$(BIN)/kedro run --pipeline=$(JOB) $(if $(PARAMS),--params "$(PARAMS)")

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

viz: .venv/.installed
	$(BIN)/crosshunt viz

benchmark: .venv/.installed-dev .venv/.installed-msticpy
	$(BIN)/python -m benchmarks.jobs
	$(BIN)/python -m benchmarks

# Pins what is in .venv. A build's local version, such as +cpu, is left out so that any build of it fits.
lock: .venv/.installed-dev
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock

.venv/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALL) torch $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable ".[dev,spark,studies]"
	touch $@

# A peer of the benchmarks, which needs an older pandas than crosshunt does.
.venv/.installed-msticpy: .venv/.installed
	$(PYTHON) -m venv .venv/msticpy
	.venv/msticpy/$(SCRIPTS)/pip install --quiet --disable-pip-version-check "msticpy>=3"
	touch $@
