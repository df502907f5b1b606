PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs benchmarks yardstick

demo: .venv/has-base
	$(BIN)/headstart demo

test: .venv/has-test
	$(BIN)/pytest -n auto

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-docs
	$(BIN)/mkdocs build --strict

# The peers get environments of their own. Two of them need PyTorch, and older libraries than ours.
benchmarks: .venv/benchmarks/ready .venv/peers/ready
	PEERS_PYTHON=.venv/peers/bin/python .venv/benchmarks/bin/python -m benchmarks $(TOPICS)

# The rivals' returns are stored, so d3rlpy is installed only for a run that names it.
yardstick: .venv/yardstick/ready $(if $(findstring d3rlpy,$(ARGS)),.venv/peers/ready)
	PEERS_PYTHON=.venv/peers/bin/python .venv/yardstick/bin/python -m benchmarks.yardstick $(ARGS)

.venv/benchmarks/ready: pyproject.toml | $(BIN)/uv
	$(PYTHON) -m venv $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --editable '.[benchmarks,onnx]'
	touch $@

.venv/peers/ready: benchmarks/outside/requirements.txt | $(BIN)/uv
	$(PYTHON) -m venv $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --requirement $<
	touch $@

.venv/yardstick/ready: pyproject.toml benchmarks/yardstick/requirements.txt | $(BIN)/uv
	$(PYTHON) -m venv $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --editable .
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --no-deps --requirement $(word 2,$^)
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/has-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.$(if $(filter base,$*),,[$*])'
	touch $@
