// Lloyd's algorithm: 64 clusters of points in 8 dimensions. Usage: kmeans [POINTS [STEPS]]
//
// The centres are summed with floating-point atomics, so their last bits vary from run to run.
// The checksum covers the labels, and the centres are checked against the host's means.
#include "sample.h"

constexpr int CLUSTERS = 64, DIMENSIONS = 8, THREADS = 256, POINTS_PER_BLOCK = 8 * THREADS;

struct alignas(16) Point {
  float at[DIMENSIONS];
};

__device__ int nearest(const Point &point, const Point *centres) {
  int best = 0;
  float least = INFINITY;
  for (int cluster = 0; cluster < CLUSTERS; cluster++) {
    float distance = 0;
    for (int d = 0; d < DIMENSIONS; d++) {
      float gap = point.at[d] - centres[cluster].at[d];
      distance += gap * gap;
    }
    if (distance < least) {
      least = distance;
      best = cluster;
    }
  }
  return best;
}

// Labels each point with its nearest centre, and adds it to that cluster's sum and size.
__global__ void assign(const Point *points, int n, const Point *centres, int *labels, Point *sums,
                       int *sizes) {
  __shared__ Point block_centres[CLUSTERS], block_sums[CLUSTERS];
  __shared__ int block_sizes[CLUSTERS];
  if (threadIdx.x < CLUSTERS) {
    block_centres[threadIdx.x] = centres[threadIdx.x];
    block_sums[threadIdx.x] = {};
    block_sizes[threadIdx.x] = 0;
  }
  __syncthreads();
  int start = blockIdx.x * POINTS_PER_BLOCK, end = min(start + POINTS_PER_BLOCK, n);
  for (int i = start + threadIdx.x; i < end; i += THREADS) {
    Point point = points[i];
    int cluster = labels[i] = nearest(point, block_centres);
    for (int d = 0; d < DIMENSIONS; d++) atomicAdd(&block_sums[cluster].at[d], point.at[d]);
    atomicAdd(&block_sizes[cluster], 1);
  }
  __syncthreads();
  if (threadIdx.x < CLUSTERS) {
    for (int d = 0; d < DIMENSIONS; d++)
      atomicAdd(&sums[threadIdx.x].at[d], block_sums[threadIdx.x].at[d]);
    atomicAdd(&sizes[threadIdx.x], block_sizes[threadIdx.x]);
  }
}

__global__ void recentre(Point *centres, const Point *sums, const int *sizes) {
  int cluster = threadIdx.x;
  if (sizes[cluster] == 0) return;
  for (int d = 0; d < DIMENSIONS; d++)
    centres[cluster].at[d] = sums[cluster].at[d] / sizes[cluster];
}

// The first points, which are also the first centres, come one from each cluster.
static int true_cluster(int i) {
  return i < CLUSTERS ? i : random_bits(~(uint64_t)i) % CLUSTERS;
}

// The clusters lie at corners of a cube, too far apart to share a point.
static std::vector<Point> scatter_points(int n) {
  std::vector<Point> points(n);
  for (int i = 0; i < n; i++) {
    const int corner = true_cluster(i);
    for (int d = 0; d < DIMENSIONS; d++)
      points[i].at[d] = 8 * (corner >> d & 1) + random_real((uint64_t)i * DIMENSIONS + d);
  }
  return points;
}

static bool is_correct(const std::vector<Point> &points, const std::vector<int> &labels,
                       const std::vector<Point> &centres) {
  double sums[CLUSTERS][DIMENSIONS] = {}, sizes[CLUSTERS] = {};
  for (size_t i = 0; i < points.size(); i++) {
    if (labels[i] != true_cluster(i)) return false;
    for (int d = 0; d < DIMENSIONS; d++) sums[labels[i]][d] += points[i].at[d];
    sizes[labels[i]]++;
  }
  bool correct = true;
  for (int cluster = 0; cluster < CLUSTERS; cluster++)
    for (int d = 0; d < DIMENSIONS; d++)
      correct &= fabs(centres[cluster].at[d] - sums[cluster][d] / sizes[cluster]) < 1e-3;
  return correct;
}

static int solve(int n, int steps) {
  const std::vector<Point> points = scatter_points(n);
  Point *device_points = upload(points), *sums = allocate<Point>(CLUSTERS);
  Point *centres = upload(std::vector<Point>(points.begin(), points.begin() + CLUSTERS));
  int *device_labels = allocate<int>(n), *sizes = allocate<int>(CLUSTERS);

  const unsigned blocks = blocks_for(n, POINTS_PER_BLOCK);
  run_timed(steps, [&] {
    CHECK(cudaMemset(sums, 0, CLUSTERS * sizeof(Point)));
    CHECK(cudaMemset(sizes, 0, CLUSTERS * sizeof(int)));
    assign<<<blocks, THREADS>>>(device_points, n, centres, device_labels, sums, sizes);
    recentre<<<1, CLUSTERS>>>(centres, sums, sizes);
  });

  const std::vector<int> labels = download(device_labels, n);
  const bool correct = is_correct(points, labels, download(centres, CLUSTERS));

  for (Point *array : {device_points, sums, centres}) CHECK(cudaFree(array));
  for (int *array : {device_labels, sizes}) CHECK(cudaFree(array));
  return conclude(labels, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"points", 16384, CLUSTERS, 1 << 28}, 6, solve);
}
