// What a split costs on managed memory, by what the machine does with its pages.
#include "runtime/plan/pages.h"
#include "tests/unit/check.h"

// Each of two GPUs writes the half of an array that it wrote last time.
static move_cost cost_with(managed_manner manner) {
  machine on = {.count = 2, .managed = manner, .speeds = {.link_bytes_per_second = 1e11}};
  allocation array = {.size = 2 * GIB, .is_managed = true};
  plan_use use = {.allocation = &array};
  bytemap *maps[] = {&array.holders, &use.users, &use.owners, &use.wanted};
  for (int i = 0; i < 4; i++)
    CHECK(bytemap_set(maps[i], (byte_range){0, GIB}, set_of(0)) &&
          bytemap_set(maps[i], (byte_range){GIB, 2 * GIB}, set_of(1)));
  move_cost cost = cost_of_pages(&on, &use);
  for (int i = 0; i < 4; i++) bytemap_free(maps[i]);
  return cost;
}

TEST(pages_that_have_their_places_cost_nothing) {
  CHECK_EQUAL(cost_with(PAGES_ARE_PLACED).bytes, 0);
  CHECK_EQUAL(cost_with(PAGES_ARE_SHARED).bytes, 0);
}

TEST(pages_that_cannot_be_placed_move_at_every_launch) {
  CHECK_EQUAL(cost_with(PAGES_THRASH).bytes, 2 * GIB);
  CHECK(cost_with(PAGES_THRASH).seconds > 0.1);
}
