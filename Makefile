PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test check check-install
.PHONY: benchmark benchmark-models benchmark-cluster benchmark-tables benchmark-glm benchmark-networks benchmark-shapes

demo: $(VENV)/.installed
	$(BIN)/chunkwise demo

test: $(VENV)/.installed-test
	$(BIN)/pytest

check: $(VENV)/.installed-test $(VENV)/.installed-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports
	$(BIN)/python .ci/check_wheel.py

check-install:
	$(PYTHON) .ci/check_install.py

# Peers get the BLAS kernels that suit the processor.
BENCHMARK := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python

benchmark: $(VENV)/.installed-test
	$(BENCHMARK) benchmarks/word2vec.py $(DATA) $(SECTIONS)

benchmark-cluster: $(VENV)/.installed-test
	$(BENCHMARK) benchmarks/cluster.py $(DATA) $(SECTIONS)

benchmark-tables: $(VENV)/.installed-test
	$(BENCHMARK) benchmarks/tables.py $(DATA) $(SECTIONS)

benchmark-glm: $(VENV)/.installed-test
	$(BENCHMARK) benchmarks/glm.py $(DATA) $(SECTIONS)

benchmark-networks: $(VENV)/.installed-test $(VENV)/.installed-torch
	$(BENCHMARK) benchmarks/networks.py $(DATA) $(SECTIONS)

benchmark-shapes: $(VENV)/.installed-test
	$(BENCHMARK) benchmarks/shapes.py $(DATA) $(SECTIONS)

benchmark-models: benchmark-tables benchmark-glm benchmark-networks benchmark-shapes

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
