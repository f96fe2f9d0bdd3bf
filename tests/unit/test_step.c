// Finding the step, and what a profile believes of its timings.
#include "runtime/policy/profile.h"
#include "tests/unit/check.h"

#include <math.h>

static step_finder finder;
static uint64_t exact[128], kinds[128];

// Each letter is an operation of that kind, whose shape is its own if it is a capital.
static void play(const char *operations, int times) {
  for (int i = 0; i < times; i++)
    for (const char *at = operations; *at; at++)
      step_note(&finder, *at < 'a' ? &exact[(int)*at] : &(uint64_t){0}, &kinds[*at | ' ']);
}

static uint64_t period_of(const char *operations) {
  play(operations, 4);
  return finder.matched >= finder.period ? finder.period : 0;
}

TEST(the_outermost_loop_is_the_step) {
  CHECK_EQUAL(period_of("A"), 1);
  CHECK_EQUAL(period_of("BCBD"), 4);
  CHECK_EQUAL(period_of("EFEFEFEFEFG"), 11);
  CHECK(step_is_complete(&finder, 22) && !step_is_complete(&finder, 2));
}

TEST(a_step_whose_sizes_drift_is_found_by_its_kinds) {
  CHECK_EQUAL(period_of("abcc"), 4);
}

TEST(work_that_does_not_repeat_ends_a_round_too) {
  play("ABCDEFGHIJ", 1);
  CHECK(!step_is_complete(&finder, 10) && step_is_complete(&finder, 300));
}

TEST(a_warm_up_says_little_of_large_launches) {
  profile p = {0};
  profile_assume(&p, 1e-6, 200e-6);
  CHECK(profile_has_timed(&p, 1e-6) && !profile_has_timed(&p, 1e-3));
  CHECK(fabs(profile_seconds(&p, false, 1e-3) - 1e-3) < 1e-9);
  profile_assume(&p, 1e-3, 3.005e-3);
  CHECK(fabs(profile_seconds(&p, false, 1.5e-3) - 4.5e-3) < 1e-9);
}

TEST(one_delayed_timing_is_not_believed) {
  profile p = {0};
  profile_assume(&p, 100e-6, 105e-6);
  profile_assume(&p, 100e-6, 905e-6);
  CHECK(profile_seconds(&p, false, 100e-6) < 101e-6);
  profile_assume(&p, 100e-6, 905e-6);
  CHECK(profile_seconds(&p, false, 100e-6) > 899e-6);
}

TEST(parts_speak_for_the_whole_where_only_a_warm_up_was_timed_whole) {
  profile p = {.timed = {true, 4, .estimate = 1e-3}};
  profile_assume(&p, 1e-6, 6e-6);
  profile_learn(&p, (double[MAX_DEVICES]){0}, 3.005e-3);
  CHECK(fabs(profile_seconds(&p, false, 4e-3) - 12e-3) < 1e-9);
}
