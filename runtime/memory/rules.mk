# The runtime's own kernels go into it as PTX, for the oldest GPU that every toolkit still has.

KERNELS_PTX := $(BUILD)/gen/runtime/memory/kernels.ptx

$(KERNELS_PTX): runtime/memory/kernels.cu runtime/memory/kernels.h runtime/footprint/footprint.h
	@mkdir -p $(@D)
	$(NVCC) -ptx -arch=compute_75 -Werror all-warnings -I. $< -o $@

$(KERNELS_PTX).inc: $(KERNELS_PTX)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/obj/runtime/memory/builtin_kernels.c.o: $(KERNELS_PTX).inc
