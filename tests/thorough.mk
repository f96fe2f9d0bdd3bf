# Checks that take too long for `make test`. TESTS=WORD... narrows the sanitized ones.

THREADED_TESTS := host_threads 'program[threads]' streams tricky_order cluster.features \
  cluster.random cluster.program_may_end unit.cpu_device sabotage.a_kernel_that_faults

.PHONY: test-schedules test-random test-asan test-tsan

test-schedules: test-programs
	TEST_SCHEDULES=100 BUILD=$(BUILD) python3 tests/run.py cases. tricky_order

test-random: test-programs
	TEST_PROGRAMS=100 BUILD=$(BUILD) python3 tests/run.py random_kernels.

test-asan: SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
test-tsan: SANITIZE := -fsanitize=thread
test-tsan: TESTS := $(THREADED_TESTS)

# Each has a build of its own. tests/sanitizers.py does the same for what the tests compile.
test-asan test-tsan: test-%:
	@$(MAKE) --no-print-directory test-programs BUILD=$(BUILD)/$* CFLAGS='-O1 -g $(SANITIZE)'
	TEST_SANITIZE='$(SANITIZE)' BUILD=$(BUILD)/$* python3 tests/run.py $(TESTS)
