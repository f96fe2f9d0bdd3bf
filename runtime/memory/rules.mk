# The runtime's own kernels go into it compiled for each family of GPUs, and as PTX for the oldest
# GPU that every toolkit still has, which CPU devices interpret and other ranks are sent.

KERNELS := $(BUILD)/gen/runtime/memory/kernels
$(KERNELS).ptx: KERNEL_FORM := -ptx -arch=compute_75
$(KERNELS).fatbin: KERNEL_FORM := -fatbin -arch=all-major

$(KERNELS).ptx $(KERNELS).fatbin: runtime/memory/kernels.cu runtime/memory/kernels.h \
  runtime/device/fused_copy.h runtime/footprint/footprint.h
	@mkdir -p $(@D)
	$(NVCC) $(KERNEL_FORM) -Wno-deprecated-gpu-targets -Werror all-warnings -I. $< -o $@

$(KERNELS).ptx.inc $(KERNELS).fatbin.inc: %.inc: %
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/obj/runtime/memory/builtin_kernels.c.o: $(KERNELS).ptx.inc $(KERNELS).fatbin.inc
