STUDY ?= quick
OUT ?= results
PYTHON ?= python3
# Further flags for the command behind a target, as in: make study ARGS="--trials 40"
ARGS ?=
PUBLISHED ?= wide auto
PARTS ?= fits peers studies breadth

BIN := .venv/bin
INSTALLED := .venv/.installed

.DEFAULT_GOAL := help
.PHONY: help setup study paper ui submit cluster auto dashboards bench test test-studies test-the-rest lint drill

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-12s%s\n", $$1, $$2}' Makefile

setup: $(INSTALLED) ## Install studyrun and its tools into .venv

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("studyrun needs Python 3.11 or later: set PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

study: setup ## Run a study, or go on with it [STUDY=quick] [OUT=results]
	@$(BIN)/studyrun run "$(STUDY)" --out "$(OUT)" $(ARGS)

paper: setup ## Redraw the paper's figures and test its claims [FULL=1]
	@$(BIN)/studyrun run $(if $(filter-out 0,$(FULL)),paper-full,paper) --out "$(OUT)" $(ARGS)

ui: setup ## Serve the MLflow UI and print a link to each report [PORT=5000]
	@$(BIN)/studyrun ui --out "$(OUT)" $(if $(PORT),--port "$(PORT)")

submit: setup ## Run a study on a Ray cluster [STUDY=quick] [RAY_ADDRESS=http://127.0.0.1:8265]
	@$(BIN)/studyrun submit "$(STUDY)" --out "$(OUT)" $(ARGS)

cluster: setup ## Start a Ray head and two workers on this machine, to try make submit on
	@$(BIN)/studyrun cluster --out "$(OUT)" $(if $(PORT),--port "$(PORT)")

auto: setup ## Search for the settings of auto again, and make the winner its default
	$(BIN)/studyrun run auto --out "$(OUT)" $(ARGS)
	$(BIN)/studyrun publish auto --out "$(OUT)"
	$(BIN)/studyrun advise --findings "$(OUT)/auto" --samples 2000 --write studyrun/estimators/auto/settings.toml

dashboards: setup ## Run the published studies, or go on with them, and write them to dashboards/
	for study in $(PUBLISHED); do \
	  $(BIN)/studyrun run $$study --out "$(OUT)" $(ARGS) && $(BIN)/studyrun publish $$study --out "$(OUT)" || exit; \
	done

bench: setup ## Time studyrun against its yardsticks [PARTS="fits peers studies breadth"]
	@for part in $(PARTS); do $(BIN)/python benchmarks/$$part.py $(ARGS) || exit; done

drill: setup ## Kill a study at 20 random moments, and check that nothing is lost or doubled
	$(BIN)/python benchmarks/kill_drill.py $(ARGS)

test: setup ## Run the tests
ifeq ($(ARGS),)
	@$(MAKE) --no-print-directory --jobs 2 --output-sync test-studies test-the-rest
else
	$(BIN)/pytest $(ARGS)
endif

# Side by side, since the studies spend much of their time waiting for Ray.
test-studies:
	$(BIN)/pytest tests/studies

test-the-rest:
	OMP_NUM_THREADS=1 $(BIN)/pytest --ignore tests/studies -p no:cacheprovider

lint: setup ## Run ruff, mypy and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
