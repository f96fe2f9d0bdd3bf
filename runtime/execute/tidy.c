// Keeps directories small.
#include "runtime/execute/mirror.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/residency.h"
#include "runtime/order/hold.h"

enum { SLABS = 16, PIECES_OF_A_SLAB = 4, PIECES_TOLERATED = 96, PATCHES_TOLERATED = 16 };

static uint64_t main_holders(const bytemap *holders, uint64_t bytes) {
  uint64_t held[MAX_DEVICES] = {0}, most = 0, main = 0;
  sets_add_bytes(holders, held);
  for (int device = 0; device < devices.count; device++) most = greater(most, held[device]);
  for (int device = 0; most && device < devices.count; device++)
    if (held[device] >= lesser(most, bytes / 2)) main |= set_of(device);
  return main;
}

static bool add_if_ragged(bytemap *targets, const allocation *a, byte_range range) {
  bytemap slab = {0}, holders = {0}, fills = {0};
  bool done = bytemap_set(&slab, range, 1) && bytemap_intersect(&holders, &a->holders, &slab) &&
              bytemap_intersect(&fills, &a->fills, &slab);
  if (done && holders.count + fills.count > PIECES_OF_A_SLAB) {
    uint64_t main = main_holders(&holders, range.end - range.begin);
    done = main ? bytemap_set(targets, range, main)
                : mirror_homes(&holders, a, &slab) && bytemap_unite(targets, targets, &holders);
  }
  bytemap_free(&slab);
  bytemap_free(&holders);
  bytemap_free(&fills);
  return done;
}

cudaError_t tidy_directory(stream *s, allocation *a) {
  // An arena that holds many arrays has many pieces with good reason.
  size_t tolerated = PIECES_TOLERATED + PIECES_OF_A_SLAB * a->homes.count;
  if (a->patches < PATCHES_TOLERATED || directory_pieces(a) < tolerated || holds_confine())
    return cudaSuccess;
  stream_op op;
  TRY(stream_op_begin(&op, s, false));
  bytemap targets = {0};
  uint64_t length = round_up(a->size / SLABS + 1, 256);
  bool found = true;
  for (uint64_t begin = 0; found && begin < a->size; begin += length)
    found = add_if_ragged(&targets, a, (byte_range){begin, lesser(begin + length, a->size)});
  residency_claim();
  cudaError_t status =
      stream_op_end(&op, found ? mirror_to(&op, a, &targets, &targets) : cudaSuccess);
  bytemap_free(&targets);
  a->patches = 0;
  return status == cudaErrorMemoryAllocation ? cudaSuccess : status;
}
