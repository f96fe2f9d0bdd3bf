// A device's threads, which spin for a moment between launches, and then sleep.
#include "runtime/base/clock.h"
#include "runtime/base/thread.h"
#include "runtime/device/native/native.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Longer than the host takes from one launch to the next.
#define SPIN_SECONDS 200e-6

typedef struct team team;

typedef struct {
  _Alignas(64) _Atomic uint32_t turn;
  _Atomic bool sleeps;
  team *team;
  pthread_t thread;
} member;

struct team {
  cpu_set_t cores;
  int size, started;
  member *members;
  void (*work)(void *data, int member); // NULL to end
  void *data;
  _Atomic uint32_t busy;
};

static team teams[MAX_DEVICES];

static void await_turn(member *m, uint32_t last) {
  for (double start = clock_seconds(); m->turn == last && clock_seconds() - start < SPIN_SECONDS;)
    sched_yield();
  m->sleeps = true;
  while (m->turn == last) syscall(SYS_futex, &m->turn, FUTEX_WAIT_PRIVATE, last, NULL, NULL, 0);
  m->sleeps = false;
}

static void give_turn(member *m) {
  m->turn++;
  if (m->sleeps) syscall(SYS_futex, &m->turn, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void *serve(void *data) {
  member *own = data;
  team *t = own->team;
  for (uint32_t last = 0;; last++) {
    await_turn(own, last);
    if (!t->work) return NULL;
    t->work(t->data, (int)(own - t->members));
    if (--t->busy == 0) give_turn(&t->members[0]);
  }
}

void teams_open(int count, const cpu_set_t shares[]) {
  for (int device = 0; device < count; device++) {
    team *t = &teams[device];
    *t = (team){shares[device], CPU_COUNT(&shares[device]), .started = 1};
    size_t bytes = (size_t)t->size * sizeof *t->members;
    if ((t->members = aligned_alloc(_Alignof(member), bytes)))
      memset(t->members, 0, bytes);
    else
      t->size = 1;
  }
}

int team_size(int device) {
  return teams[device].size;
}

// New threads take the caller's cores. Memory then lies on the node that first touches it.
static void recruit(team *t, int wanted) {
  static _Thread_local const team *bound_to;
  if (bound_to != t) sched_setaffinity(0, sizeof t->cores, &t->cores);
  bound_to = t;
  for (; t->started < wanted; t->started++) {
    member *m = &t->members[t->started];
    m->team = t;
    if (!thread_start(&m->thread, serve, m)) break;
  }
}

void team_run(int device, int members, void (*work)(void *data, int member), void *data) {
  team *t = &teams[device];
  recruit(t, members);
  int others = (int)lesser((uint64_t)members, (uint64_t)t->started) - 1;
  uint32_t last = others ? t->members->turn : 0;
  t->work = work;
  t->data = data;
  t->busy = (uint32_t)others;
  for (int i = 1; i <= others; i++) give_turn(&t->members[i]);
  work(data, 0);
  if (others) await_turn(t->members, last);
}

void teams_close(void) {
  for (team *t = teams; t < teams + MAX_DEVICES; t++) {
    t->work = NULL;
    for (int i = 1; i < t->started; i++) {
      give_turn(&t->members[i]);
      pthread_join(t->members[i].thread, NULL);
    }
    free(t->members);
    *t = (team){0};
  }
}
