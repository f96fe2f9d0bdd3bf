// A block's barriers. As on a GPU they count warps: one arrives when all its live threads have.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

enum { NUMBER, EXPECTED_THREADS, PREDICATE }; // a step's inputs

static void wait_at_barrier(warp *w, const step *s) {
  warp_park(w, (strand){w->mask, AT_BARRIER, w->frame, s});
}

static const uint64_t *input_of(const strand *waiting, int index) {
  return row_of_strand(waiting, waiting->at->in[index]);
}

static uint32_t first_input(const strand *waiting, int index) {
  return (uint32_t)input_of(waiting, index)[__builtin_ctz(waiting->threads)];
}

static uint64_t reduction_of(const barrier *met, ptx_modifier operation) {
  return operation == PTX_MOD_AND  ? met->truths == met->threads
         : operation == PTX_MOD_OR ? met->truths > 0
                                   : met->truths;
}

static void release_warp(warp *w, const barrier *met) {
  w->arrived = false;
  for (strand *s = w->strands; s < w->strands + w->strand_count; s++) {
    ptx_modifier operation = s->at->origin->operation;
    if (operation) {
      EACH_THREAD (t, s->threads) row_of_strand(s, s->at->out[0])[t] = reduction_of(met, operation);
    }
    s->state = RUNNABLE;
    s->at++;
  }
}

static void settle(block *b, uint32_t number) {
  barrier *met = &b->barriers[number];
  if (!met->warps || met->warps < (met->expected ? met->expected : b->live_warps)) return;
  for (warp *w = b->warps; w < b->warps + b->warps->run->block_warps; w++)
    if (w->arrived && first_input(&w->strands[0], NUMBER) % BARRIERS == number)
      release_warp(w, met);
  *met = (barrier){0};
}

void barriers_settle(block *b) {
  for (uint32_t number = 0; number < BARRIERS; number++) settle(b, number);
}

void barrier_arrive(warp *w) {
  const strand *first = w->strands, *end = first + w->strand_count;
  for (const strand *s = first; s < end; s++)
    if (s->state != AT_BARRIER) return;
  uint32_t number = first_input(first, NUMBER) % BARRIERS;
  barrier *met = &w->block->barriers[number];
  met->warps++;
  met->expected = first_input(first, EXPECTED_THREADS) / WARP_SIZE;
  for (const strand *s = first; s < end && s->at->origin->operation; s++) {
    met->threads += (uint32_t)__builtin_popcount(s->threads);
    met->truths += (uint32_t)__builtin_popcount(s->threads & row_truths(input_of(s, PREDICATE)));
  }
  w->arrived = true;
  if (ptx_has(first->at->origin, PTX_MOD_ARRIVE)) release_warp(w, met);
  settle(w->block, number);
}

// bar.sync a[, b], bar.arrive a, b, and bar.red.OPERATION d, a[, b], c
void decode_barrier(decoder *d) {
  if (ptx_has(d->instruction, PTX_MOD_WARP)) {
    decode_collective(d);
    return;
  }
  take(d, PTX_MOD_CTA);
  take(d, PTX_MOD_ALIGNED);
  take(d, d->instruction->operation);
  uint32_t reduces = take(d, PTX_MOD_RED), count = d->instruction->operand_count;
  require(d, (reduces || take(d, PTX_MOD_SYNC) || take(d, PTX_MOD_ARRIVE)) &&
                 reduces == (d->instruction->operation != PTX_MOD_NONE));
  row_id number = input(d, reduces, PTX_U32);
  row_id expected = count > 1 + 2 * reduces ? input(d, reduces + 1, PTX_U32) : constant_row(d, 0);
  row_id predicate = reduces ? input(d, count - 1, PTX_PRED) : 0;
  step *s = emit(d, wait_at_barrier, PTX_U32, reduces ? output(d) : SINK_ROW, number, expected);
  s->in[PREDICATE] = predicate;
}
