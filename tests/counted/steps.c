// Counts the basic blocks that each thread runs in the files that are compiled to report them.
static _Thread_local unsigned long long steps;

void __sanitizer_cov_trace_pc(void) {
  steps++;
}

__attribute__((visibility("default"))) unsigned long long mgpu_steps_taken(void) {
  return steps;
}
