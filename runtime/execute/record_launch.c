// Adds a launch to the record: see record.h.
#include "runtime/execute/launch_op.h"
#include "runtime/execute/record.h"
#include "runtime/plan/cost.h"

enum { MOST_TEXTURES = 64 };

static size_t find_textures(const launch_op *l, const launch_plan *whole,
                            recorded_texture out[MOST_TEXTURES]) {
  size_t count = 0;
  LIST_EACH (word, whole->words) {
    LIST_EACH (t, whole->textures) {
      if (word->kind != WORD_TEXTURE || count == MOST_TEXTURES ||
          memcmp(&t->handle, l->request->arguments + word->offset, sizeof t->handle) != 0)
        continue;
      out[count++] = (recorded_texture){
          word->offset, {t->source->base + t->bytes.begin, t->source->base + t->bytes.end}};
      break;
    }
  }
  return count;
}

// Its plan asks about the values that a split would, and the answers are recorded too.
cudaError_t launch_record(launch_op *l) {
  const launch_request *r = l->request;
  const kernel *k = r->kernel;
  launch_plan *whole = NULL;
  recorded_texture textures[MOST_TEXTURES];
  const char *file = r->file ? report_keep(r->file) : NULL;
  if (l->shape) TRY(shape_whole(l->shape, r, !l->operation.why_whole, &whole));
  if (file && record_is_first(file))
    RECORD(RECORDED_FILE, (uintptr_t)file, {file, strlen(file) + 1});
  if (record_is_first(k))
    RECORD(RECORDED_KERNEL, (uintptr_t)k, {&(uint64_t){record_module(k->module)}, sizeof(uint64_t)},
           {k->name, strlen(k->name) + 1});
  recorded_launch made = {.shared_bytes = r->shared_bytes,
                          .file = (uintptr_t)file,
                          .line = r->line,
                          .stays_first = r->cooperative || r->attribute_count};
  memcpy(made.grid, r->grid, sizeof made.grid);
  memcpy(made.block, r->block, sizeof made.block);
  if (whole && !whole->why_opaque) {
    made.instructions = whole->plan.busiest_instructions;
    made.bytes = whole->plan.busiest_bytes;
  }
  RECORD(RECORDED_LAUNCH, (uintptr_t)k, {&made, sizeof made}, {r->arguments, k->signature.bytes},
         {textures, whole ? find_textures(l, whole, textures) * sizeof *textures : 0});
  l->operation.recorded_seconds = record_next_seconds();
  return cudaSuccess;
}
