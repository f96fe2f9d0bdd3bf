// Several devices, driven by hand: what the hand-written programs share. They are built by plain
// nvcc, and are the yardstick for the translated samples.
//
// TEAM_DEVICES lists GPUs (`0,1,2`), or is `lanes:N`: N equal sets of the first GPU's
// multiprocessors. With `lanes:N@3G`, transfers take as long as over links of 3 GB/s. TEAM_PEER=0
// sends data through pinned host memory.
#pragma once
#include "../sample.h"
#include <sstream>
#include <string>
#ifndef NO_LANES
#include <cuda.h>
#endif

struct Member {
  int gpu;
  void *lane; // a CUcontext, if the member is not a whole GPU
  cudaStream_t stream, urgent;

  void select() const;
};

#ifdef NO_LANES
inline void Member::select() const {
  CHECK(cudaSetDevice(gpu));
}

inline std::vector<Member> make_lanes(unsigned) {
  return {};
}
#else
// The driver's and the runtime's error codes are the same numbers.
#define CHECK_DRIVER(call) CHECK((cudaError_t)(call))

inline void Member::select() const {
  if (lane)
    CHECK_DRIVER(cuCtxSetCurrent((CUcontext)lane));
  else
    CHECK(cudaSetDevice(gpu));
}

inline Member make_lane(CUdevice gpu, CUdevResource *multiprocessors) {
  CUdevResourceDesc description;
  CUgreenCtx green;
  Member member = {};
  CHECK_DRIVER(cuDevResourceGenerateDesc(&description, multiprocessors, 1));
  CHECK_DRIVER(cuGreenCtxCreate(&green, description, gpu, CU_GREEN_CTX_DEFAULT_STREAM));
  CHECK_DRIVER(cuCtxFromGreenCtx((CUcontext *)&member.lane, green));
  CHECK_DRIVER(cuGreenCtxStreamCreate(&member.stream, green, CU_STREAM_NON_BLOCKING, 0));
  CHECK_DRIVER(cuGreenCtxStreamCreate(&member.urgent, green, CU_STREAM_NON_BLOCKING, -1));
  return member;
}

// The driver rounds a lane up to what the hardware can divide, so try smaller ones until all fit.
inline std::vector<Member> make_lanes(unsigned count) {
  CUdevice gpu;
  CUdevResource whole;
  CHECK(cudaFree(nullptr));
  CHECK_DRIVER(cuDeviceGet(&gpu, 0));
  CHECK_DRIVER(cuDeviceGetDevResource(gpu, &whole, CU_DEV_RESOURCE_TYPE_SM));
  std::vector<CUdevResource> parts(count);
  std::vector<Member> lanes;
  for (unsigned each = whole.sm.smCount / count; each > 0 && lanes.empty(); each--) {
    unsigned made = count;
    const CUresult result =
        cuDevSmResourceSplitByCount(parts.data(), &made, &whole, nullptr,
                                    CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, each);
    if (result == CUDA_SUCCESS && made == count)
      for (CUdevResource &part : parts) lanes.push_back(make_lane(gpu, &part));
  }
  return lanes;
}
#endif

inline std::vector<Member> make_gpus(const std::string &list) {
  std::vector<Member> gpus;
  std::istringstream numbers(list);
  for (Member member = {}; numbers >> member.gpu; numbers.ignore()) {
    member.select();
    CHECK(cudaStreamCreateWithPriority(&member.stream, cudaStreamNonBlocking, 0));
    CHECK(cudaStreamCreateWithPriority(&member.urgent, cudaStreamNonBlocking, -1));
    gpus.push_back(member);
  }
  return gpus;
}

// Returns whether every member can reach every other's memory.
inline bool connect(const std::vector<Member> &members) {
  for (const Member &member : members)
    for (const Member &other : members) {
      if (member.gpu == other.gpu) continue;
      member.select();
      cudaDeviceEnablePeerAccess(other.gpu, 0);
      const cudaError_t status = cudaGetLastError();
      if (status != cudaSuccess && status != cudaErrorPeerAccessAlreadyEnabled) return false;
    }
  return true;
}

__device__ inline unsigned long long nanoseconds_now() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// A link carries one transfer at a time in each direction. Its clock says when it will be free.
__global__ void book_link(unsigned long long *sender, unsigned long long *receiver,
                          unsigned long long nanoseconds) {
  const unsigned long long now = nanoseconds_now();
  atomicMax(sender, now);
  atomicMax(receiver, now);
  const unsigned long long end =
      max(atomicAdd(sender, nanoseconds), atomicAdd(receiver, nanoseconds)) + nanoseconds;
  while (nanoseconds_now() < end) continue;
}

struct Team {
  std::vector<Member> members;
  int size;
  bool peer;
  double link_rate = 0; // in GB/s
  unsigned long long *link_clocks = nullptr;
  mutable int current = 0;

  Team() {
    const char *devices = getenv("TEAM_DEVICES"), *peer_setting = getenv("TEAM_PEER");
    int lanes = 0;
    if (devices && sscanf(devices, "lanes:%3d@%lfG", &lanes, &link_rate) >= 1 && lanes > 0)
      members = make_lanes(lanes);
    else
      members = make_gpus(devices ? devices : "0");
    if (members.empty()) {
      fprintf(stderr, "TEAM_DEVICES: cannot make the devices '%s'\n", devices);
      exit(2);
    }
    size = members.size();
    peer = !(peer_setting && !strcmp(peer_setting, "0")) && connect(members);
    if (link_rate) link_clocks = upload(std::vector<unsigned long long>(2 * size));
  }

  // Makes a member the current device.
  const Member &select(int member) const {
    members[current = member].select();
    return members[member];
  }

  // Of each member.
  int multiprocessors() const {
    int count;
    CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, members[0].gpu));
    return members[0].lane ? count / size : count;
  }

  // After a transfer to the current member.
  void await_link(int from, size_t bytes, cudaStream_t stream) const {
    if (link_rate && peer)
      book_link<<<1, 1, 0, stream>>>(link_clocks + 2 * from, link_clocks + 2 * current + 1,
                                     bytes / link_rate);
  }

  // A member's share of `count` items runs from its start to the next member's.
  int start(int member, int count) const {
    return (long long)count * member / size;
  }
  int share(int member, int count) const {
    return start(member + 1, count) - start(member, count);
  }

  void require(int count, int least_each) const {
    if (count >= least_each * size) return;
    fprintf(stderr, "the problem is too small for %d devices\n", size);
    exit(2);
  }

  // Uploads use the default stream, which the members' own streams do not follow.
  void wait_for_uploads() const {
    for (int i = 0; i < size; i++) {
      select(i);
      wait_for_device();
    }
  }

  void wait() const {
    CHECK(cudaGetLastError());
    for (const Member &member : members) {
      CHECK(cudaStreamSynchronize(member.stream));
      CHECK(cudaStreamSynchronize(member.urgent));
    }
  }
};

inline const Team &the_team() {
  static const Team team;
  return team;
}

// Bytes of one member's memory that it offers to the others, again and again. It must not offer
// them anew, or change them, until they have been fetched.
class Parcel {
  const void *source;
  size_t width, rows, size;
  int owner = the_team().current;
  void *pinned = nullptr;
  cudaEvent_t ready;

public:
  // The owner must be the current device.
  Parcel(const void *source, size_t width, size_t rows = 1)
      : source(source), width(width), rows(rows), size(width * rows) {
    if (!the_team().peer) CHECK(cudaHostAlloc(&pinned, size, cudaHostAllocPortable));
    CHECK(cudaEventCreateWithFlags(&ready, cudaEventDisableTiming));
  }
  Parcel(const Parcel &) = delete;
  ~Parcel() {
    if (pinned) CHECK(cudaFreeHost(pinned));
    CHECK(cudaEventDestroy(ready));
  }

  void offer(cudaStream_t stream) const {
    if (pinned) CHECK(cudaMemcpyAsync(pinned, source, size, cudaMemcpyDefault, stream));
    CHECK(cudaEventRecord(ready, stream));
  }

  // Its rows, if it has several, go `pitch` apart.
  void fetch(void *destination, cudaStream_t stream, size_t pitch = 0) const {
    const void *from = pinned ? pinned : source;
    CHECK(cudaStreamWaitEvent(stream, ready));
    if (rows == 1)
      CHECK(cudaMemcpyAsync(destination, from, size, cudaMemcpyDefault, stream));
    else
      CHECK(cudaMemcpy2DAsync(destination, pitch, from, width, width, rows, cudaMemcpyDefault,
                              stream));
    the_team().await_link(owner, size, stream);
  }
};

template <typename T> void append(std::vector<T> &whole, const std::vector<T> &part) {
  whole.insert(whole.end(), part.begin(), part.end());
}
