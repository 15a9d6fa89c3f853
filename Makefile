PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: demo test

demo: .venv/.installed
	$(BIN)/python -m fisheye_pose3d.ros.demo build/demo.jpg

test: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m pytest

.venv/.installed: setup.py scripts/requirements.txt $(wildcard interfaces/msg/*)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@echo "Installing PyTorch and ROS 2 into .venv: about 7 GB and a few minutes, once."
	$(PIP) -r scripts/requirements.txt -e .
	bash scripts/build_messages.sh .venv
	touch $@

.venv/.installed-test: .venv/.installed scripts/requirements-test.txt
	$(PIP) -r scripts/requirements.txt -r scripts/requirements-test.txt -e '.[train]'
	touch $@
