#include "driver/predict/losses.h"

#include "runtime/base/table.h"
#include "runtime/device/model/model.h"
#include "runtime/memory/move.h"

#include <math.h>

// The launches of one kernel from one line, or the calls of one function.
typedef struct {
  struct {
    const report_row *row;
    const char *file;
    int64_t line;
  } key;
  double lost, unsplit, starting, bytes;
} site;

static const double least_named = 1e-6;

static table sites;
static ARRAY(site *) all_sites;
static model_state before;
static uint64_t bytes_before;

void losses_begin(void) {
  before = model;
  bytes_before = bytes_moved.between_devices;
}

void losses_end(arena *memory, const report_row *row, const char *file, int line, double seconds) {
  site wanted = {.key = {row, file, line}};
  table_key key = table_key_of(0, &wanted.key, sizeof wanted.key);
  site *s = table_find(&sites, key);
  if (!s) {
    *(s = arena_allocate(memory, sizeof *s)) = wanted;
    key.bytes = &s->key;
    if (table_set(&sites, key, s)) APPEND(memory, all_sites, s);
  }
  double taken = fmax(model.end, model.now) - fmax(before.end, before.now);
  double starting = fmin(model.starting - before.starting, fmax(0, model.now - before.end));
  s->starting += starting;
  s->lost += taken - starting - seconds / devices.count;
  s->unsplit += row->streak ? 0 : seconds - seconds / devices.count;
  s->bytes += (double)(bytes_moved.between_devices - bytes_before);
}

static void describe(const site *s, bool is_starting, loss *out) {
  const report_row *row = s->key.row;
  int length = (int)lesser(strcspn(row->name, "("), 200);
  double moving = s->bytes / devices.count / devices.speeds.link_bytes_per_second;
  *out = (loss){is_starting ? s->starting : s->lost, .line = (int)s->key.line};
  snprintf(out->file, sizeof out->file, "%s", s->key.file ? s->key.file : "");
  if (is_starting)
    snprintf(out->cause, sizeof out->cause, "%.*s waits for devices to start and to map memory",
             length, row->name);
  else if (!row->split || s->unsplit > fmax(moving, s->lost / 3))
    snprintf(out->cause, sizeof out->cause, "%.*s runs on one device, because %s", length,
             row->name, row->why_not);
  else if (moving > s->lost / (2 * devices.count))
    snprintf(out->cause, sizeof out->cause, "%.*s moves %.2f MiB between devices", length,
             row->name, s->bytes / MIB);
  else
    snprintf(out->cause, sizeof out->cause,
             "%.*s has parts that are short beside the cost of launching them", length, row->name);
}

static void rank(const site *s, bool is_starting, loss out[LOSSES_NAMED]) {
  size_t place = LOSSES_NAMED;
  while (place > 0 &&
         (is_starting ? s->starting : s->lost) > fmax(out[place - 1].seconds, least_named))
    place--;
  if (place == LOSSES_NAMED) return;
  memmove(&out[place + 1], &out[place], (LOSSES_NAMED - 1 - place) * sizeof *out);
  describe(s, is_starting, &out[place]);
}

void losses_find_largest(loss out[LOSSES_NAMED]) {
  memset(out, 0, LOSSES_NAMED * sizeof *out);
  EACH(s, all_sites) {
    rank(*s, false, out);
    rank(*s, true, out);
  }
}
