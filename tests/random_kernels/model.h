// The host's copy of every buffer, and the running of a whole launch on it.
#pragma once
#include "harness.h"

struct Buffer {
  BufferKind kind;
  std::vector<char> bytes;
  char *device; // null for a module variable
};

extern std::vector<Buffer> buffers;

// False, with the buffers as they were, if the launch races, leaves a buffer or runs too long.
bool run_on_host(const Kernel &kernel, const Launch &launch);

// The device's address for one of the host's.
void *on_device(const void *address);
