PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A card with no working driver cannot use the CUDA libraries, so nvidia-smi is the test.
GPU := $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo '[gpu]')
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
# PyPI's default PyTorch brings gigabytes of CUDA libraries; set TORCH to choose another build.
TORCH ?= torch

quote = '$(subst ','\'',$(1))'
option = $(if $(value $(2)),--$(1) $(call quote,$(value $(2))))
path = $(subst --$(1) '~/,--$(1) ~/',$(call option,$(1),$(2)))
OPTIONS = $(call path,data,DATA) $(call option,annotator,ANNOTATOR) $(call option,config,CONFIG) \
	$(call option,limit,LIMIT) $(call option,set,SET) $(call path,out,OUT)
unexport DATA ANNOTATOR CONFIG LIMIT SET OUT CORPUS DATASET ENCODER

ifeq ($(filter train,$(MAKECMDGOALS))$(value DATASET),train)
$(error Name a dataset, as in: make train DATASET=snli)
endif

# Check the inputs first; install the annotator only if the check names one; then run.
define job
	@missing=$$($(BIN)/dman $(1) $(OPTIONS) --check) && case "$$missing" in \
	  stanza) echo "Installing Stanza and PyTorch (up to about 3 GB)" >&2; \
	    $(INSTALL) $(TORCH) -e '.[stanza]' >&2 ;; \
	  spacy:en_core_web_sm) echo "Fetching spaCy's English pipeline (13 MB)" >&2; \
	    $(BIN)/python -m spacy download en_core_web_sm >/dev/null 2>&1 || { \
	      echo "That failed. Run: $(BIN)/python -m spacy download en_core_web_sm" >&2; exit 1; } ;; \
	esac
	@$(BIN)/dman $(1) $(OPTIONS) --checked
endef

.PHONY: help demo pretrain train test lint bench
help:
	@echo 'make demo                 set up, then run every stage on a small synthetic sample'
	@echo 'make pretrain             pre-train the encoder on discourse markers [CORPUS=books/]'
	@echo 'make train DATASET=snli   train on snli, multinli or a folder [ENCODER=RUN|none|random]'
	@echo '    both take DATA= ANNOTATOR= CONFIG= LIMIT= SET="key=value ..." OUT='
	@echo 'make test                 run the tests'
	@echo 'make lint                 run ruff and mypy'
	@echo 'make bench                time each stage [DATA= ARGS=--json]'

DEMO := --config demo --set word_vectors=runs/demo-synthetic/vectors.txt
demo: $(VENV)/.installed
	@echo 'The demo data is synthetic: its scores say nothing of real language.' >&2
	@$(BIN)/python -m data_prep.synthetic runs/demo-synthetic
	@$(BIN)/dman pretrain $(DEMO) --corpus runs/demo-synthetic/markers.tsv --out runs/demo-encoder
	@$(BIN)/dman train $(DEMO) --dataset runs/demo-synthetic --encoder runs/demo-encoder --out runs/demo
	@echo 'Held-out synthetic pairs (chance is 33%):' >&2
	@$(BIN)/dman evaluate --model runs/demo runs/demo-synthetic/test.jsonl
	@echo 'The synthetic model on "A dog is running in the park." and "The animal is sleeping.":' >&2
	@$(BIN)/dman predict --model runs/demo \
	  --premise 'A dog is running in the park.' --hypothesis 'The animal is sleeping.'

pretrain: $(VENV)/.installed
	$(call job,pretrain $(call path,corpus,CORPUS))

train: $(VENV)/.installed
	$(call job,train $(call path,dataset,DATASET) $(call path,encoder,ENCODER))

test: $(VENV)/.dev
	$(BIN)/python -m pytest $(ARGS)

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
	@$(INSTALL) $(TORCH) -e '.[dev,stanza]' >&2
	@touch $@
