// The memory that kernels can reach, found by the addresses that the program holds.
#pragma once
#include "runtime/order/hazard.h"
#include "runtime/regions/sets.h"

typedef enum {
  IN_WINDOW, // at the same offset in each device's window
  VARIABLE,  // a module variable: at an address of its own on each device
  SHARED,    // a module variable that lanes share: never mirrored
  ON_HOST,   // pinned, mapped or managed: never mirrored, and the host can see it
} allocation_kind;

// Of memory in a window. Only the program's counts as in use.
typedef enum {
  BY_THE_PROGRAM,
  BY_THE_RUNTIME,
  DORMANT, // a graph's, between its free and its next allocation: it has addresses but no contents
} allocation_use;

typedef struct allocation allocation;

struct allocation {
  byte_range extent; // with its margins; first, since they are ordered by it
  allocation *previous, *next;
  allocation_kind kind;
  uint64_t base;      // as the program knows it, which is where it is on device 0
  uint64_t size;      // in a window, rounded up
  uint64_t requested; // as the program asked
  bool live;          // not so once it is freed and waits to be used again
  bool is_managed;    // and ON_HOST: `holders` is then where its pages have been placed
  bool has_strayed;   // those may have left since
  bool crowded;       // see addresses.h
  allocation_use use;
  void *owner; // for whoever made it

  // For the report: the statement that made it, if that is known, and the last kernel to place it.
  const char *file;
  int line;
  const struct report_row *placed_by;

  // A variable's address on another device is looked up when first needed.
  cudaError_t (*locate)(const allocation *a, int device, uint64_t *address);

  bytemap holders;      // the directory: the set of devices that hold each byte's current value
  bytemap fills;        // 1 + the value of filled bytes; every byte that no one holds is filled
  bytemap homes;        // where its bytes belong between launches: see policy/homes.h
  uint64_t version;     // grows with every write
  uint64_t arrangement; // grows when `holders` or `fills` change
  uint64_t renewal;     // a number that no other has had, from when most of it was last replaced
  unsigned patches;     // roughly, how many operations the pieces of those maps are from
  bytemap current;      // for a device_audit
  directory_state rehearsed; // `holders` and `fills` as a rehearsal has them, in...
  uint64_t rehearsed_era;    // ...this era of the policy
  struct known_bounds *bounds;
  uint64_t bounds_version; // grows when a write outdates some of `bounds`
  hazards hazards[];       // for each device
};

static inline bool is_mirrored(const allocation *a) {
  return a->kind == IN_WINDOW || a->kind == VARIABLE;
}

typedef struct {
  allocation *allocation; // NULL for host memory, whose address is then the offset
  int device;             // whose replica; HOST for host memory
  uint64_t offset, pitch;
} place;

// The addresses that must be backed for some of its bytes. Rows that lie close together are one.
static inline byte_rect stretches_of(const allocation *a, byte_rect bytes) {
  bytes.offset += a->base;
  return bytes.pitch - bytes.width >= 2 * (uint64_t)DEVICE_GRANULE ? bytes
                                                                   : rect_of(rect_hull(bytes));
}

// Its bytes are zero and nowhere yet. Fails when all the devices together could not hold it.
cudaError_t allocation_new(uint64_t size, allocation_use use, allocation **out);
void allocation_set_use(allocation *a, allocation_use use);
// Memory outside the windows, whose current bytes are at `base`.
cudaError_t allocation_adopt(allocation_kind kind, uint64_t base, uint64_t size, allocation **out);
// For either kind. Work that is already queued may go on using a window's memory.
void allocation_free(allocation *a);

extern void (*allocations_observer)(const allocation *a); // of each that is made or freed; or NULL

allocation *allocation_at(uint64_t address);   // the live one that holds this byte, or NULL
allocation *allocation_near(uint64_t address); // also one that it lies just outside of
allocation *allocation_from(uint64_t address); // the first with bytes at or above it

// All the live ones that have bytes in a range, in order:
//   for (allocation *a = allocation_from(begin); a && a->base < end; a = allocation_after(a))
allocation *allocation_after(const allocation *a);

// How far outside it memory may be mapped for a kernel that reads out of bounds.
uint64_t allocation_reach(const allocation *a);
cudaError_t allocation_address(const allocation *a, int device, uint64_t *address);
hazards *allocation_hazards(allocation *a, int device); // NULL where streams alone keep order

// Grows whenever pointers to allocations that were found earlier may have gone bad.
uint64_t allocations_epoch(void);

bool allocations_have_room(uint64_t size);

// Gives back the memory of freed allocations, which are otherwise kept to be used again.
// With JUST_ASK it leaves those that queued work still uses.
void allocations_trim(wait_mode mode);
void allocations_close(void);
