PYTHON ?= python$(shell cat .python-version)

.PHONY: run run-gpu test

run: .venv/installed
	.venv/bin/tolka serve $(ARGS)

run-gpu: .venv-gpu/installed
	.venv-gpu/bin/tolka serve --device cuda $(ARGS)

test: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= .venv-dev/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --editable .
	touch $@

# onnxruntime and onnxruntime-gpu own the same files, so only one may be installed.
.venv-gpu/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --editable .
	$(@D)/bin/pip uninstall --yes onnxruntime
	$(@D)/bin/pip install 'onnxruntime-gpu[cuda,cudnn]==1.32.0'
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --no-compile --editable '.[dev]'
	touch $@
