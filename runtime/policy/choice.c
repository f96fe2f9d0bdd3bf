#include "runtime/policy/choice.h"

#include <math.h>

#include "runtime/policy/width.h"

// The host's time is lost only once the devices have run out of work.
static double delay_by(const policy *all, duration d) {
  return d.devices + fmax(0, d.host - all->backlog);
}

// What a whole operation gathers, later work must spread again. A split moves halos at least.
double choice_gain(const policy *all, const profile *p, const option *whole, const option *split,
                   bool recurs) {
  const machine *on = all->machine;
  double work = profile_seconds(p, false, whole->work);
  move_cost moves =
      moves_added(recurs ? split->mirroring : cost_of_halos(on, split->width), split->exchange);
  duration on_one = cost_of_option(on, whole, work, moves_scaled(whole->mirroring, 2));
  duration on_several =
      cost_of_option(on, split, cost_of_longest_part(split, work, whole->work), moves);
  return whole->fits ? delay_by(all, on_one) - delay_by(all, on_several) : INFINITY;
}

static double score_of_bytes(const machine *on, const option *o, double bytes) {
  return (bytes + 1) * pow((double)on->count / o->width, 3);
}

// Idle time counts as the bytes that a fast link, of which each device has one, carries meanwhile,
// and a call as a small copy.
double choice_score(const policy *all, option o, double mirroring_weight) {
  const double instructions_for_a_byte = 256, bytes_for_a_call = 64;
  move_cost moves =
      moves_added(moves_scaled(o.mirroring, mirroring_weight), moves_added(o.exchange, o.merging));
  double bytes = moves.bytes + o.replicated_bytes / 4 + 2 * o.away_bytes +
                 bytes_for_a_call * moves.calls +
                 o.idle_instructions * o.width / instructions_for_a_byte;
  return score_of_bytes(all->machine, &o, bytes) + (o.fits ? 0 : 1e18);
}

bool choice_is_better(double score, double *least) {
  if (score * 1.02 >= *least) return false;
  *least = score;
  return true;
}

bool choice_is_to_group(const plan *whole, double shortest_part) {
  return cost_of_work(whole) >= machine_local_count(whole->machine) * shortest_part ||
         plan_data_bytes(whole) > (double)whole->machine->first_memory / 2;
}

bool choice_is_to_exchange(const plan *whole, double bytes) {
  if (bytes == 0 || plan_data_bytes(whole) > (double)whole->machine->first_memory / 2) return true;
  machine guessed = *whole->machine;
  if (guessed.speeds.measured) guessed.speeds = guessed.guessed_speeds;
  int width = machine_local_count(&guessed);
  return cost_of_exchange(&guessed, bytes, width).seconds <
         cost_of_work(whole) * (width - 1) / width;
}

// The bytes that it would move wherever its data lay, if the data that all parts read were new.
double choice_score_by_shape(const machine *on, const option *o) {
  return score_of_bytes(on, o, o->merging.bytes + o->replicated_bytes + o->exchange.bytes);
}

// An array of a few pages would only cost more copies.
int choice_of_homes(const policy *all, const allocation *a) {
  const machine *on = all->machine;
  bool needs_all = all->mode == SPLIT_NEVER
                       ? a->size + 2 * (uint64_t)DEVICE_GRANULE > on->capacity[0]
                       : all->mode == SPLIT_ALWAYS || on->in_use > on->capacity[0] / 2;
  if (a->kind != IN_WINDOW || a->size < 128 * KIB) return 1;
  return needs_all ? on->count : width_of(all, all->way);
}
