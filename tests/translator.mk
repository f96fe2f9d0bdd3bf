# `make fuzz-translator` needs clang and its libFuzzer. `make bench-build` times the command.

FUZZ_SECONDS ?= 600

.PHONY: fuzzers fuzz-translator bench-build

fuzzers: $(BUILD)/fuzz/translator $(BUILD)/fuzz/ptx

$(BUILD)/fuzz/translator: tests/fuzz_translator.c runtime/base/arena.c \
  $(call sources_in,$(TRANSLATOR_FOLDERS),c) \
  $(call generated_in,$(TRANSLATOR_FOLDERS))
	@mkdir -p $@.corpus
	TEST_CORPUS=$(abspath $@.corpus) pytest tests/test_translator.py -k seed_the_fuzzer
	clang $(PROJECT_FLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $^ -o $@

fuzz-translator: $(BUILD)/fuzz/translator
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=5 -artifact_prefix=$<. \
	  $<.corpus samples/builds/source

bench-build: all
	python3 samples/builds/bench.py $(TOOL)
