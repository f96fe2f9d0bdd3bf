// Whether making contexts in another thread holds up a program's own launches. Build it with plain
// nvcc. It prints the microseconds of a launch and its wait, before and while three are made.
#include "../sample.h"

#include <atomic>
#include <dlfcn.h>
#include <thread>

using Clock = std::chrono::steady_clock;

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

static double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

template <typename GoesOn> static void time_launches(const char *name, GoesOn goes_on) {
  double total = 0, longest = 0;
  int count = 0;
  for (; goes_on(count); count++) {
    const Clock::time_point start = Clock::now();
    spin<<<1, 32>>>(200000);
    wait_for_device();
    total += microseconds_since(start);
    longest = std::max(longest, microseconds_since(start));
  }
  printf("%s_mean_us %.1f\n%s_longest_us %.1f\n%s_total_us %.0f\n", name, total / count, name,
         longest, name, total);
}

int main() {
  spin<<<1, 32>>>(0);
  wait_for_device();
  const auto create =
      (int (*)(void **, unsigned, int))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxCreate_v2");
  time_launches("before", [](int count) { return count < 1000; });
  std::atomic<int> status{-1};
  std::thread maker([&] {
    int failure = !create;
    void *context;
    for (int i = 0; i < 3 && !failure; i++) failure = create(&context, 0, 0);
    status = failure;
  });
  time_launches("during", [&](int count) { return count == 0 || status < 0; });
  maker.join();
  return status;
}
