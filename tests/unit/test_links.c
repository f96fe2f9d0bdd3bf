// What the policy is told of each pair of devices, from the times of copies between neighbours.
#include "runtime/device/machine.h"
#include "tests/unit/check.h"

TEST(a_card_in_a_narrow_slot_is_slow_with_all) {
  machine m = {.count = 5};
  const double seconds[] = {0, 1, 1, 4, 4};
  machine_learn_links(&m, 5, 100, seconds, seconds);
  CHECK(machine_link_rate(&m, 1, 0) == 100 && machine_link_rate(&m, 0, 2) == 100);
  for (int other = 0; other < 5; other++)
    CHECK(other == 3 ||
          (machine_link_rate(&m, 3, other) == 25 && machine_link_rate(&m, other, 3) == 25));
  CHECK(machine_least_rate(&m, 3) == 100 && machine_least_rate(&m, 4) == 25);
  CHECK_EQUAL(m.speeds.shared_links, 0);
}

TEST(a_pair_gets_the_rate_of_its_own_class) {
  machine m = {.count = 4, .link_paces = {[PCIE] = 0.5F}};
  for (int to = 0; to < 4; to++)
    for (int from = 0; from < 4; from++)
      m.links[to][from] = to / 2 == from / 2 ? NVLINK : THROUGH_THE_HOST;
  m.links[2][0] = PCIE;
  const double seconds[] = {0, 1, 8, 2};
  machine_learn_links(&m, 4, 80, seconds, seconds);
  CHECK(machine_link_rate(&m, 2, 3) == 40 && machine_link_rate(&m, 3, 0) == 10);
  CHECK(machine_link_rate(&m, 2, 0) == 40); // none like it was timed
}

TEST(links_that_slow_one_another_are_shared) {
  machine m = {.count = 5};
  machine_learn_links(&m, 5, 100, (double[]){0, 1, 0, 0, 0}, (double[]){0, 1, 1, 2, 2});
  CHECK(m.speeds.shared_links == 2 && machine_link_rate(&m, 4, 0) == 100);
}
