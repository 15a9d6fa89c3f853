# The wheels of ROS 2 need the Python in .python-version, or an older one.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
# Compiling every module of every library takes longer than the rest; Python compiles those that it imports.
PIP := $(BIN)/python -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
# How many processes share the tests.
WORKERS ?= 2

.PHONY: demo graphs lint pytest test

demo: .venv/.installed
	$(BIN)/python -m fisheye_pose3d.ros.demo build/demo.jpg

test: lint pytest

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pytest: .venv/.installed-test
	$(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder --durations 10

graphs: .venv/.installed-test
	$(BIN)/python -m fisheye_pose3d.networks.graphs

.venv/.installed: setup.py scripts/requirements.txt $(wildcard interfaces/msg/*)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@echo "Installing the package and ROS 2 into .venv: about 1 GB, once."
	$(PIP) -r scripts/requirements.txt -e .
	bash scripts/build_messages.sh .venv
	touch $@

.venv/.installed-test: .venv/.installed scripts/requirements-test.txt
	@echo "Installing PyTorch and the test tools into .venv: about 6 GB more and a few minutes, once."
	$(PIP) -r scripts/requirements.txt -r scripts/requirements-test.txt -e '.[train]'
# It asks for opencv-python, whose files would overwrite those of the headless build.
	$(PIP) --no-deps trackeval==1.3.0
	touch $@
