// Chooses among a warp's strands, and runs their steps.
#include "runtime/device/cpu/interpreter/machine/machine.h"

// A strand yields after this many backward branches, or far sooner if it keeps seeing one value
// where another thread may store a new one.
enum { PATIENCE = 1 << 16, COST_OF_VAIN_POLL = PATIENCE / 8 };

void warp_add_strand(warp *w, strand added) {
  for (strand *other = w->strands; other < w->strands + w->strand_count; other++)
    if (other->at == added.at && other->frame == added.frame && other->state == added.state) {
      other->threads |= added.threads;
      return;
    }
  w->strands[w->strand_count++] = added;
}

void warp_park(warp *w, strand parked) {
  warp_add_strand(w, parked);
  w->active &= ~parked.threads;
  w->limit = 0;
}

void warp_branch(warp *w, uint32_t threads, const step *target) {
  if (target < w->next && --w->patience <= 0) {
    w->patience = PATIENCE;
    warp_park(w, (strand){threads, YIELDED, w->frame, target});
  } else if (threads == w->active) {
    w->next = target;
  } else {
    warp_park(w, (strand){threads, RUNNABLE, w->frame, target});
  }
}

void warp_note_poll(warp *w, const step *s, uint64_t seen) {
  seen ^= (uintptr_t)s << 20;
  for (int i = 0; i < POLLS_REMEMBERED; i++)
    if (w->recent_polls[i] == seen) {
      if (w->patience > 0) w->patience -= COST_OF_VAIN_POLL;
      return;
    }
  memmove(w->recent_polls + 1, w->recent_polls, sizeof w->recent_polls - sizeof seen);
  w->recent_polls[0] = seen;
}

static bool goes_first(const strand *a, const strand *b) {
  if (a->frame->depth != b->frame->depth) return a->frame->depth > b->frame->depth;
  return a->frame == b->frame && a->at < b->at;
}

static bool choose_strand(warp *w) {
  strand *best = NULL, *end = w->strands + w->strand_count;
  for (strand *s = w->strands; s < end; s++)
    if (s->state == RUNNABLE && (!best || goes_first(s, best))) best = s;
  if (!best) return false;
  w->active = best->threads;
  w->frame = best->frame;
  w->next = best->at;
  w->banks[0] = w->frame->rows;
  w->banks[1] = (row *)w->frame->routine->constants.items;
  w->limit = UINTPTR_MAX;
  *best = *--end;
  w->strand_count--;
  for (const strand *s = w->strands; s < end; s++)
    if (s->state == RUNNABLE && s->frame == w->frame) w->limit = lesser(w->limit, (uintptr_t)s->at);
  return true;
}

static void run_strand(warp *w) {
  uint64_t instructions = 0, threads = (uint64_t)__builtin_popcount(w->active);
  while ((uintptr_t)w->next < w->limit) {
    const step *s = w->next++;
    if (s->length) {
      instructions += s->counted;
      w->mask = w->active;
      if (s->guard) w->mask &= row_truths(row_at(w, s->guard)) ^ -(uint32_t)s->guard_negated;
      if (!w->mask) {
        w->next = s + s->length;
        continue;
      }
    }
    s->run(w, s);
  }
  w->run->result.instructions += instructions * threads;
  if (w->active) warp_park(w, (strand){w->active, RUNNABLE, w->frame, w->next});
}

static void start(warp *w) {
  grid_run *run = w->run;
  routine *code = routine_of(run->module, run->image, run->launch->kernel);
  if (!code) machine_out_of_memory(run);
  w->started = true;
  w->frame = NULL;
  w->mask = w->alive;
  warp_add_strand(w, (strand){w->alive, RUNNABLE, frame_enter(w, code, NULL), code->steps.items});
}

static bool wake_yielded(warp *w) {
  bool any = false;
  for (uint32_t i = 0; i < w->strand_count;) {
    strand woken = w->strands[i];
    if (woken.state != YIELDED) {
      i++;
      continue;
    }
    w->strands[i] = w->strands[--w->strand_count];
    woken.state = RUNNABLE;
    warp_add_strand(w, woken);
    any = true;
  }
  return any;
}

bool warp_run(warp *w) {
  if (!w->started) start(w);
  w->patience = PATIENCE;
  while (choose_strand(w)) {
    run_strand(w);
    if (w->meeting.threads) collectives_settle(w);
  }
  if (wake_yielded(w)) return true;
  if (w->alive) {
    barrier_arrive(w);
  } else {
    w->block->live_warps--;
    barriers_settle(w->block);
  }
  return false;
}
