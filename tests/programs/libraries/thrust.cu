// Thrust's algorithms against the standard library's, between split kernels.
#include "array.h"

#include <algorithm>
#include <numeric>
#include <thrust/binary_search.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/gather.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>
#include <thrust/unique.h>

typedef thrust::device_vector<unsigned> on_device;
typedef std::vector<unsigned> on_host;

// Thrust knows that it may copy the arguments of this one, and on sm_90 does so in bulk.
typedef cuda::std::plus<unsigned> Plus;

static const int N = 50021;

struct Scramble {
  __host__ __device__ unsigned operator()(unsigned value) const {
    return value * 2654435761u % 9973;
  }
};

struct Increment {
  __host__ __device__ void operator()(unsigned &value) const {
    value += 3;
  }
};

struct IsOdd {
  __host__ __device__ bool operator()(unsigned value) const {
    return value & 1;
  }
};

struct AddFirstToSecond {
  template <typename Pair> __device__ void operator()(Pair pair) const {
    thrust::get<1>(pair) += thrust::get<0>(pair);
  }
};

static bool same(on_device &found, const on_host &expected) {
  on_host copy(expected.size());
  rewrite<<<N / 64 + 1, 64>>>(found.data().get(), N, 0);
  thrust::copy_n(found.begin(), copy.size(), copy.begin());
  return copy == expected;
}

static void splitting() {
  on_device a(N), b(N);
  on_host x(N), y(N, 5);
  thrust::sequence(a.begin(), a.end(), 7), std::iota(x.begin(), x.end(), 7);
  thrust::fill(b.begin(), b.end(), 5);
  EXPECT(same(a, x) && same(b, y));
  thrust::for_each(a.begin() + 1, a.end(), Increment());
  std::for_each(x.begin() + 1, x.end(), Increment());
  thrust::transform(a.begin() + 3, a.end(), b.begin(), Scramble());
  std::transform(x.begin() + 3, x.end(), y.begin(), Scramble());
  thrust::transform(a.begin(), a.end(), b.begin(), a.begin(), Plus());
  std::transform(x.begin(), x.end(), y.begin(), x.begin(), Plus());
  thrust::for_each_n(thrust::make_zip_iterator(a.begin(), b.begin()), N, AddFirstToSecond());
  std::transform(x.begin(), x.end(), y.begin(), y.begin(), Plus());
  EXPECT(thrust::reduce(a.begin(), a.end()) == std::accumulate(x.begin(), x.end(), 0u));
  EXPECT(thrust::transform_reduce(b.begin(), b.end(), Scramble(), 1u, Plus()) ==
         std::transform_reduce(y.begin(), y.end(), 1u, Plus(), Scramble()));
  EXPECT(same(a, x) && same(b, y));
}

static void others() {
  on_host x(N), y(N);
  for (int i = 0; i < N; i++) x[i] = Scramble()(i);
  on_device a = x, b(N);
  EXPECT(same(a, x));
  EXPECT(thrust::count_if(a.begin(), a.end(), IsOdd()) ==
         std::count_if(x.begin(), x.end(), IsOdd()));
  EXPECT(thrust::max_element(a.begin(), a.end()) - a.begin() ==
         std::max_element(x.begin(), x.end()) - x.begin());
  thrust::gather(a.begin(), a.end(), a.begin(), b.begin());
  for (int i = 0; i < N; i++) y[i] = x[x[i]];
  EXPECT(same(b, y));
  thrust::inclusive_scan(a.begin(), a.end(), b.begin()),
      std::partial_sum(x.begin(), x.end(), y.begin());
  EXPECT(same(b, y));
  EXPECT(thrust::copy_if(a.begin(), a.end(), b.begin(), IsOdd()) - b.begin() ==
         std::copy_if(x.begin(), x.end(), y.begin(), IsOdd()) - y.begin());
  thrust::sort(a.begin(), a.end()), std::sort(x.begin(), x.end());
  EXPECT(same(a, x) && same(b, y));
  thrust::lower_bound(a.begin(), a.end(), b.begin(), b.end(), b.begin());
  for (unsigned &value : y) value = std::lower_bound(x.begin(), x.end(), value) - x.begin();
  thrust::unique(a.begin(), a.end()), x.erase(std::unique(x.begin(), x.end()), x.end());
  EXPECT(same(a, x) && same(b, y));
}

int main(int argc, char **argv) {
  return run_scenario(argc, argv, {{"splitting", splitting}, {"others", others}});
}
