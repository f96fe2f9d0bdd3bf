# `make fuzz-ptx` and `make fuzz-fatbin` need clang and its libFuzzer. The two are one program,
# started from different seeds.

FUZZ_SECONDS ?= 600
PTX_FOLDERS := runtime/ptx runtime/device/cpu/interpreter

.PHONY: fuzzers fuzz-ptx fuzz-fatbin

test-programs: $(BUILD)/tests/variants

$(BUILD)/tests/variants: $(BUILD)/obj/tests/interpreter/variants.c.o $(BUILD)/obj/runtime.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(RUNTIME_LIBS) -o $@

$(BUILD)/fuzz/ptx: tests/interpreter/fuzz_ptx.c $(addprefix runtime/base/,arena.c list.c table.c) \
  $(call sources_in,$(PTX_FOLDERS),c) $(call generated_in,$(PTX_FOLDERS))
	@mkdir -p $@.corpus
	clang $(PROJECT_FLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	  $^ $(RUNTIME_LIBS) -o $@

$(BUILD)/fuzz/ptx.dict: runtime/ptx/names.def tests/interpreter/seed.ptx | $(BUILD)/fuzz/ptx
	cp tests/interpreter/seed.ptx $(@D)/ptx.corpus
	grep -o '[A-Z]*([A-Z0-9_]*, "[^"]*"' $< | sed '/^TYPE\|^MODIFIER/s/"/"./; s/[^"]*//' >$@

$(BUILD)/fuzz/fatbin: $(BUILD)/fuzz/ptx tests/interpreter/output.cu
	@mkdir -p $@.corpus
	$(NVCC) -arch=sm_90a -fatbin tests/interpreter/output.cu -o $@.corpus/twins
	$(NVCC) -arch=compute_90 -fatbin --no-compress tests/interpreter/output.cu -o $@.corpus/plain
	$(NVCC) -arch=compute_90 -fatbin --compress-mode=speed tests/interpreter/output.cu -o $@.corpus/fast
	cp $< $@

fuzzers: $(BUILD)/fuzz/ptx.dict $(BUILD)/fuzz/fatbin

fuzz-ptx fuzz-fatbin: fuzz-%: $(BUILD)/fuzz/% $(BUILD)/fuzz/ptx.dict
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=10 -dict=$(BUILD)/fuzz/ptx.dict \
	  -close_fd_mask=3 -artifact_prefix=$<. $<.corpus
