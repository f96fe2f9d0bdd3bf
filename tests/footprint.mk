# The kernels of the footprint tests, as nvcc compiles them with and without optimisation.

FOOTPRINT_PTX := $(BUILD)/tests/footprint_kernels.ptx $(BUILD)/tests/footprint_kernels.debug.ptx

$(FOOTPRINT_PTX): tests/unit/footprint_kernels.cu runtime/mgpu.h
	@mkdir -p $(@D)
	$(NVCC) -ptx -arch=sm_90 -I. $(if $(findstring debug,$(@F)),-G) $< -o $@

$(BUILD)/tests/test_footprint: | $(FOOTPRINT_PTX)
