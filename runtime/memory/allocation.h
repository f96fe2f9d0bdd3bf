// The memory that kernels can reach, found by the addresses that the program holds.
#pragma once
#include "runtime/order/hazard.h"

typedef enum {
  IN_WINDOW, // at the same offset in each device's window
  VARIABLE,  // a module variable: at an address of its own on each device
  SHARED,    // a module variable that lanes share: never mirrored
  ON_HOST,   // pinned, mapped or managed: never mirrored, and the host can see it
} allocation_kind;

typedef struct allocation allocation;

struct allocation {
  allocation_kind kind;
  uint64_t base;      // as the program knows it, which is where it is on device 0
  uint64_t size;      // in a window, rounded up
  uint64_t requested; // as the program asked
  bool live;          // not so once it is freed and waits to be used again
  bool internal;      // the runtime's own, and no part of what the program has allocated
  void *owner;        // for whoever made it

  // A variable's address on another device is looked up when first needed.
  cudaError_t (*locate)(const allocation *a, int device, uint64_t *address);

  bytemap holders;      // the directory: the set of devices that hold each byte's current value
  bytemap fills;        // 1 + the value of filled bytes; every byte that no one holds is filled
  uint64_t version;     // grows with every write
  uint64_t arrangement; // grows when `holders` or `fills` change
  bytemap fresh;        // on strict devices, what really arrived where (see audit.h)
  double *blame;        // where to add the cost of gathering it, if a split launch wrote it last
  struct known_bounds *bounds;
  uint64_t bounds_version; // grows when a write outdates some of `bounds`
  hazards hazards[];       // for each device
};

static inline bool is_mirrored(const allocation *a) {
  return a->kind == IN_WINDOW || a->kind == VARIABLE;
}

// Its bytes are zero and nowhere yet. Fails when all the devices together could not hold it.
cudaError_t allocation_new(uint64_t size, bool internal, allocation **out);
// Memory outside the windows, whose current bytes are at `base`.
cudaError_t allocation_adopt(allocation_kind kind, uint64_t base, uint64_t size, allocation **out);
// For either kind. Work that is already queued may go on using a window's memory.
void allocation_free(allocation *a);

allocation *allocation_at(uint64_t address);   // the live one that holds this byte, or NULL
allocation *allocation_near(uint64_t address); // also one that it lies just outside of
allocation *allocation_from(uint64_t address); // the first with bytes at or above it

// All the live ones that have bytes in a range, in order:
//   for (allocation *a = allocation_from(begin); a && a->base < end; a = allocation_after(a))
static inline allocation *allocation_after(const allocation *a) {
  return allocation_from(a->base + a->size);
}

// How far outside it memory is mapped too, since a read just out of bounds works on a plain GPU.
uint64_t allocation_guard(const allocation *a);

cudaError_t allocation_address(const allocation *a, int device, uint64_t *address);
hazards *allocation_hazards(allocation *a, int device); // NULL where streams alone keep order

// Grows whenever pointers to allocations that were found earlier may have gone bad.
uint64_t allocations_epoch(void);

// What cudaMemGetInfo reports: all the devices together.
uint64_t allocations_capacity(void);
uint64_t allocations_in_use(void);

// Gives back the memory of freed allocations, which are otherwise kept to be used again.
cudaError_t allocations_trim(void);
void allocations_close(void);
