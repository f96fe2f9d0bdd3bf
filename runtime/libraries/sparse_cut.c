#include "runtime/libraries/sparse_cut.h"

#include "runtime/execute/bounds.h"
#include "runtime/execute/mirror.h"
#include "runtime/execute/timing.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/residency.h"

enum { CUTS_KEPT = 64 };

static sparse_cut *cuts[CUTS_KEPT]; // a ring
static size_t cuts_begun;

static void unmake(sparse_cut *cut) {
  for (int i = 0; i < MAX_DEVICES; i++) bytemap_free(&cut->named[i]);
  if (cut->own_offsets) allocation_free(cut->own_offsets);
  *cut = (sparse_cut){.pattern = cut->pattern};
}

static bool indices_in(bytemap *out, uint64_t address, const sparse_pattern *p, int64_t first,
                       int64_t end) {
  uint64_t start = address - allocation_at(address)->base;
  return bytemap_from_rect(out,
                           rect_of((byte_range){start + (uint64_t)(first * p->index_bytes),
                                                start + (uint64_t)(end * p->index_bytes)}),
                           1);
}

// False for want of memory.
static bool watch(sparse_cut *cut) {
  const sparse_pattern *p = &cut->pattern;
  allocation *offsets = allocation_at(p->offsets), *indices = allocation_at(p->indices);
  bool is_same =
      cut->versions[0] == offsets->bounds_version && cut->versions[1] == indices->bounds_version;
  uint64_t uses = is_same ? cut->uses : 0;
  if (uses && cut->epoch == allocations_epoch()) return true;
  bytemap bytes = {0};
  unmake(cut);
  cut->uses = uses;
  cut->epoch = allocations_epoch();

  bool done = indices_in(&bytes, p->offsets, p, 0, p->rows + 1) && bounds_watch(offsets, &bytes) &&
              indices_in(&bytes, p->indices, p, 0, p->entries) && bounds_watch(indices, &bytes);
  bytemap_free(&bytes);
  cut->versions[0] = offsets->bounds_version;
  cut->versions[1] = indices->bounds_version;
  return done;
}

sparse_cut *sparse_cut_for(const sparse_pattern *pattern) {
  sparse_cut **slot = cuts;
  while (slot < cuts + CUTS_KEPT &&
         !(*slot && memcmp(&(*slot)->pattern, pattern, sizeof *pattern) == 0))
    slot++;
  if (slot == cuts + CUTS_KEPT) {
    slot = &cuts[cuts_begun++ % CUTS_KEPT];
    if (!*slot && !(*slot = calloc(1, sizeof **slot))) return NULL;
    unmake(*slot);
    (*slot)->pattern = *pattern;
  }
  if (!watch(*slot)) return NULL;
  (*slot)->uses++;
  return *slot;
}

static bool find_first_entry(sparse_cut *cut, int index) {
  const sparse_pattern *p = &cut->pattern;
  int64_t row = cut->first_rows[index], *entry = &cut->first_entries[index], same;
  bytemap bytes = {0};
  bool is_found = indices_in(&bytes, p->offsets, p, row, row + 1) &&
                  bounds_of(allocation_at(p->offsets), &bytes,
                            (integer_kind){(unsigned)p->index_bytes, true, false}, entry, &same);
  bytemap_free(&bytes);
  *entry -= p->base;
  return is_found && (index ? *entry > entry[-1] && *entry <= p->entries : *entry == 0);
}

static bool find_named(sparse_cut *cut, int index) {
  const sparse_pattern *p = &cut->pattern;
  bytemap bytes = {0};
  bool is_found =
      indices_in(&bytes, p->indices, p, cut->first_entries[index], cut->first_entries[index + 1]) &&
      bounds_find_values(allocation_at(p->indices), &bytes, (unsigned)p->index_bytes, p->base,
                         (uint64_t)p->columns, &cut->named[index]);
  bytemap_free(&bytes);
  return is_found;
}

static cudaError_t subtract(stream_op *op, const sparse_cut *cut, int index, int device,
                            const bytemap *from, const bytemap *to) {
  allocation *source = allocation_at(cut->pattern.offsets);
  byte_range read = bytemap_hull(from), written = bytemap_hull(to);
  merge_arguments arguments = {
      {0, written.end - written.begin, 0, 1, (uint64_t)cut->pattern.index_bytes},
      .identity = (uint64_t)cut->first_entries[index]};
  queue *q;
  residency_claim();
  TRY(mirror_to(op, source, from, &(bytemap){0}));
  TRY(mirror_to(op, cut->own_offsets, to, to));
  TRY(allocation_address(source, device, &arguments.before));
  TRY(allocation_address(cut->own_offsets, device, &arguments.region.address));
  arguments.before += read.begin;
  arguments.region.address += written.begin;
  TRY(stream_op_queue(op, device, &q));
  TRY(hazards_await(allocation_hazards(source, device), q, read, false));
  TRY(hazards_await(allocation_hazards(cut->own_offsets, device), q, written, true));
  TRY(builtin_launch(q, SUBTRACT, &arguments, sizeof arguments));
  ticket done = queue_issue(q);
  TRY(hazards_note(allocation_hazards(source, device), done, read, false));
  return hazards_note(allocation_hazards(cut->own_offsets, device), done, written, true);
}

static cudaError_t make_own_offsets(stream_op *op, sparse_cut *cut) {
  const sparse_pattern *p = &cut->pattern;
  bool is_on_one = settings.split == SPLIT_AUTO && program_policy.way == ON_ONE;
  bytemap from = {0}, to = {0};
  cudaError_t status = allocation_new((uint64_t)((p->rows + cut->width) * p->index_bytes),
                                      BY_THE_RUNTIME, &cut->own_offsets);
  for (int i = 0; i < cut->width && !status; i++) {
    int device = is_on_one ? 0 : i;
    int64_t first = cut->first_rows[i], end = cut->first_rows[i + 1] + 1;
    status = allocated(indices_in(&from, p->offsets, p, first, end) &&
                       sets_label(&from, &from, set_of(device)) &&
                       indices_in(&to, cut->own_offsets->base, p, first + i, end + i) &&
                       sets_label(&to, &to, set_of(device)));
    if (!status) status = subtract(op, cut, i, device, &from, &to);
  }
  bytemap_free(&from);
  bytemap_free(&to);
  return status;
}

cudaError_t sparse_cut_make(sparse_cut *cut, const array_call *call, int axis) {
  static int64_t cuts_made;
  stream_op op;
  cut->was_tried = true;
  cut->width = array_call_width(&devices, call, axis);
  for (int i = 0; i <= cut->width; i++) {
    cut->first_rows[i] =
        i < cut->width ? array_call_share(&devices, call, axis, i).first : cut->pattern.rows;
    if (!find_first_entry(cut, i) || (i && !find_named(cut, i - 1))) return cudaSuccess;
  }
  stream *apart = stream_new(false, 0);
  TRY(allocated(apart));
  cudaError_t status = stream_op_begin(&op, apart, false);
  if (!status) status = stream_op_end(&op, make_own_offsets(&op, cut));
  stream_free(apart);
  if (!status) cut->number = ++cuts_made;
  return status == cudaErrorMemoryAllocation ? cudaSuccess : status;
}

void sparse_cuts_close(void) {
  for (size_t i = 0; i < CUTS_KEPT; i++) {
    if (cuts[i]) unmake(cuts[i]);
    free(cuts[i]);
    cuts[i] = NULL;
  }
}
