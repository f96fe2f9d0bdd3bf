# `make test` is the quick part of the tests, and `make test-all` is all of them; given both, it is
# the rest. TESTS=WORD... runs those whose names contain a word, quick or not.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %,$(BUILD)/obj/%.o, \
  $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

PYTEST = BUILD=$(BUILD) PYTHONDONTWRITEBYTECODE=1 pytest -n $(TEST_JOBS) tests
TEST_JOBS ?= auto

.PHONY: test test-all test-programs test-tools

$(call objects_in,tests/unit): | $(call generated_in,$(RUNTIME_FOLDERS))

$(BUILD)/obj/test-support.a: $(UNIT_SUPPORT)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.c.o $(BUILD)/obj/test-support.a $(BUILD)/obj/runtime.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(RUNTIME_LIBS) -o $@

include $(filter-out tests/rules.mk,$(wildcard tests/*.mk))

test-programs: all $(UNIT_TESTS)

test test-all: export INSTALL_MISSING = 1
test-tools:
	@$(DEPENDENCIES) require pytest xdist

test: test-tools test-programs
	TESTS='$(TESTS)' $(PYTEST) $(if $(TESTS),,-m 'not slow')

test-all: test-tools test-programs $(filter test,$(MAKECMDGOALS))
	TESTS='$(TESTS)' $(PYTEST) $(if $(filter test,$(MAKECMDGOALS)),-m slow)
