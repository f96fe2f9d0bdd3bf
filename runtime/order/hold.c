#include "runtime/order/hold.h"

#include <math.h>

// Each wait in vain halves the next, so a program that holds its streams often loses little.
static const double first_patience = 0.25, least_patience = 0.002;

static ticket_set holds, delays;
static queue *mirror_queue;
static unsigned vain_waits;
static bool waited_in_vain, may_overtake, confining;
static bool mirror_may_be_held; // it follows work that was issued after the first hold
static bool is_behind;          // the mirror queue has waits that no ticket of its own follows
static bool
    hazards_matter; // unconfined work that rests on them has been issued since the first hold

static bool have_ended(ticket_set *set) {
  if (tickets_end_within(set, 0)) set->count = 0;
  return !set->count;
}

bool holds_have_ended(void) {
  return have_ended(&holds) && have_ended(&delays);
}

static cudaError_t follow_all_work(void) {
  ticket_set all = {0};
  if (!mirror_queue) TRY(queue_take(0, QUEUE_URGENT - 2, true, &mirror_queue));
  cudaError_t status = allocated(tickets_add_everything(&all));
  if (status == cudaSuccess) status = queue_await_set(mirror_queue, &all);
  LIST_FREE(all);
  is_behind = true;
  hazards_matter = false;
  return status;
}

cudaError_t hold_begin(hold_kind kind) {
  if (kind == NO_HOLD) return cudaSuccess;
  if (holds_have_ended()) waited_in_vain = false;
  if (kind != HOLD || !have_ended(&holds)) return cudaSuccess;
  mirror_may_be_held = false;
  return follow_all_work();
}

cudaError_t hold_end(hold_kind kind, ticket t) {
  return allocated(kind == NO_HOLD || tickets_add(kind == HOLD ? &holds : &delays, t));
}

bool holds_end_soon(void) {
  if (holds_have_ended()) return true;
  if (waited_in_vain) return false;
  double patience = fmax(least_patience, ldexp(first_patience, -(int)vain_waits));
  // The moment begins once the work before the first hold has ended.
  if (holds.count && !mirror_may_be_held) ticket_finish(queue_issue(mirror_queue), BLOCK_LOCKED);
  waited_in_vain = !tickets_end_within(&holds, patience) || !tickets_end_within(&delays, patience);
  vain_waits += waited_in_vain;
  return !waited_in_vain;
}

void holds_note_streams(bool unordered) {
  may_overtake = unordered;
}

bool holds_could_be_overtaken(void) {
  return may_overtake;
}

// Confined work may outlive its stream.
bool holds_confine(void) {
  return confining = (may_overtake || confining) && !have_ended(&holds);
}

bool holds_were_confining(void) {
  return confining;
}

cudaError_t holds_mirror_queue(queue **out) {
  mirror_may_be_held |= hazards_matter;
  if (hazards_matter) TRY(follow_all_work());
  if (is_behind) queue_issue(mirror_queue);
  is_behind = false;
  *out = mirror_queue;
  return cudaSuccess;
}

void holds_note_hazard(void) {
  hazards_matter |= !confining;
}

void holds_close(void) {
  LIST_FREE(holds);
  LIST_FREE(delays);
  mirror_queue = NULL;
  confining = hazards_matter = false;
}
