# `make fuzz-ptx` needs clang and its libFuzzer.

FUZZ_SECONDS ?= 600
PTX_FOLDERS := runtime/ptx runtime/interpreter

.PHONY: fuzz-ptx

test-programs: $(BUILD)/tests/variants

$(BUILD)/tests/variants: $(BUILD)/obj/tests/interpreter/variants.c.o $(BUILD)/obj/runtime.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(RUNTIME_LIBS) -o $@

$(BUILD)/fuzz/ptx: tests/interpreter/fuzz_ptx.c runtime/base/list.c runtime/base/table.c \
  $(call sources_in,$(PTX_FOLDERS),c) $(call generated_in,$(PTX_FOLDERS))
	@mkdir -p $@.corpus
	clang $(PROJECT_FLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	  $^ $(RUNTIME_LIBS) -o $@

fuzz-ptx: $(BUILD)/fuzz/ptx
	cp tests/interpreter/seed.ptx $<.corpus
	$(NVCC) -arch=sm_90a -fatbin tests/interpreter/output.cu -o $<.corpus/seed.fatbin
	sed -n 's/.*OPCODE([^"]*\("[^"]*"\).*/\1/p' runtime/ptx/names.def >$<.words
	grep -o '[ER]([^"]*"[^"]*"' runtime/ptx/names.def | sed 's/[^"]*"/"./' >>$<.words
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=10 -dict=$<.words \
	  -artifact_prefix=$<. $<.corpus
