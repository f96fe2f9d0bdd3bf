# `make demo` and `make bench`. Each sample is built twice: by plain nvcc, and behind the prefix.
#
#   make demo SAMPLE=nbody            another sample
#   make bench BENCH="nbody jacobi"   only those rows; BENCH=--help lists them

SAMPLE ?= jacobi
SAMPLE_FLAGS ?= -O3 $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU '),-arch=native)
SAMPLE_PYTHON = BUILD=$(BUILD) MAKE=$(MAKE) python3 -B

.PHONY: demo bench

$(BUILD)/samples/plain/%: samples/%.cu samples/sample.h
	@mkdir -p $(@D)
	$(NVCC) $(SAMPLE_FLAGS) $< -o $@

$(BUILD)/samples/translated/%: samples/%.cu samples/sample.h $(BUILD)/bin/cu2mgpu \
  $(BUILD)/lib/libmgpu.a | all
	@mkdir -p $(@D)
	$(BUILD)/bin/cu2mgpu $(NVCC) $(SAMPLE_FLAGS) $< -o $@

demo: dependencies
	@$(SAMPLE_PYTHON) samples/demo.py $(SAMPLE)

bench: dependencies
	@$(SAMPLE_PYTHON) samples/bench.py $(BENCH)
