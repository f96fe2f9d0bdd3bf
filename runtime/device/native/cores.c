// Shares out the cores that the process may use.
#include "runtime/device/native/native.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  long node, first_sibling, number;
} core;

static core describe(int number) {
  core found = {0, number, number};
  char path[96], text[32];
  glob_t nodes = {0};
  snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/node[0-9]*", number);
  if (!glob(path, 0, NULL, &nodes))
    found.node = strtol(strrchr(*nodes.gl_pathv, '/') + strlen("/node"), NULL, 10);
  globfree(&nodes);
  snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
           number);
  FILE *siblings = fopen(path, "re");
  if (siblings && fgets(text, sizeof text, siblings)) found.first_sibling = strtol(text, NULL, 10);
  if (siblings) fclose(siblings);
  return found;
}

static int compare_cores(const void *one, const void *other) {
  const core *a = one, *b = other;
  return (int)(a->node != b->node                     ? a->node - b->node
               : a->first_sibling != b->first_sibling ? a->first_sibling - b->first_sibling
                                                      : a->number - b->number);
}

// One of so many runs of a list. If there are too few items, neighbours share one.
static void narrow(const core **first, int *count, int index, int among) {
  int begin = *count * index / among, end = *count * (index + 1) / among;
  *first += begin;
  *count = end > begin ? end - begin : 1;
}

// A rank that may use all that its launcher may was given no cores of its own.
static bool shares_with_other_ranks(const cpu_set_t *allowed) {
  cpu_set_t launchers;
  return !sched_getaffinity(getppid(), sizeof launchers, &launchers) &&
         CPU_EQUAL(allowed, &launchers);
}

static void share_among(const core *first, int count, int devices_here, cpu_set_t shares[]) {
  for (int device = 0; device < devices_here; device++) {
    const core *own = first;
    int own_count = count;
    narrow(&own, &own_count, device, devices_here);
    CPU_ZERO(&shares[device]);
    for (int i = 0; i < own_count; i++) CPU_SET(own[i].number, &shares[device]);
  }
}

void cores_divide(int count, int rank, int ranks, cpu_set_t shares[]) {
  static core cores[CPU_SETSIZE];
  cpu_set_t allowed = {0};
  int found = 0, nodes = 1;
  if (sched_getaffinity(getpid(), sizeof allowed, &allowed)) CPU_SET(0, &allowed);
  for (int number = 0; number < CPU_SETSIZE; number++)
    if (CPU_ISSET(number, &allowed)) cores[found++] = describe(number);
  qsort(cores, (size_t)found, sizeof *cores, compare_cores);
  const core *first = cores;
  if (ranks > 1 && shares_with_other_ranks(&allowed)) narrow(&first, &found, rank, ranks);

  // No device lies across two nodes, if each node can have as many.
  for (int i = 1; i < found; i++) nodes += first[i].node != first[i - 1].node;
  int each = count % nodes ? count : count / nodes;
  for (int begin = 0, end; begin < found; begin = end, shares += each) {
    for (end = begin + 1; end < found && (each == count || first[end].node == first[begin].node);)
      end++;
    share_among(first + begin, end - begin, each, shares);
  }
}
