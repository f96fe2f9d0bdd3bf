#include "model.h"

#include <cstring>

std::vector<Buffer> buffers;

namespace {

enum { MOST_ACCESSES = 100000, MIXED = 255 };

struct Unsuitable {};

// What the current launch has done to a byte. It is MIXED after accesses that do not commute.
struct Use {
  uint32_t launch;
  uint16_t thread;
  uint8_t kind;
  bool shared;
};

struct Change {
  char *byte;
  char before;
};

std::vector<std::vector<Use>> uses;
std::vector<Change> changes;
uint32_t launch_number;
uint16_t thread_number;
size_t accesses;

struct Place {
  size_t buffer, offset;
};

Place place_of(const void *address, size_t size) {
  Place place = {host::buffer_of(address), host::offset_of(address)};
  if (place.buffer >= buffers.size() || place.offset + size > buffers[place.buffer].bytes.size() ||
      place.offset % size)
    throw Unsuitable();
  return place;
}

void note(Use &use, int kind, bool overwrites) {
  if (use.launch != launch_number) {
    use = {launch_number, thread_number, uint8_t(kind), false};
    return;
  }
  use.shared |= use.thread != thread_number;
  if (use.kind != kind || overwrites) use.kind = MIXED;
  if (use.shared && use.kind == MIXED) throw Unsuitable();
}

template <class Body> void for_each_index(uint3 &index, dim3 size, Body body) {
  for (index.z = 0; index.z < size.z; index.z++)
    for (index.y = 0; index.y < size.y; index.y++)
      for (index.x = 0; index.x < size.x; index.x++) body();
}

} // namespace

namespace host {

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

void *access(const void *address, size_t size, int kind, const void *stored) {
  Place place = place_of(address, size);
  if (++accesses > MOST_ACCESSES) throw Unsuitable();
  if (stored && buffers[place.buffer].kind == TABLE) place_of(*(void *const *)stored, 1);
  char *bytes = &buffers[place.buffer].bytes[place.offset];
  for (size_t i = 0; i < size; i++) {
    note(uses[place.buffer][place.offset + i], kind,
         stored && ((const char *)stored)[i] != bytes[i]);
    if (kind != LOAD) changes.push_back({bytes + i, bytes[i]});
  }
  return bytes;
}

} // namespace host

bool run_on_host(const Kernel &kernel, const Launch &launch) {
  while (uses.size() < buffers.size()) uses.emplace_back(buffers[uses.size()].bytes.size());
  changes.clear();
  launch_number++;
  thread_number = accesses = 0;
  host::gridDim = launch.grid;
  host::blockDim = launch.block;
  try {
    for_each_index(host::blockIdx, launch.grid, [&] {
      for_each_index(host::threadIdx, launch.block, [&] {
        thread_number++;
        kernel.run_thread_on_host(launch);
      });
    });
  } catch (Unsuitable) {
    for (size_t i = changes.size(); i-- > 0;) *changes[i].byte = changes[i].before;
    return false;
  }
  return true;
}

void *on_device(const void *address) {
  Place place = place_of(address, 1);
  return buffers[place.buffer].device + place.offset;
}
