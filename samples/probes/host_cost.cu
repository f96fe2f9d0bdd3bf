// Measures what launches and allocations cost the host, and prints `name value` lines.
// Usage: host_cost repeat|plan|grow [COUNT]
#include "../jacobi.cuh"
#include <unistd.h>

constexpr int ROUNDS = 9;

__global__ void increment(int *counters) {
  counters[blockIdx.x * blockDim.x + threadIdx.x]++;
}

// The microseconds that the host spends in `work`, without waiting for the device.
template <typename Work> static double host_time(Work work) {
  wait_for_device();
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

// Launches come in short bursts, so that CUDA's queue never fills and holds the host up.
template <typename Launch> static double median_launch_time(int burst, Launch launch) {
  std::vector<double> times;
  for (int round = 0; round < ROUNDS; round++)
    times.push_back(host_time([&] {
      for (int i = 0; i < burst; i++) launch();
    }));
  std::sort(times.begin(), times.end());
  return times[ROUNDS / 2] / burst;
}

static long resident_kibibytes() {
  long pages = 0;
  FILE *status = fopen("/proc/self/statm", "r");
  if (!status || fscanf(status, "%*d %ld", &pages) != 1) {
    perror("/proc/self/statm");
    exit(EXIT_FAILURE);
  }
  fclose(status);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static int *new_counters() {
  int *counters = allocate<int>(256);
  CHECK(cudaMemset(counters, 0, 256 * sizeof(int)));
  return counters;
}

static void measure_repeats(int count) {
  int *counters = new_counters();
  const auto launch = [&] { increment<<<8, 32>>>(counters); };
  median_launch_time(count, launch);
  printf("launch_us %.3f\n", median_launch_time(count, launch));
  CHECK(cudaFree(counters));
}

// A new height each time is a new footprint, with no data to move.
static void measure_planning(int count) {
  const int width = 64, tallest = 16 * ROUNDS * count;
  float *plate = allocate<float>(width * tallest), *next = allocate<float>(width * tallest);
  const dim3 grid = grid_for(width, tallest);
  initialise<<<grid, BLOCK>>>(plate, width, tallest, 0);
  int height = tallest;
  const auto launch = [&] { relax<<<grid, BLOCK>>>(plate, next, width, height); };
  printf("same_arguments_us %.3f\n", median_launch_time(count, launch));
  printf("new_arguments_us %.3f\n", median_launch_time(count, [&] {
           height--;
           launch();
         }));
  CHECK(cudaFree(plate));
  CHECK(cudaFree(next));
}

template <typename Work> static void print_growth(const char *name, int times, Work work) {
  const long before = resident_kibibytes();
  const double microseconds = host_time(work);
  wait_for_device();
  printf("%s_%dx_us %.0f\n", name, times, microseconds);
  printf("%s_%dx_kib %ld\n", name, times, resident_kibibytes() - before);
}

static void measure_growth(int count) {
  std::vector<int *> arrays = {new_counters()};
  const auto launch = [&](int launches) {
    for (int i = 0; i < launches; i++) increment<<<8, 32>>>(arrays[0]);
    wait_for_device();
  };
  launch(20 * count);
  for (int times : {1, 10}) print_growth("launches", times, [&] { launch(times * 20 * count); });
  for (int times : {1, 10})
    print_growth("allocations", times, [&] {
      for (int i = 0; i < times * 5 * count; i++) {
        arrays.push_back(new_counters());
        increment<<<8, 32>>>(arrays.back());
      }
    });
  for (int *array : arrays) CHECK(cudaFree(array));
}

int main(int argc, char **argv) {
  const char *what = argc > 1 ? argv[1] : "";
  const int count = argument(argc, argv, 2, {"launches in a burst", 100, 1, 1000});
  if (!strcmp(what, "repeat"))
    measure_repeats(count);
  else if (!strcmp(what, "plan"))
    measure_planning(count);
  else if (!strcmp(what, "grow"))
    measure_growth(count);
  else {
    fprintf(stderr, "usage: %s repeat|plan|grow [COUNT]\n", argv[0]);
    return 2;
  }
  return EXIT_SUCCESS;
}
