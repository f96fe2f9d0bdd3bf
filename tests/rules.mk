# `make test`: tests/run.py runs the C programs of tests/unit and the Python files beside it.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %,$(BUILD)/obj/%.o, \
  $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

.PHONY: test test-programs

$(call objects_in,tests/unit): | $(call generated_in,$(RUNTIME_FOLDERS))

$(BUILD)/obj/test-support.a: $(UNIT_SUPPORT)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.c.o $(BUILD)/obj/test-support.a $(BUILD)/obj/runtime.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(RUNTIME_LIBS) -o $@

include $(filter-out tests/rules.mk,$(wildcard tests/*.mk))

test-programs: all $(UNIT_TESTS)

test: dependencies
	@$(MAKE) --no-print-directory test-programs
	BUILD=$(BUILD) python3 tests/run.py $(TESTS)
