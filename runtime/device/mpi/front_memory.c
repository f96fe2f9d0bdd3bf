// Windows and pinned memory.
#include "runtime/device/mpi/front.h"
#include "runtime/device/mpi/local.h"

enum { PLACES_TO_TRY = 16 };

static command about_range(command_kind kind, int device, uint64_t address, uint64_t size) {
  return (command){kind, .device = number_of(device), .range = {address, size}};
}

static cudaError_t reserve_anywhere(int device, uint64_t size, uint64_t *address) {
  answer a = ask(rank_of(device), about_range(ASK_RESERVE, device, 0, size), NULL);
  *address = a.number;
  return a.status;
}

static void give_up_range(int device, uint64_t address, uint64_t size) {
  tell(rank_of(device), about_range(UNRESERVE, device, address, size), NULL);
}

// The agents are given by their places among the lenders.
static void unfence(uint64_t agents, uint64_t address, uint64_t size) {
  EACH_DEVICE (lender, agents) {
    tell(lenders.ranks[lender], about_range(UNFENCE, 0, address, size), NULL);
  }
}

static bool fence_everywhere(uint64_t address, uint64_t size) {
  uint64_t fenced = 0;
  for (int i = 1; i < lenders.count; i++)
    ask_begin(lenders.ranks[i], about_range(ASK_FENCE, 0, address, size), NULL);
  for (int i = 1; i < lenders.count; i++)
    if (ask_end(lenders.ranks[i], NULL).status == cudaSuccess) fenced |= set_of(i);
  if (size_of(fenced) == lenders.count - 1) return true;
  unfence(fenced, address, size);
  return false;
}

// A kernel that rebases pointers takes any address in the first window for one of the program's, so
// no agent may have anything of its own there. Places that fail are held, to force another.
static cudaError_t reserve_first(uint64_t size, uint64_t *address) {
  uint64_t failed[PLACES_TO_TRY];
  int count = 0;
  cudaError_t status = cudaErrorMemoryAllocation;
  while (count < PLACES_TO_TRY && reserve_anywhere(0, size, address) == cudaSuccess) {
    if (fence_everywhere(*address, size)) {
      status = cudaSuccess;
      break;
    }
    failed[count++] = *address;
  }
  while (count) give_up_range(0, failed[--count], size);
  return status;
}

static cudaError_t reserve(int device, uint64_t size, uint64_t *address) {
  LOCKED;
  return device == 0 ? reserve_first(size, address) : reserve_anywhere(device, size, address);
}

static void unreserve(int device, uint64_t address, uint64_t size) {
  LOCKED;
  give_up_range(device, address, size);
  if (device == 0)
    unfence(~UINT64_C(0) >> (MAX_DEVICES - lenders.count) & ~set_of(0), address, size);
}

static cudaError_t map(int device, uint64_t address, uint64_t size) {
  LOCKED;
  return tell(rank_of(device), about_range(MAP, device, address, size), NULL);
}

static void unmap(int device, uint64_t address, uint64_t size) {
  LOCKED;
  tell(rank_of(device), about_range(UNMAP, device, address, size), NULL);
}

static cudaError_t pin(uint64_t size, void **out) {
  LOCKED;
  return local->pin(size, out);
}

static void unpin(void *memory) {
  LOCKED;
  local->unpin(memory);
}

// A pair that cannot copy directly passes messages, on their own rank or ranks.
static bool are_peers(int to, int from, bool may_test) {
  (void)to, (void)from, (void)may_test; // each rank tested its own when it started
  return true;
}

static bool can_reach(int device, int other, bool may_test) {
  LOCKED;
  return device == other ||
         (rank_of(device) == 0 && rank_of(other) == 0 && local->can_reach(device, other, may_test));
}

void front_add_memory(device_backend *entries) {
  SET_MEMORY_ENTRIES(entries);
  entries->are_peers = are_peers;
  entries->can_reach = can_reach;
}
