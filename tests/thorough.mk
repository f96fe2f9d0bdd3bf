# Checks that take too long for `make test-all`. TESTS=WORD... narrows the sanitized ones.

THREADED_TESTS := host_threads program[threads] streams tricky_order cluster.features \
  cluster.random cluster.program_may_end cpu_device. native. sabotage.a_kernel_that_faults

.PHONY: test-schedules test-random test-asan test-tsan

test-schedules: test-programs
	TEST_SCHEDULES=100 TESTS='cases. tricky_order' $(PYTEST)

test-random: test-programs
	TEST_PROGRAMS=100 TESTS='random_kernels.' $(PYTEST)

test-asan: SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
test-tsan: SANITIZE := -fsanitize=thread
test-tsan: TESTS := $(THREADED_TESTS)

# Each has a build of its own. tests/sanitizers.py does the same for what the tests compile.
test-asan test-tsan: test-%:
	@$(MAKE) --no-print-directory test-programs BUILD=$(BUILD)/$* CFLAGS='-O1 -g $(SANITIZE)'
	TEST_SANITIZE='$(SANITIZE)' TESTS='$(TESTS)' $(patsubst BUILD=%,BUILD=%/$*,$(PYTEST))
