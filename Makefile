PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A card with no working driver cannot use the CUDA libraries, so nvidia-smi is the test.
GPU := $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo '[gpu]')
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
# Stanza and PyTorch get a folder of their own, since their CUDA libraries overwrite TensorFlow's.
# PyPI's default PyTorch brings gigabytes of them; set TORCH to choose another build.
TORCH ?= torch
INSTALL_STANZA = $(INSTALL) --upgrade --target $(VENV)/stanza $(TORCH) 'stanza>=1.15,<2'

quote = '$(subst ','\'',$(1))'
option = $(if $(value $(2)),--$(1) $(call quote,$(value $(2))))
path = $(subst --$(1) '~/,--$(1) ~/',$(call option,$(1),$(2)))
OPTIONS = $(call path,data,DATA) $(call option,annotator,ANNOTATOR) $(call option,config,CONFIG) \
	$(call option,limit,LIMIT) $(call option,set,SET) $(call path,out,OUT) \
	$(if $(filter-out 0 no false,$(RESTART)),--restart) $(ARGS)
PAIRS = $(call path,dataset,DATASET) $(call path,train,TRAIN) $(call path,dev,DEV) \
	$(call path,encoder,ENCODER) $(call path,init,INIT)
unexport DATA ANNOTATOR CONFIG LIMIT SET OUT CORPUS DATASET ENCODER TRAIN DEV INIT SEEDS ARGS

ifneq ($(filter train ensemble,$(MAKECMDGOALS)),)
ifeq ($(value DATASET)$(value TRAIN),)
$(error Name the pairs, as in: make train DATASET=snli, or make train TRAIN=pairs.csv)
endif
endif

# Install the annotator only if a check of the inputs names one. The run repeats any error.
define job
	@case "$$($(1) $(OPTIONS) --check 2>/dev/null)" in \
	  stanza:*) echo "Installing Stanza and PyTorch (up to about 3 GB)" >&2; \
	    $(INSTALL_STANZA) >&2 ;; \
	  spacy:en_core_web_sm) echo "Fetching spaCy's English pipeline (13 MB)" >&2; \
	    $(BIN)/python -m spacy download en_core_web_sm >/dev/null 2>&1 || { \
	      echo "That failed. Run: $(BIN)/python -m spacy download en_core_web_sm" >&2; exit 1; } ;; \
	esac
	@$(1) $(OPTIONS)
endef

EXPERIMENTS := table2 table3 table4 table5 figure2 figure3 markers transfer reward votes sizes \
	schedule recipe race
.PHONY: help demo pretrain train ensemble builtin test lint bench $(EXPERIMENTS)
help:
	@echo 'make demo                 set up, then run every stage on a small synthetic sample'
	@echo 'make pretrain             pre-train the encoder on discourse markers [CORPUS=books/]'
	@echo 'make train DATASET=snli   train on snli, multinli or a folder; or TRAIN=FILE [DEV=FILE]'
	@echo '                          [ENCODER=RUN|none|random, or INIT=RUN|builtin to fine-tune]'
	@echo 'make ensemble SEEDS=3     as train, for several members that become one model'
	@echo '    all take DATA= ANNOTATOR= CONFIG= LIMIT= SET="key=value ..." OUT= RESTART=1 ARGS='
	@echo 'make builtin              teach and train the built-in model anew [DATA= OUT= ARGS=]'
	@echo 'make test                 run the tests'
	@echo 'make lint                 run ruff and mypy'
	@echo 'make bench                time each stage [DATA= ARGS=--json]'
	@echo 'make table5               repeat an experiment [SEEDS= ARGS=--list]: one of'
	@echo '    $(EXPERIMENTS)'

demo: $(VENV)/.installed
	@$(BIN)/dman demo

pretrain: $(VENV)/.installed
	$(call job,$(BIN)/dman pretrain $(call path,corpus,CORPUS))

train: $(VENV)/.installed
	$(call job,$(BIN)/dman train $(PAIRS))

ensemble: $(VENV)/.installed
	$(call job,$(BIN)/dman ensemble $(PAIRS) $(call option,seeds,SEEDS))

builtin: $(VENV)/.dev
	$(call job,$(BIN)/python -m experiments.builtin.build)

$(EXPERIMENTS): $(VENV)/.installed
	$(call job,$(BIN)/python -m experiments.reproduce $@ $(call path,corpus,CORPUS) \
	  $(call option,seeds,SEEDS))

test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.dev
	@$(BIN)/python -m experiments.benchmark $(call path,data,DATA) $(ARGS)

$(VENV)/.installed: setup.py
	@$(PYTHON) -c 'import sys; v = sys.version_info[:2]; (3, 11) <= v <= (3, 14) or sys.exit( \
	  "$(PYTHON) is Python %d.%d, but TensorFlow with Keras needs 3.11 to 3.14. " % v + \
	  "Name another, as in: make PYTHON=python3.12 demo")'
	@echo 'Installing TensorFlow and the rest into $(VENV)$(if $(GPU), with the CUDA libraries)' >&2
	@$(PYTHON) -m venv $(VENV)
	@$(INSTALL) -e '.$(GPU)' >&2
	@touch $@

$(VENV)/.dev: $(VENV)/.installed
	@echo 'Installing the test tools, Stanza and PyTorch' >&2
	@$(INSTALL) -e '.[dev]' >&2
	@$(INSTALL_STANZA) >&2
	@touch $@
