// The choice of a program's width, with no device: seeded programs on made-up machines, against the
// best fixed width in hindsight.
#include "runtime/policy/width.h"
#include "tests/unit/check.h"

#include <math.h>

enum { MOST_PHASES = 4, MOST_KERNELS = 6, PROGRAMS = 400 };

typedef struct {
  double work, least_share;
  double exchanged; // the share of the data that all devices pass round at each split launch
  bool waits;       // the host does, after it
} made_kernel;

typedef struct {
  int steps, kernel_count;
  double drift;  // of its work from step to step
  double unseen; // how much slower than any model its splits run
  made_kernel kernels[MOST_KERNELS];
} phase;

typedef struct {
  machine machine;
  double noise; // by which a timing may be long
  int phase_count;
  phase phases[MOST_PHASES];
} program;

typedef struct {
  const program *program;
  policy policy;
  machine machine;
  uint64_t seed;
  timeline clock;
  int fixed_way, placed_way; // the first is -1 if the policy chooses
  double ready_at;           // when the devices that are starting will have started
  uint64_t rehearsed_era, timed_era, timed_turn, tokens[MOST_PHASES][MOST_KERNELS][2];
  double timed_clock, timed_whole;
  int changes;
} run;

static double between(uint64_t *seed, double least, double most) {
  return least * pow(most / least, (double)random_below(seed, 1001) / 1000);
}

static phase draw_phase(uint64_t *seed) {
  double work = between(seed, 2e-6, 20e-3);
  phase p = {.kernel_count = 1 + (int)random_below(seed, MOST_KERNELS),
             .unseen = random_below(seed, 6) ? 1 : between(seed, 2, 16)};
  p.steps = 1 + (int)fmin(3000, between(seed, 1e-3, 20) / work / p.kernel_count);
  p.drift = random_below(seed, 4) ? 1 : pow(0.01, 1.0 / p.steps);
  for (made_kernel *k = p.kernels; k < p.kernels + p.kernel_count; k++)
    *k = (made_kernel){work * between(seed, 0.05, 1), random_below(seed, 8) ? 0 : 1,
                       random_below(seed, 4) ? 0 : between(seed, 1e-3, 1), !random_below(seed, 3)};
  return p;
}

static program draw_program(uint64_t seed) {
  static const int counts[] = {2, 4, 6, 8};
  program p = {.machine = {.count = counts[random_below(&seed, 4)],
                           .in_use = (uint64_t)between(&seed, 1e6, 1e9),
                           .speeds = {.link_bytes_per_second = between(&seed, 3e9, 400e9),
                                      .seconds_per_call = 2e-6,
                                      .calls_per_copy = 1.2,
                                      .seconds_to_start = random_below(&seed, 2) ? 0.002 : 0.15}},
               .noise = between(&seed, 1.01, 1.3),
               .phase_count = 1 + (int)random_below(&seed, MOST_PHASES)};
  for (int i = 0; i < p.phase_count; i++) p.phases[i] = draw_phase(&seed);
  return p;
}

static double seconds_to_move(const machine *on) {
  return (double)on->in_use / on->speeds.link_bytes_per_second;
}

static double exchange_of(const run *r, const made_kernel *k, int way) {
  int width = width_of(&r->policy, way);
  return width > 1 && k->least_share < 1
             ? cost_of_exchange(&r->machine, k->exchanged * (double)r->machine.in_use, width)
                   .seconds
             : 0;
}

static void start_devices(run *r, int way) {
  r->ready_at = fmax(r->ready_at, r->clock.host) + width_cost_of_starting(&r->policy, way);
  r->machine.started |= set_below(width_of(&r->policy, way));
}

// As execute/weigh.c does. The devices count as started only once the policy has had them.
static void consult(run *r, const made_kernel *k, const demand *d) {
  policy *all = &r->policy;
  int best = width_best_way(all);
  width_expect(all, d);
  if (all->way == ON_ONE && width_is_tempted(all, d, 0))
    width_offer(all, d, d->work - width_hope(all, d, best).devices - seconds_to_move(&r->machine),
                0);
  width_judge(all);
  if (all->next_way != all->way) {
    bool can_wait = width_can_wait(all, d);
    if (width_cost_of_starting(all, all->next_way) > 0) start_devices(r, all->next_way);
    if (r->clock.host >= r->ready_at || can_wait) width_change(all);
  }
  if (!all->rehearsal.way) return;
  option price = {.mirroring.seconds = exchange_of(r, k, all->rehearsal.way)};
  if (r->rehearsed_era != all->era) price.mirroring.seconds += seconds_to_move(&r->machine);
  r->rehearsed_era = all->era;
  duration rehearsed = width_hope(all, d, all->rehearsal.way);
  rehearsed.devices += price.mirroring.seconds;
  width_rehearse(all, rehearsed, &price, 5e-6);
  r->clock.host += 5e-6;
}

static void time_round(run *r) {
  policy *all = &r->policy;
  double whole = all->prospects[ON_ONE].hoped.devices;
  if (r->timed_era == all->era + 1)
    width_learn(all, (r->clock.devices - r->timed_clock) * between(&r->seed, 1, r->program->noise),
                whole - r->timed_whole, all->steps.turn - r->timed_turn);
  r->timed_era = all->era + 1;
  r->timed_clock = r->clock.devices;
  r->timed_whole = whole;
  r->timed_turn = all->steps.turn;
}

static void launch(run *r, const phase *p, const made_kernel *k, demand d) {
  demand believed = d;
  believed.work *= between(&r->seed, 1, r->program->noise);
  if (r->fixed_way < 0) consult(r, k, &believed);
  int way = r->fixed_way < 0 ? r->policy.way : r->fixed_way;
  duration taken = width_hope(&r->policy, &d, way);
  if (way != ON_ONE) {
    taken.devices = p->unseen * taken.devices + exchange_of(r, k, way);
    r->clock.host = fmax(r->clock.host, r->ready_at);
  }
  if (way != r->placed_way) taken.devices += seconds_to_move(&r->machine);
  r->changes += way != r->placed_way;
  r->placed_way = way;
  timeline_add(&r->clock, taken);
  if (r->fixed_way < 0 && width_conclude(&r->policy)) time_round(r);
  timeline_pass(&r->clock, &r->machine, 1e-6, k->waits * width_of(&r->policy, way));
  if (r->fixed_way < 0) width_pass(&r->policy, 1e-6, k->waits);
}

static const run *play(const program *p, int fixed_way) {
  static run r;
  r = (run){p, .machine = p->machine, .seed = 1, .fixed_way = fixed_way};
  r.policy.machine = &r.machine;
  if (fixed_way > ON_ONE) start_devices(&r, fixed_way);
  for (int i = 0; i < p->phase_count; i++) {
    const phase *now = &p->phases[i];
    for (int step = 0; step < now->steps; step++)
      for (int k = 0; k < now->kernel_count; k++) {
        const made_kernel *made = &now->kernels[k];
        uint64_t new_shape = 0, *tokens = r.tokens[i][k];
        launch(&r, now, made,
               (demand){made->work * pow(now->drift, step), made->least_share,
                        .bytes = (double)p->machine.in_use,
                        .exact = now->drift < 1 ? &new_shape : tokens, .kind = tokens + 1});
      }
  }
  return &r;
}

static double seconds_of(const program *p, int fixed_way) {
  return play(p, fixed_way)->clock.devices;
}

static double best_in_hindsight(const program *p) {
  double best = INFINITY;
  for (int way = ON_ONE; way <= 3; way++) best = fmin(best, seconds_of(p, way));
  return best;
}

// What one try of all the devices costs, whatever the policy.
static double cost_of_a_try(const machine *on) {
  return (on->count - 1) * on->speeds.seconds_to_start + 2 * seconds_to_move(on) + 0.02;
}

TEST(no_program_is_far_from_its_best_fixed_width) {
  double product = 1;
  for (uint64_t seed = 1; seed <= PROGRAMS; seed++) {
    program p = draw_program(seed);
    double ours = seconds_of(&p, -1), best = best_in_hindsight(&p);
    CHECK_THAT(ours < 2 * best + 2 * cost_of_a_try(&p.machine), "seed %d: %g s, against %g",
               (int)seed, ours, best);
    product *= pow(ours / best, 1.0 / PROGRAMS);
  }
  CHECK_THAT(product < 1.08, "the geometric mean is %g of the best", product);
}

TEST(no_program_loses_more_than_a_try_beside_one_device) {
  for (uint64_t seed = 1; seed <= PROGRAMS; seed++) {
    program p = draw_program(seed);
    double ours = seconds_of(&p, -1), one = seconds_of(&p, ON_ONE);
    CHECK_THAT(ours < 1.1 * one + 2 * cost_of_a_try(&p.machine), "seed %d: %g s, against %g",
               (int)seed, ours, one);
  }
}

static program on_eight(double seconds_to_start, phase first, phase second) {
  return (program){{8, .in_use = 64 * MIB,
                    .speeds = {.link_bytes_per_second = 24e9,
                               .seconds_per_call = 2e-6,
                               .calls_per_copy = 1.2,
                               .seconds_to_start = seconds_to_start}},
                   1.1,
                   2,
                   {first, second}};
}

static phase loop_of(int steps, double work, double unseen) {
  return (phase){steps, 1, 1, unseen, {{work, .waits = true}}};
}

TEST(a_failed_warm_up_does_not_stop_later_splits) {
  program p = on_eight(0.002, loop_of(1000, 200e-6, 12), loop_of(2000, 10e-3, 1));
  CHECK(play(&p, -1)->changes >= 3 && seconds_of(&p, -1) < 0.2 * seconds_of(&p, ON_ONE));
}

TEST(a_split_that_keeps_losing_is_tried_ever_more_seldom) {
  program p = on_eight(0.002, loop_of(100000, 1e-3, 16), loop_of(0, 0, 1));
  CHECK(play(&p, -1)->changes <= 16 && seconds_of(&p, -1) < 1.01 * seconds_of(&p, ON_ONE));
}

TEST(a_short_program_starts_no_other_gpu) {
  program p = on_eight(0.15, loop_of(100, 1.2e-3, 1), loop_of(0, 0, 1));
  CHECK_EQUAL(play(&p, -1)->machine.started, 0);
}

TEST(contexts_of_one_gpu_are_never_started) {
  program p = on_eight(0.15, loop_of(1000, 0.1, 1), loop_of(0, 0, 1));
  p.machine.take_turns = true;
  CHECK_EQUAL(play(&p, -1)->machine.started, 0);
}
