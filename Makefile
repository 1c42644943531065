STUDY ?= quick
OUT ?= results
# Any Python that can make a virtual environment. It only fetches uv, if that is not installed.
PYTHON ?= python3
# Further flags for the command behind a target, as in: make study ARGS="--trials 40"
ARGS ?=
PUBLISHED ?= guidelines auto estimators paper staircase quick
PARTS ?= fits peers racing studies breadth interfaces functions busy ranking

# The published studies differ from the shipped ones by these flags, so they get their own folder.
FLAGS_auto ?= --trials 1
FLAGS_paper ?= --set seed=1
RECORDS = $(OUT)/published

BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)
INSTALLED := .venv/.installed-$(PYTHON_VERSION)
UV := $(or $(shell command -v uv),.uv/bin/uv)
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable
# Without stored bytecode, every process would take 6 s to import torch.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help setup study paper ui submit cluster findings auto dashboards bench test test-slow browser test-studies test-the-rest lint docs drill

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-12s%s\n", $$1, $$2}' Makefile

setup: $(INSTALLED) ## Install studyrun and its tools into .venv

# From another folder, since here pyenv would look for the Python of .python-version.
.uv/bin/uv:
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

# uv finds that Python, or downloads it. A .venv of another version is replaced.
$(INSTALLED): pyproject.toml constraints.txt | $(UV)
	@echo "Installing into .venv, with Python $(PYTHON_VERSION)."
	@$(BIN)/python --version 2>/dev/null | grep -qF " $(PYTHON_VERSION)." || \
	  $(UV) venv --quiet --clear --seed --python $(PYTHON_VERSION) .venv
	$(INSTALL) '.[dev]'
	@# Importing stores the bytecode that is used. Compiling all of .venv takes four times as long.
	@$(BIN)/python -c 'import studyrun.tuning.search.dispatcher, studyrun.tuning.report.views, mlflow' & \
	  $(BIN)/python -c 'import studyrun.estimation.estimate, studyrun.estimation.reading.columns'; wait
	@touch $@

study: setup ## Run a study, or go on with it [STUDY=quick] [OUT=results]
	@$(BIN)/studyrun run "$(STUDY)" --out "$(OUT)" $(ARGS)

paper: setup ## Redraw the paper's figures and test its claims [FULL=1]
	@$(BIN)/studyrun run $(if $(filter-out 0,$(FULL)),paper-full,paper) --out "$(OUT)" $(ARGS)

ui: setup ## Serve the MLflow UI and print a link to each report [PORT=5000]
	@$(BIN)/studyrun ui --out "$(OUT)" $(if $(PORT),--port "$(PORT)")

findings: setup ## Load the published findings into MLflow, to browse them with make ui
	@$(BIN)/studyrun load --out "$(OUT)"

submit: setup ## Run a study on a Ray cluster [STUDY=quick] [RAY_ADDRESS=http://127.0.0.1:8265]
	@$(BIN)/studyrun submit "$(STUDY)" --out "$(OUT)" $(ARGS)

cluster: setup ## Start a Ray head and two workers on this machine, to try make submit on
	@$(BIN)/studyrun cluster --out "$(OUT)" $(if $(PORT),--port "$(PORT)")

auto: setup ## Search for the settings of auto again, and make the winner its default
	$(MAKE) --no-print-directory dashboards PUBLISHED=auto FLAGS_auto=
	$(BIN)/studyrun advise --findings dashboards/auto --samples 2000 --write studyrun/estimators/auto/settings.toml

dashboards: setup ## Go on with the published studies from their records, and write them to dashboards/
	$(foreach study,$(PUBLISHED),\
	  { test -e "$(RECORDS)/$(study)" -o ! -e dashboards/$(study)/optuna.db.xz || \
	    $(BIN)/studyrun unpack dashboards/$(study) --out "$(RECORDS)"; } && \
	  $(BIN)/studyrun run $(study) --out "$(RECORDS)" $(FLAGS_$(study)) $(ARGS) && \
	  $(BIN)/studyrun publish $(study) --out "$(RECORDS)" &&) \
	$(BIN)/studyrun index

bench: setup ## Time studyrun against its yardsticks [PARTS="fits peers racing studies breadth interfaces functions busy ranking"]
	@for part in $(PARTS); do UV=$(UV) $(BIN)/python benchmarks/$$part.py $(ARGS) || exit; done

drill: setup ## Kill a study at 20 random moments, and check that nothing is lost or doubled
	$(BIN)/python benchmarks/kill_drill.py $(ARGS)

test: setup ## Run the tests
ifeq ($(ARGS),)
	@$(MAKE) --no-print-directory --jobs 2 --output-sync test-studies test-the-rest
else
	$(BIN)/pytest $(ARGS)
endif

# Side by side, since the studies spend much of their time waiting for Ray.
TO_EVEN_THEM_OUT := $(patsubst %,tests/studies/test_%.py,python compare published)
test-studies:
	$(BIN)/pytest tests/studies $(addprefix --ignore ,$(TO_EVEN_THEM_OUT))

test-the-rest:
	OMP_NUM_THREADS=1 $(BIN)/pytest --ignore tests/studies --ignore tests/browser -p no:cacheprovider
	$(BIN)/pytest $(TO_EVEN_THEM_OUT) -p no:cacheprovider

test-slow: setup ## Run the slow tests, which make test leaves out
	$(BIN)/pytest -m slow $(ARGS)

browser: setup ## Drive MLflow and the reports in headless Chromium, and keep screenshots
	$(INSTALL) '.[browser]'
	command -v chromium || $(BIN)/playwright install chromium
	SCREENSHOTS="$(OUT)/screenshots" $(BIN)/pytest tests/browser $(ARGS)

docs: setup ## Build the manual as a site in build/site, and check its links
	$(BIN)/typer studyrun.cli utils docs --name studyrun --title Commands --output docs/commands.md
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/site
	cp build/site/README.html build/site/index.html

lint: setup ## Run ruff, mypy and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
