# The stand-in of tests/machines/, under the names of the three libraries that it plays. The one in
# old/ lacks what drivers for CUDA before 12.4 lack.

MACHINES := $(BUILD)/tests/machines
MACHINE_OBJECTS := $(call objects_in,tests/machines)
CUDART := $(firstword $(wildcard $(CUDA_HOME)/lib64/libcudart.so.?? $(CUDA_HOME)/lib/*/libcudart.so.??))
UNPLAYED_DRIVER_CALLS := cuDeviceGetDevResource cuDevSmResourceSplitByCount cuDevResourceGenerateDesc \
  cuGreenCtxCreate cuGreenCtxDestroy cuCtxFromGreenCtx cuArray3DCreate_v2 cuArrayDestroy \
  cuMemcpy3DAsync_v2 cuTexObjectCreate cuTexObjectDestroy

test-programs: $(MACHINES)/new/libcuda.so.1 $(MACHINES)/old/libcuda.so.1

$(MACHINE_OBJECTS): COMPILE += -fvisibility=default
$(MACHINE_OBJECTS): | $(BUILD)/gen/tests/machines/errors.inc $(BUILD)/gen/tests/machines/unplayed.inc

$(BUILD)/gen/tests/machines/errors.inc: $(CUDA_INCLUDE)/driver_types.h
	@mkdir -p $(@D)
	sed -En 's/^ +(cudaSuccess|cudaError\w+) += .*/ERROR(\1)/p' $< > $@

$(BUILD)/gen/tests/machines/unplayed.inc: $(CUDART) tests/machines.mk
	@mkdir -p $(@D)
	{ nm -D --defined-only $< | sed -En 's/.* T (\w+).*/\1/p'; printf '%s\n' $(UNPLAYED_DRIVER_CALLS); } | \
	  sed 's/.*/UNPLAYED(&)/' > $@

$(MACHINES)/old/libcuda.so.1: HIDDEN := cuFuncGetParamInfo; cuGreenCtxCreate;
$(MACHINES)/%/libcuda.so.1: $(MACHINE_OBJECTS) $(BUILD)/obj/runtime.a
	@mkdir -p $(@D)
	echo '$(notdir $(CUDART)) { global: cu[A-Z]*; cuda[A-Z]*; __cuda*; nvml*; local: $(HIDDEN) *; };' > $@.exports
	$(CC) -shared $(CFLAGS) $(LDFLAGS) -Wl,--version-script=$@.exports,-Bsymbolic,-z,nodelete $^ $(RUNTIME_LIBS) -o $@
	ln -sf $(@F) $(@D)/$(notdir $(CUDART))
	ln -sf $(@F) $(@D)/libnvidia-ml.so.1
