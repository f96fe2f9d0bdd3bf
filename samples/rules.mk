# `make demo` and `make bench`. Each sample is built twice: by plain nvcc, and behind the prefix.
#
#   make demo SAMPLE=nbody             another sample
#   make bench BENCH="targets jacobi"  only some groups, or samples; BENCH=--help lists them

SAMPLE ?= jacobi
SAMPLE_FLAGS ?= -O3 $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU '),-arch=native)
SAMPLE_HEADERS := $(wildcard samples/*.h samples/*.cuh samples/libraries/*.cuh samples/handwritten/*.h)
SAMPLE_PYTHON = BUILD=$(BUILD) MAKE=$(MAKE) python3 -B

.PHONY: demo bench

$(BUILD)/samples/plain/handwritten/%: SAMPLE_LIBS := -lcuda
$(BUILD)/samples/%/matrix_iteration: SAMPLE_LIBS := -lcublas
$(BUILD)/samples/%/training: SAMPLE_LIBS := -lcublas
$(BUILD)/samples/plain/handwritten/training: SAMPLE_LIBS := -lcublas -lcuda
$(BUILD)/samples/%/sparse_solver: SAMPLE_LIBS := -lcusparse -lcublas
$(BUILD)/samples/%/spectral: SAMPLE_LIBS := -lcufft

$(BUILD)/samples/plain/%: samples/%.cu $(SAMPLE_HEADERS)
	@mkdir -p $(@D)
	$(NVCC) $(SAMPLE_FLAGS) $< $(SAMPLE_LIBS) -o $@

$(BUILD)/samples/translated/%: samples/%.cu $(SAMPLE_HEADERS) $(BUILD)/bin/cu2mgpu \
  $(BUILD)/lib/libmgpu.a | all
	@mkdir -p $(@D)
	$(BUILD)/bin/cu2mgpu $(NVCC) $(SAMPLE_FLAGS) $< $(SAMPLE_LIBS) -o $@

# One program three times, for `make bench BENCH=native`.
NATIVE_SAMPLE := samples/native/main.c samples/native/kernels.h samples/native/problem.h

$(BUILD)/samples/native/cuda: samples/native/cuda.cu $(NATIVE_SAMPLE) $(BUILD)/lib/libmgpu.a | all
	@mkdir -p $(@D)
	$(BUILD)/bin/cu2mgpu $(NVCC) -O3 $< samples/native/main.c -o $@

$(BUILD)/samples/native/openmp: samples/native/openmp.c $(NATIVE_SAMPLE)
	@mkdir -p $(@D)
	$(CC) -O3 -march=native -fopenmp -fno-math-errno $(filter %.c,$^) -lm -o $@

$(BUILD)/samples/native/opencl: samples/native/opencl.c $(NATIVE_SAMPLE)
	@$(DEPENDENCIES) require pocl
	@mkdir -p $(@D) && cp $(filter %.h,$^) $(@D)
	$(CC) -O3 $(filter %.c,$^) -lOpenCL -o $@

demo bench: export INSTALL_MISSING = 1

demo:
	@$(DEPENDENCIES) require python3
	@$(SAMPLE_PYTHON) samples/bench/demo.py $(SAMPLE)

bench:
	@$(DEPENDENCIES) require python3
	@$(SAMPLE_PYTHON) samples/bench/bench.py $(BENCH)
