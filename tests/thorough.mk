# Checks that take too long for `make test`. TESTS=WORD... narrows the sanitized ones.

RUNTIME_TESTS := unit. cases. tricky. random_kernels. sabotage.
THREADED_TESTS := host_threads streams_and_events tricky_order
SANITIZED = $(MAKE) --no-print-directory test BUILD=$(BUILD)/$(1) CFLAGS='-O1 -g $(2)' \
  TESTS='$(or $(TESTS),$(3))' NVCC_APPEND_FLAGS='$(addprefix -Xcompiler=,$(2))'

.PHONY: test-schedules test-random test-asan test-tsan

test-schedules: test-programs
	TEST_SCHEDULES=100 BUILD=$(BUILD) python3 tests/run.py cases. tricky_order

test-random: test-programs
	TEST_PROGRAMS=100 BUILD=$(BUILD) python3 tests/run.py random_kernels.

# CUDA maps memory in the gap that ASan would protect.
test-asan:
	ASAN_OPTIONS=protect_shadow_gap=0 \
	  $(call SANITIZED,asan,-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all,$(RUNTIME_TESTS))

test-tsan:
	$(call SANITIZED,tsan,-fsanitize=thread,$(THREADED_TESTS))
