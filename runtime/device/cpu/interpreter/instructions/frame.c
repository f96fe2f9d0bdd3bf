// Frames, and the threads' stacks. A frame's variables are at the same offsets in the stack of each
// of its threads.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

void frame_reserve_stack(warp *w, const step *s, uint64_t top) {
  if (top <= w->stack_stride) return;
  if (top > MAX_STACK_BYTES)
    machine_fault(w, s, (uint32_t)__builtin_ctz(w->mask), INTERPRETER_ILLEGAL_ADDRESS,
                  "stack overflow");
  uint64_t stride = round_up(greater(top, 2 * w->stack_stride), 16);
  uint8_t *stacks = calloc(WARP_SIZE, stride);
  if (!stacks) machine_out_of_memory(w->run);
  for (uint32_t t = 0; t < WARP_SIZE && w->stacks; t++)
    memcpy(stacks + t * stride, stack_of(w, t), w->stack_stride);
  free(w->stacks);
  w->stacks = stacks;
  w->stack_stride = stride;
}

static frame *spare_frame(grid_run *run, routine *code) {
  frame *spare = code->spare_frames;
  if (spare) {
    code->spare_frames = spare->caller;
    return spare;
  }
  spare = calloc(1, sizeof *spare + code->row_count * sizeof(row));
  if (!spare) machine_out_of_memory(run);
  spare->routine = code;
  spare->older = run->newest_frame;
  return run->newest_frame = spare;
}

frame *frame_enter(warp *w, routine *code, const step *call) {
  frame *entered = spare_frame(w->run, code), *caller = w->frame;
  entered->caller = caller;
  entered->call = call;
  entered->threads = w->mask;
  entered->depth = caller ? caller->depth + 1 : 0;
  entered->stack_base = caller ? round_up(caller->stack_top, code->stack_alignment) : 0;
  entered->stack_top = entered->stack_base + code->stack_bytes;
  frame_reserve_stack(w, call, entered->stack_top);
  row_fill(entered->rows[STACK_BASE_ROW], entered->stack_base);
  return entered;
}

void frame_leave(frame *left, uint32_t threads) {
  left->threads &= ~threads;
  if (left->threads) return;
  left->caller = left->routine->spare_frames;
  left->routine->spare_frames = left;
}

void frames_free(grid_run *run) {
  for (frame *freed = run->newest_frame, *older; freed; freed = older) {
    older = freed->older;
    freed->routine->spare_frames = NULL;
    free(freed);
  }
}

static void allocate_on_stack(warp *w, const step *s) {
  uint64_t largest = 0, base = round_up(w->frame->stack_top, s->alignment);
  EACH_THREAD (t, w->mask) largest = greater(largest, widen(s, row_at(w, s->in[0])[t]));
  w->frame->stack_top = base + lesser(largest, GIB);
  frame_reserve_stack(w, s, w->frame->stack_top);
  EACH_THREAD (t, w->mask) row_at(w, s->out[0])[t] = base;
}

static void save_stack(warp *w, const step *s) {
  EACH_THREAD (t, w->mask) row_at(w, s->out[0])[t] = w->frame->stack_top;
}

// The top is the frame's, so it comes down only when all the frame's threads are done with it.
static void restore_stack(warp *w, const step *s) {
  frame *own = w->frame;
  uint64_t top = own->stack_base + own->routine->stack_bytes;
  EACH_THREAD (t, w->mask) top = greater(top, widen(s, row_at(w, s->in[0])[t]));
  if (w->mask == own->threads) own->stack_top = lesser(own->stack_top, top);
}

static void decode_alloca(decoder *d) {
  int64_t alignment = d->instruction->operand_count > 2 ? operand_at(d, 2)->value : 0;
  require(d, alignment >= 0 && alignment <= MAX_STACK_BYTES);
  row_id bytes = input(d, 1, d->type);
  emit(d, allocate_on_stack, d->type, output(d), bytes, 0)->alignment =
      (uint32_t)greater((uint64_t)alignment, 16);
}

void decode_stack(decoder *d) {
  if (d->instruction->opcode == PTX_OP_STACKSAVE)
    emit_plain(d, save_stack, d->type, 0);
  else if (d->instruction->opcode == PTX_OP_STACKRESTORE)
    emit(d, restore_stack, d->type, SINK_ROW, input(d, 0, d->type), 0);
  else
    decode_alloca(d);
}
